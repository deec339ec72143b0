"""Data that is already in Python: pandas, Arrow and their kin, and SciPy and NumPy matrices."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Mapper, Needs, Reader, Source
from hivemix_core.layouts import FEATURES


class MemoryReader(Reader):
    allocates = False

    def __init__(self, source: Source, needs: Needs) -> None:
        super().__init__("the data")
        data = source.data
        if isinstance(data, np.ndarray) or hasattr(data, "tocsr"):
            self.layout = "matrix"
            columns = [(FEATURES, _matrix_rows(data))]
        elif _is_pandas(data):
            columns = [(str(name), column) for name, column in data.items()]
        else:
            try:
                table = pa.table(data)
            except (TypeError, ValueError, pa.ArrowException) as error:
                raise HivemixError(
                    f"cannot read a {type(data).__name__}. Give a path, a pandas or Arrow table, "
                    f"or a SciPy or NumPy matrix. ({error})"
                ) from error
            columns = list(zip(table.column_names, table.columns, strict=True))
        for name, column in source.extra_columns.items():
            if columns and len(column) != len(columns[0][1]):
                raise HivemixError(
                    f"{name} has {len(column)} values for {len(columns[0][1])} rows."
                )
            columns.append((name, column))
        if self.layout == "matrix":
            needs = Needs([*needs.required, FEATURES], needs.optional)
        chosen = needs.choose([name for name, _ in columns], self.name)
        self.table = pa.table({name: _to_arrow(*columns[at]) for name, at in chosen.items()})

    def batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([batch]) for batch in self.table.to_batches())


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _to_arrow(name: str, column: Any) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    try:
        return pa.array(column, from_pandas=True)
    except (OverflowError, pa.ArrowException) as error:
        if getattr(column, "ndim", 1) != 1:
            raise HivemixError(f"{name} must be one-dimensional.") from error
    # Python objects of several types, or ids past 64 bits: as a CSV file would spell them.
    return pa.array([None if cell is None or cell != cell else str(cell) for cell in column])


def _matrix_rows(matrix: Any) -> pa.Array:
    from scipy import sparse

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise HivemixError("a matrix must have two dimensions and hold numbers.")
    rows = sparse.csr_array(matrix, dtype=np.float64)
    pairs = pa.StructArray.from_arrays([rows.indices, rows.data], ["index", "value"])
    return pa.LargeListArray.from_arrays(rows.indptr.astype(np.int64), pairs)
