"""Data that is already in Python: pandas, Arrow and their kin, and SciPy and NumPy matrices."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Mapper, Needs, Reader, Source
from hivemix_core.jit import Array, Doubles, OutDoubles, OutIds, OutOffsets, kernel
from hivemix_core.layouts import FEATURES, LINE, Layout

_CELLS_AT_ONCE = 1 << 22


class Lines(NamedTuple):
    """Rows of LIBSVM or VW text."""

    lines: list[str]
    layout: Layout


class MemoryReader(Reader):
    allocates = False

    def __init__(self, source: Source, needs: Needs) -> None:
        super().__init__("the data")
        data = source.data
        if isinstance(data, Lines):
            self.layout, columns = data.layout, [(LINE, pa.array(data.lines, pa.large_string()))]
        elif is_matrix(data):
            self.layout, columns = "matrix", [(FEATURES, _matrix_rows(data))]
        else:
            columns = list(zip(*named_columns(data), strict=True))
        for name, column in source.extra_columns.items():
            if columns and len(column) != len(columns[0][1]):
                raise HivemixError(
                    f"{name} has {len(column)} values for {len(columns[0][1])} rows."
                )
            columns.append((name, column))
        if self.layout != "table":
            needs = Needs([*needs.required, columns[0][0]], needs.optional)
        chosen = needs.choose([name for name, _ in columns], self.name)
        self.table = pa.table({name: to_arrow(*columns[at]) for name, at in chosen.items()})

    def batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([batch]) for batch in self.table.to_batches())


def is_in_memory(data: Any) -> bool:
    """Not so a stream, which may be longer than memory."""
    return is_matrix(data) or is_pandas(data) or isinstance(data, pa.Table | pa.RecordBatch | dict)


def batch_of(row: Any) -> Any:
    """One row, as data that holds only that row."""
    if isinstance(row, str):
        return Lines([row], layout_of_line(row))
    if has_cells(row):
        return pa.table({str(name): column_of_cell(name, cell) for name, cell in row.items()})
    matrix = np.asarray(row) if isinstance(row, list | tuple) else row
    if not (is_matrix(matrix) and matrix.shape[:-1] in ((), (1,)) and matrix.ndim):
        raise HivemixError(
            "a row is a dict of cells, a line of VW or LIBSVM text, or one row of a matrix, not "
            f"this {type(row).__name__}. For a table or many rows, use predict."
        )
    return matrix if matrix.ndim == 2 else matrix.reshape(1, -1)


def has_cells(row: Any) -> bool:
    """A mapping from columns to cells, or a pandas Series."""
    return hasattr(row, "items") and getattr(row, "ndim", 1) == 1 and not is_matrix(row)


def layout_of_line(line: str) -> Layout:
    if "\n" in (inside := line.rstrip()) or "\r" in inside:
        raise HivemixError("a row is one line of text. For several, use predict on a file.")
    return "vw" if "|" in line.partition(" #")[0] else "libsvm"


def is_matrix(data: Any) -> bool:
    return isinstance(data, np.ndarray) or hasattr(type(data), "tocsr")


def named_columns(data: Any) -> tuple[list[str], list[Any]]:
    """The names of a table's columns, and the columns in a form that `to_arrow` takes."""
    if is_pandas(data):
        return list(map(str, data.columns.tolist())), [column for _, column in data.items()]
    try:
        table = data if isinstance(data, pa.Table) else pa.table(data)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise HivemixError(
            f"cannot read a {type(data).__name__}. Give a path, a pandas or Arrow table, "
            f"or a SciPy or NumPy matrix. ({error})"
        ) from error
    return table.column_names, table.columns


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def to_arrow(name: str, column: Any) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    try:
        return pa.array(column, from_pandas=True)
    except (OverflowError, pa.ArrowException) as error:
        if getattr(column, "ndim", 1) != 1:
            raise HivemixError(f"{name} must be one-dimensional.") from error
    # Python objects of several types, or ids past 64 bits: as a CSV file would spell them.
    return pa.array([None if cell is None or cell != cell else str(cell) for cell in column])


def column_of_cell(name: str, cell: Any) -> pa.Array:
    """A dict is a map from features to their values."""
    if isinstance(cell, dict):
        pairs = to_arrow(name, list(map(str, cell))), to_arrow(name, list(cell.values()))
        return pa.MapArray.from_arrays([0, len(cell)], *pairs) if cell else pa.nulls(1)
    return to_arrow(name, [cell])


def _matrix_rows(matrix: Any) -> pa.ChunkedArray:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise HivemixError("a matrix must have two dimensions and hold numbers.")
    if isinstance(matrix, np.ndarray):
        parts = np.array_split(np.asarray(matrix), matrix.size // _CELLS_AT_ONCE + 1)
        return pa.chunked_array(map(_dense_rows, parts))
    rows = matrix.tocsr()
    return pa.chunked_array([_lists(rows.indptr, rows.indices, np.asarray(rows.data, float))])


def _dense_rows(matrix: Array) -> pa.Array:
    """Without the zeros. SciPy takes ten times as long to drop them."""
    cells = np.ascontiguousarray(matrix, float).ravel()
    starts, room = np.zeros(len(matrix) + 1, np.int64), np.count_nonzero(matrix) + 1
    columns, values = np.empty(room, np.uint32), np.empty(room)
    _drop_zeros(cells, matrix.shape[1], starts, columns, values)
    return _lists(starts, columns[: starts[-1]], values[: starts[-1]])


def _lists(starts: Array, columns: Array, values: Array) -> pa.Array:
    pairs = pa.StructArray.from_arrays([columns, values], ["index", "value"])
    return pa.LargeListArray.from_arrays(starts.astype(np.int64), pairs)


@kernel
def _drop_zeros(
    cells: Doubles, width: int, starts: OutOffsets, columns: OutIds, values: OutDoubles
) -> None:
    count = np.uint64(0)
    for row in range(len(starts) - 1):
        for column, value in enumerate(cells[row * width : (row + 1) * width]):
            columns[count], values[count] = column, value
            count += np.uint64(value != 0)
        starts[row + 1] = count
