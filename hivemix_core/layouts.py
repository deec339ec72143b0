"""How rows reach the stages. Every input is an Arrow table, in one of four layouts."""

from typing import Literal

import pyarrow as pa

Layout = Literal["table", "matrix", "libsvm", "vw"]

TEXT_LAYOUTS = ("libsvm", "vw")
LINE = "line"  # the one column of a text layout
FEATURES = "features"  # a matrix's rows, as lists of (index, value)


def single_array(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a column that is in one piece."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
