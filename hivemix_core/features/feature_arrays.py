"""Columns that hold whole rows of features: Hivemall's arrays, maps, and matrix rows."""

import io
import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import BadValueError, quoted
from hivemix_core.features.cells import Cells
from hivemix_core.features.keys import number_integers
from hivemix_core.features.numbers import COLON, find_either, read_number, trim
from hivemix_core.features.terms import (
    LARGEST_VALUE,
    TEXT,
    Terms,
    buffers,
    from_buffers,
    room_for,
    row_of,
    starts_of,
)
from hivemix_core.intrinsics import copy_bytes
from hivemix_core.jit import Array, Bytes, Offsets, OutBytes, OutFloats, OutOffsets, kernel
from hivemix_core.limits import check_row_sizes

ARRAY_AS_TEXT = r"(?s)^\[.*\]$"
# NumPy prints ['a' 'b'], and an item may hold a comma or an escape.
_BEGUN_BY_PYTHON = r"^\[(None,? *)*'"
_PYTHON_ITEM = r"""\s*('[^',\\]*'|"[^",\\]*"|None)\s*"""
_PLAINLY_BY_PYTHON = rf"^\[{_PYTHON_ITEM}(,{_PYTHON_ITEM})*\]$"


def holds_arrays(kind: pa.DataType) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) or pa.types.is_map(kind)


def array_type(kind: pa.DataType) -> str:
    """What SQL must know to take such a column apart. A printed array is one of names."""
    if pa.types.is_map(kind):
        return "map"
    items = kind.value_type if holds_arrays(kind) else TEXT
    if pa.types.is_struct(items):
        return "pairs"
    return (
        "vector"
        if pa.types.is_floating(items)
        else "ids"
        if pa.types.is_integer(items)
        else "names"
    )


def array_terms(cells: Cells) -> Terms:
    lists = cells.array if holds_arrays(cells.array.type) else _from_text(cells)
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(pa.struct([lists.type.key_field, lists.type.item_field])))
    check_row_sizes(sizes := pc.list_value_length(lists).fill_null(0).to_numpy(), cells.name)
    starts = starts_of(sizes)
    items = lists.flatten()
    if pa.types.is_struct(items.type) and items.type.num_fields == 2:
        return _pair_terms(cells.name, starts, *items.flatten())
    if pa.types.is_floating(items.type):  # a dense vector: positions are its names
        positions = np.arange(len(items)) - np.repeat(starts[:-1], np.diff(starts))
        return _pair_terms(cells.name, starts, pa.array(positions), items)
    if items.null_count:
        starts = starts_of(items.is_valid().to_numpy(zero_copy_only=False))[starts]
        items = items.drop_null()
    return _hivemall_terms(cells.name, starts, _as_text(cells.name, items))


def _as_text(column: str, items: pa.Array) -> pa.Array:
    return Cells(pa.table([items], [column]), column).text()


def _pair_terms(column: str, starts: Array, names: pa.Array, amounts: pa.Array) -> Terms:
    try:
        values = Cells(pa.table([amounts], [column]), column).quantities()
    except BadValueError as error:
        raise BadValueError(row_of(starts, error.row), column, error.problem) from None
    values = values.astype(np.float32)
    values[np.isnan(values)] = 0  # a missing value adds nothing
    if names.type in (pa.int32(), pa.uint32()) and not names.null_count:  # a matrix's columns
        picks, firsts = number_integers(names.to_numpy())
        distinct = Cells(pa.table([names.take(firsts)], [column]), column).spelled()
        return Terms(distinct, starts, values, picks)
    encoded = names.dictionary_encode(null_encoding="encode")
    return Terms(_as_text(column, encoded.dictionary), starts, values, encoded.indices.to_numpy())


