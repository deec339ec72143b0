"""The margins of a NumPy or SciPy matrix. Its columns' names are looked up once, not row by row."""

import functools
import threading
from typing import Any

import numpy as np
import pyarrow as pa
from numba import float32, uint64

from hivemix_core.features.block import Block
from hivemix_core.features.keys import keys_of
from hivemix_core.features.terms import LARGEST_VALUE, TEXT
from hivemix_core.intrinsics import prefetch
from hivemix_core.jit import Array, Doubles, Ids, Offsets, OutDoubles, Reals, kernel
from hivemix_core.serving.indexed import IndexedWeights

_WIDEST = 1 << 24  # columns; a matrix may have more only if the model has nearly as many features
_COLUMNS_AT_ONCE = 1 << 20
_LOOKAHEAD = 64  # terms
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class MatrixScorer:
    def __init__(self, weights: IndexedWeights) -> None:
        self._weights = weights
        self._ids = self._table = np.empty(0)  # for each column; the latter for a linear model
        self._widening = threading.Lock()
        self._label_tables = functools.lru_cache(1)(self._label_table)

    def prepared(self, matrix: Any) -> Any:
        """As an array or CSR, with its columns looked up; or None if it is not for `margins`."""
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not all(matrix.shape):
            return None
        if (width := matrix.shape[1]) > len(self._ids):
            if width > max(_WIDEST, 4 * self._weights.index.size):
                return None
            self._look_up(width)
        if isinstance(matrix, np.ndarray):
            return np.asarray(matrix)
        matrix = matrix.tocsr()
        return matrix if self._weights.is_linear or matrix.has_canonical_format else None

    def margins(self, matrix: Any, start: int, stop: int) -> Array | None:
        """Of some of its rows; or None if they hold a NaN, or a value past the limit."""
        weights = self._weights
        if is_dense := isinstance(matrix, np.ndarray):
            values = matrix[start:stop]
        else:
            starts = matrix.indptr[start : stop + 1].astype(np.int64)
            terms = slice(starts[0], starts[-1])
            columns, values = _as_ids(matrix.indices[terms]), matrix.data[None, terms]
        values = np.ascontiguousarray(values, None if values.dtype in _FLOATS else np.float64)
        if weights.is_linear:
            out, bias = np.empty(stop - start), weights.weights[:1]
            if is_dense:
                return None if _weigh_dense(values, self._table, bias, out) else out
            return (
                None if _weigh_sparse(starts, columns, values, self._table, bias[0], out) else out
            )
        if weights.labels and is_dense:
            each = np.empty((stop - start, len(weights.labels)))
            faults = _weigh_dense(values, *self._label_tables(values.shape[1]), each.ravel())
            return None if faults else each
        if not np.abs(values).max(initial=0) <= LARGEST_VALUE:
            return None
        if is_dense:
            rows, width = values.shape
            starts, columns = np.arange(rows + 1) * width, np.tile(np.arange(width), rows)
        ids = self._ids.take(columns)
        return weights.margins(Block(starts - starts[0], ids, values.ravel().astype(np.float32)))

    def _look_up(self, width: int) -> None:
        parts = np.array_split(np.arange(width), width // _COLUMNS_AT_ONCE + 1)
        find = self._weights.index.find
        ids = np.concatenate([find(keys_of(pa.array(part).cast(TEXT))) for part in parts])
        with self._widening:  # no thread may ever see a narrower one
            if len(ids) > len(self._ids):
                self._table = self._weights.weights.take(ids) if self._weights.is_linear else ids
                self._ids = ids

    def _label_table(self, width: int) -> tuple[Array, Array]:
        """Each label's weights, one label after another; and their biases."""
        table, biases = map(self._weights.label_weights, (self._ids[:width], np.zeros(1, int)))
        return table.ravel(), biases.ravel()


def _as_ids(indices: Array) -> Array:
    return np.ascontiguousarray(indices, np.int32).view(np.uint32)


@kernel
def _weigh_dense(values: Reals, weights: Doubles, biases: Doubles, out: OutDoubles) -> int:
    """Returns the number of faults. Values are rounded to float32, as in every block."""
    faults, width, models = 0, uint64(values.shape[1]), uint64(len(biases))
    for row in range(uint64(len(values))):
        for column in range(width):
            faults += not abs(values[row, column]) <= LARGEST_VALUE
        for k in range(models):
            margin = biases[k]
            for column in range(width):
                margin += weights[k * width + column] * float32(values[row, column])
            out[row * models + k] = margin
    return faults


@kernel
def _weigh_sparse(
    starts: Offsets, columns: Ids, values: Reals, weights: Doubles, bias: float, out: OutDoubles
) -> int:
    """As `_weigh_dense`. `columns` and `values` begin at `starts[0]`."""
    faults, last, widest = 0, uint64(len(columns) - 1), uint64(len(weights) - 1)
    for row in range(len(out)):
        margin = bias
        for j in range(uint64(starts[row] - starts[0]), uint64(starts[row + 1] - starts[0])):
            prefetch(weights, columns[min(j + uint64(_LOOKAHEAD), last)])
            faults += not abs(values[0, j]) <= LARGEST_VALUE
            margin += weights[min(uint64(columns[j]), widest)] * float32(values[0, j])
        out[row] = margin
    return faults
