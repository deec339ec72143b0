"""Whole passes over a block with fixed weights: margins, and the loss with its derivatives.

Weights sit in a *table* with a row for each feature: a weight for each of `width` models, then as
many sums. A feature's weights and sums then share a cache line. Sums are doubles because a sorted
shard adds a million small terms of one sign, which float32 would round away.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from hivemix_core.features.block import Block
from hivemix_core.intrinsics import add_four, prefetch
from hivemix_core.jit import Array, Doubles, Floats, Ids, Offsets, OutDoubles, helper, kernel
from hivemix_core.learners import losses
from hivemix_core.learners.losses import RowLoss

_ROWS_AT_ONCE = 128  # their features stay in the cache from the margins to the sums
_LOOKAHEAD = 128  # terms

# What a pass adds up for each feature, over the rows in which it has the value x.
GRADIENT = 0  # the loss's slope times x
FIRST_MOMENT = 1  # the loss's curvature times x
SECOND_MOMENT = 2  # the loss's curvature times x squared

_Sides = tuple[Array, Array]  # `Masses`, inside a kernel


class Masses(NamedTuple):
    positives: Array
    negatives: Array


def new_table(features: int, width: int) -> Array:
    return np.zeros((features, 2 * width))


def margins(block: Block, table: Array) -> Array:
    """Row by row, a margin for each model."""
    width = table.shape[1] // 2
    out = np.empty((len(block.starts) - 1) * width)
    _all_margins(*block, table.ravel(), width, out)
    return out


def scatter(block: Block, table: Array, amounts: Array, square: bool = False) -> None:
    """Add to each feature's sums its rows' `amounts`, times its values or their squares."""
    _scatter_all(*block, table.ravel(), table.shape[1] // 2, amounts, square)


def derive(margins: Array, masses: Masses, what: int, loss: int = losses.LOGISTIC) -> float:
    """Turn one model's margins into the loss's slopes or curvatures. Returns the loss."""
    return _derive_all(margins, *masses, what, loss)


@helper
def _add_row(target: Array, at: int, factor: float, source: Array, start: int, width: int) -> None:
    for k in range(0, width - 3, 4):
        add_four(target, at + k, factor, source, start + k)
    for k in range(width & ~3, width):
        target[uint64(at + k)] += factor * source[uint64(start + k)]


@helper
def _gather(starts: Array, ids: Array, values: Array, table: Array, width: int, out: Array) -> None:
    """Each row's margin under each model."""
    stride, last = 2 * width, uint64(len(ids) - 1)
    for row in range(len(starts) - 1):
        margin = table[0]
        for k in range(width):
            out[row * width + k] = table[k]
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            prefetch(table, stride * ids[min(j + uint64(_LOOKAHEAD), last)])
            value = np.float64(values[j]) if len(values) else 1.0
            if width == 1:
                margin += value * table[uint64(stride * ids[j])]
            else:
                _add_row(out, row * width, value, table, stride * ids[j], width)
        if width == 1:
            out[row] = margin


@helper
def _scatter(
    starts: Array, ids: Array, values: Array, table: Array, width: int, slopes: Array, square: bool
) -> None:
    for row in range(len(starts) - 1):
        _add_row(table, width, 1.0, slopes, row * width, width)
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            value = np.float64(values[j]) if len(values) else 1.0
            value = value * value if square else value
            _add_row(table, (2 * ids[j] + 1) * width, value, slopes, row * width, width)


@helper
def _derive(
    of_row: RowLoss, margins: Array, masses: _Sides, judged_masses: _Sides, what: int
) -> tuple[float, float]:
    """Turn one model's margins into derivatives of the loss, and return its two losses."""
    (positives, negatives), (judged_positives, judged_negatives) = masses, judged_masses
    fitted = judged = 0.0
    for i in range(len(margins)):
        margin = margins[i]
        loss, slope, curvature = of_row(margin, positives[i], negatives[i])
        fitted += loss
        # The compiler does only once whatever depends on the margin alone.
        judged += of_row(margin, judged_positives[i], judged_negatives[i])[0]
        margins[i] = slope if what == GRADIENT else curvature
    return fitted, judged


@kernel
def _all_margins(
    starts: Offsets, ids: Ids, values: Floats, table: Doubles, width: int, out: OutDoubles
) -> None:
    if width == 1:
        _gather(starts, ids, values, table, 1, out)
    else:
        _gather(starts, ids, values, table, width, out)


@kernel
def _scatter_all(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    table: OutDoubles,
    width: int,
    amounts: Doubles,
    square: bool,
) -> None:
    if width == 1:
        _scatter(starts, ids, values, table, 1, amounts, square)
    else:
        _scatter(starts, ids, values, table, width, amounts, square)


@kernel
def _derive_all(
    margins: OutDoubles, positives: Floats, negatives: Floats, what: int, loss: int
) -> float:
    masses = positives, negatives
    if loss == losses.SQUARED:
        return _derive(losses.squared_row, margins, masses, masses, what)[0]
    return _derive(losses.logistic_row, margins, masses, masses, what)[0]


def summing(of_row: RowLoss) -> Callable[[Block, Array, int, Masses, Masses], Array]:
    """A loss's `add_sums`. Each loss has a kernel of its own, with no test or call for a row."""

    def add_sums(block: Block, table: Array, what: int, fitted: Masses, judged: Masses) -> Array:
        width = table.shape[1] // 2
        totals, scratch = np.zeros(2 * width), np.empty(_ROWS_AT_ONCE * (width + 1))
        _add_sums(*block, *fitted, *judged, what, width, table.ravel(), scratch, totals)
        return totals.reshape(2, width)

    @losses.kernel_of(of_row)
    def _add_sums(
        starts: Offsets,
        ids: Ids,
        values: Floats,
        positives: Floats,
        negatives: Floats,
        judged_positives: Floats,
        judged_negatives: Floats,
        what: int,
        width: int,
        table: OutDoubles,
        scratch: OutDoubles,
        totals: OutDoubles,
    ) -> None:
        square = what == SECOND_MOMENT
        for first in range(0, len(positives), _ROWS_AT_ONCE):
            some = starts[first : first + _ROWS_AT_ONCE + 1]
            rows = len(some) - 1
            # The usual widths are spelled out, so that the compiler can drop the loops over models.
            if width == 1:
                _gather(some, ids, values, table, 1, scratch)
            elif width == 4:
                _gather(some, ids, values, table, 4, scratch)
            else:
                _gather(some, ids, values, table, width, scratch)
            one_model = scratch[width * rows : (width + 1) * rows]
            masses = positives[first:], negatives[first:]
            judged_masses = judged_positives[first:], judged_negatives[first:]
            for k in range(width):
                for i in range(rows):
                    one_model[i] = scratch[uint64(i * width + k)]
                fitted, judged = _derive(of_row, one_model, masses, judged_masses, what)
                totals[k] += fitted
                totals[width + k] += judged
                for i in range(rows):
                    scratch[uint64(i * width + k)] = one_model[i]
            if width == 1:
                _scatter(some, ids, values, table, 1, scratch, square)
            elif width == 4:
                _scatter(some, ids, values, table, 4, scratch, square)
            else:
                _scatter(some, ids, values, table, width, scratch, square)

    return add_sums