def _hivemall_terms(column: str, starts: Array, items: pa.Array) -> Terms:
    offsets, data = buffers(items)
    ends, names = np.zeros(len(offsets), np.int64), room_for(offsets[-1] - offsets[0])
    values = np.empty(len(items), np.float32)
    bad = _split_at_colon(offsets, data, ends, names, values)
    if bad >= 0:
        problem = (
            f"cannot read the feature {quoted(items[bad].as_py())}. A feature is 'name' or "
            "'name:number'; write a category as 'field#value', with no colon."
        )
        raise BadValueError(row_of(starts, bad), column, problem)
    return Terms(from_buffers(ends, names), starts, values)


def _from_text(cells: Cells) -> pa.Array:
    """Arrays as they are printed: JSON by Hive, `[a, b]` by Spark, `['a', 'b']` by Python."""
    text = cells.spelled()
    empty = pc.equal(text, "")
    is_array = pc.or_(empty, pc.match_substring_regex(text, ARRAY_AS_TEXT))
    cells.refuse(~is_array.to_numpy(zero_copy_only=False), 'is not an array like ["a", "b:2"].')
    if pc.any(pc.match_substring_regex(text, r'^\[\s*(null\s*,\s*)*"')).as_py():
        return _from_json(cells, pc.if_else(empty, "[]", text))
    by_python = pc.match_substring_regex(text, _BEGUN_BY_PYTHON)
    if pc.any(by_python).as_py():
        unsafe = pc.and_not(by_python, pc.match_substring_regex(text, _PLAINLY_BY_PYTHON))
        problem = 'cannot be split at its commas. Write the arrays as JSON, like ["a,b", "c"].'
        cells.refuse(unsafe.to_numpy(zero_copy_only=False), problem)
    lists = pc.split_pattern(pc.utf8_slice_codeunits(text, 1, -1), ",")
    items = pc.utf8_trim(lists.flatten(), " '\"")
    absent = pc.is_in(items, pa.array(["", "null", "NULL", "None"], TEXT))
    return pa.ListArray.from_arrays(lists.offsets, pc.if_else(absent, None, items))


def _from_json(cells: Cells, text: pa.Array) -> pa.Array:
    from pyarrow import json as arrow_json

    wrap = [pa.scalar(piece, TEXT) for piece in ('{"items":', "}\n", "")]
    offsets, data = buffers(pc.binary_join_element_wise(wrap[0], text, *wrap[1:]))
    schema = pa.schema({"items": pa.list_(TEXT)})
    try:
        table = arrow_json.read_json(
            io.BytesIO(data[offsets[0] : offsets[-1]].data),
            arrow_json.ReadOptions(use_threads=False, block_size=offsets[-1] + 1),
            arrow_json.ParseOptions(
                schema, newlines_in_values=True, unexpected_field_behavior="error"
            ),
        )
        if len(table) == len(text):
            return table["items"].combine_chunks()
    except pa.ArrowInvalid:
        pass
    cells.refuse_row(
        next((row for row, cell in enumerate(text.to_pylist()) if not _is_json_array(cell)), 0),
        "is not a JSON array of strings, as the others in this column are.",
    )


def _is_json_array(cell: str) -> bool:
    try:
        return all(isinstance(item, str | None) for item in json.loads(cell))
    except (ValueError, RecursionError):
        return False


@kernel
def _split_at_colon(
    offsets: Offsets, data: Bytes, ends: OutOffsets, names: OutBytes, values: OutFloats
) -> int:
    """Split at the first colon, as Hivemall's trainers do. Returns the first bad item, or -1."""
    for i in range(len(values)):
        start, stop = offsets[i], offsets[i + 1]
        colon = find_either(data, start, stop, COLON, COLON)
        value = 1.0
        if colon < stop:
            first, last = trim(data, colon + 1, stop)
            value, end = read_number(data, first, last)
            value = value if end == last else math.nan
        if colon == start or not abs(value) <= LARGEST_VALUE:
            return i
        ends[i + 1], values[i] = copy_bytes(data, start, colon, names, ends[i]), value
    return -1
