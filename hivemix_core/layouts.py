"""How rows reach the stages. Every input is an Arrow table, in one of four layouts."""

from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError

Layout = Literal["table", "matrix", "libsvm", "vw"]

TEXT_LAYOUTS = ("libsvm", "vw")
LINE = "line"  # the one column of a text layout
ROW = "row"  # a row's number from 0, unless the data has such a column
FEATURES = "features"  # a matrix's rows, as lists of (index, value)


def single_array(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a column that is in one piece."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def kept_column(rows: pa.Table, layout: str, name: str, numbers: Any) -> Any:
    """What users mean by a column's `name`, for rows that have these `numbers`."""
    if name == ROW and ROW not in rows.column_names:
        return numbers
    if layout == "vw" and name == "tag":
        from hivemix_core.features.sparse_text import vw_tags

        return vw_tags(rows[LINE])
    if layout in TEXT_LAYOUTS and name == LINE:
        return pc.replace_substring_regex(rows[LINE], r"(?s)[\r\n].*", "")
    if layout != "table" and (name == FEATURES or name not in rows.column_names):
        raise HivemixError(
            f"cannot keep {name!r}: only tables have columns. Every row has a number, 'row'; text "
            "has a 'line', and VW text a 'tag'."
        )
    return rows[name]
