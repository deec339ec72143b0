"""Typed rows as the tab-separated text that SQL engines pipe to and from a script.

NULL is `\\N`, and an array, map or struct is JSON. A string that holds a tab, a line break or a
backslash is `\\x` and its bytes in hex, so no character needs to be kept free.
"""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError

_HEX, _NULL = "\\x", "\\N"
_BLOCK_BYTES = 1 << 20  # what the pipe holds while a block is parsed
_TEXT = pa.large_string()


def read_rows(stream: BinaryIO, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Each line has a field for each column; for a map, two: its keys and its values."""
    from pyarrow import csv

    types = [sent for field in schema for sent in _sent_as(field.type)]
    names = [f"c{place}" for place in range(len(types))]
    parsing = csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False)
    converting = csv.ConvertOptions(
        column_types=dict(zip(names, types, strict=True)),
        null_values=[_NULL],
        strings_can_be_null=True,
    )
    while block := stream.read(_BLOCK_BYTES) + stream.readline():
        # The empty line keeps Arrow from taking a first cell's U+FEFF for a byte-order mark.
        reading = csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, skip_rows=1, column_names=names
        )
        try:
            table = csv.read_csv(pa.py_buffer(b"\n" + block), reading, parsing, converting)
            fields = (column.combine_chunks() for column in table.columns)
            yield pa.record_batch([_decoded(fields, field.type) for field in schema], schema)
        except ValueError as error:
            raise HivemixError(f"cannot read a row of the table: {str(error)[:300]}") from error


def table_lines(
    table: pa.Table, columns: list[str] | None = None, plain: bool = False
) -> pa.Buffer:
    """`plain` text is known to need no escapes."""
    chosen = table.select(columns) if columns else table
    cells = [_encoded(column.combine_chunks(), plain) for column in chosen.columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], _text("\n"), _text(""))
    lines = pc.binary_join_element_wise(*cells, _text("\t"))
    whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text(""))
    return whole[0].as_buffer()


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _sent_as(kind: pa.DataType) -> list[pa.DataType]:
    if pa.types.is_map(kind):
        return [pa.string()] * 2
    return [pa.string() if pa.types.is_nested(kind) or pa.types.is_binary(kind) else kind]


def _decoded(fields: Iterator[pa.Array], kind: pa.DataType) -> pa.Array:
    cells = next(fields)
    if pa.types.is_map(kind):
        keys = _from_json(cells, pa.list_(kind.key_type))
        items = _from_json(next(fields), pa.list_(kind.item_type))
        return pa.MapArray.from_arrays(
            keys.offsets, keys.values, items.values, kind, mask=keys.is_null()
        )
    if pa.types.is_nested(kind):
        return _from_json(cells, kind)
    if not (is_text(kind) or pa.types.is_binary(kind)):
        return cells
    escaped = pc.starts_with(cells, _HEX).fill_null(False)
    raw = [bytes.fromhex(cell[len(_HEX) :]) for cell in cells.filter(escaped).to_pylist()]
    cells = cells.cast(kind)
    return pc.replace_with_mask(cells, escaped, pa.array(raw).cast(kind)) if raw else cells


def _from_json(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    from pyarrow import json as arrow_json

    pieces = _text('{"v":'), cells.cast(_TEXT).fill_null("null"), _text("}")
    objects = pa.table([pc.binary_join_element_wise(*pieces, _text(""))], ["v"])
    text = table_lines(objects, plain=True)
    options = arrow_json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    parsing = arrow_json.ParseOptions(explicit_schema=pa.schema({"v": kind}))
    return arrow_json.read_json(text, options, parsing)[0].combine_chunks()


def _encoded(cells: pa.Array, plain: bool) -> pa.Array:
    if pa.types.is_nested(cells.type):
        values = cells.to_pylist(maps_as_pydicts="lossy")
        cells = pa.array([None if value is None else _json(value) for value in values], _TEXT)
    elif pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type):
        return _in_hex(cells).fill_null(_NULL)
    elif pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))  # in UTC, if it has a zone
    text = cells.cast(_TEXT)
    if pa.types.is_floating(cells.type) and pc.any(pc.invert(pc.is_finite(cells))).as_py():
        text = pc.replace_substring(pc.replace_substring(text, "nan", "NaN"), "inf", "Infinity")
    if not plain and not pa.types.is_primitive(cells.type):
        awkward = pc.match_substring_regex(text, r"[\t\n\r\\]").fill_null(False)
        text = pc.replace_with_mask(text, awkward, _in_hex(text.filter(awkward)))
    return text.fill_null(_NULL)


def _in_hex(cells: pa.Array) -> pa.Array:
    values = cells.cast(pa.large_binary()).to_pylist()
    return pa.array([None if value is None else _HEX + value.hex() for value in values], _TEXT)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, _TEXT)
