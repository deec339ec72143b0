"""Writing predictions as CSV, TSV or Parquet."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.atomic import replacing
from hivemix_core.errors import HivemixError
from hivemix_core.features.cells import Cells
from hivemix_core.features.terms import TEXT, buffers
from hivemix_core.formats.contents import COMPRESSED
from hivemix_core.formats.source import Mapper
from hivemix_core.jit import Array

_FORMULA = r"^[-+=@\t\r\n]"
_HARMLESS = r"^[-+]([\w.+-]*|[\d., %]*([eE][-+]?\d+)?)$"  # an id such as -x_1, or a number
_MAY_REPEAT = (TEXT, pa.string(), pa.float64())


def check_output_name(path: Path) -> None:
    if path.suffix.lower() in COMPRESSED:
        raise HivemixError(f"cannot write {path}: predictions are .csv, .tsv or .parquet.")


def write_table(
    path: Path, batches: Iterable[pa.Table], mapper: Mapper, exact: bool = False
) -> None:
    """The format follows the file's name. Text that is to be `exact` may look like a formula."""
    with replacing(path) as out:
        if path.suffix.lower() == ".parquet":
            _write_parquet(out, batches)
        else:
            separator = "\t" if path.suffix.lower() == ".tsv" else ","
            write_delimited(out, batches, separator, mapper, exact)


def write_delimited(
    out: BinaryIO, batches: Iterable[pa.Table], separator: str, mapper: Mapper, exact: bool = False
) -> None:
    batches = iter(batches)
    first = next(batches)
    header = pa.table({name: [name] for name in first.column_names})
    tables = itertools.chain([header, first], batches)
    for text in mapper(functools.partial(_lines, separator=separator, exact=exact), tables):
        out.write(text.data)


def unguarded(text: pa.Array) -> pa.Array:
    """Cells as they were before writing put a `'` in front of those that look like formulas."""
    if not pc.any(marked := pc.starts_with(text, "'")).as_py():
        return text
    rest = pc.utf8_slice_codeunits(text, 1)
    return pc.if_else(pc.and_(marked, _is_formula(rest)), rest, text)


def _is_formula(text: pa.Array) -> pa.Array:
    return pc.and_not(*(pc.match_substring_regex(text, form) for form in (_FORMULA, _HARMLESS)))


def _write_parquet(out: BinaryIO, batches: Iterable[pa.Table]) -> None:
    import pyarrow.parquet as pq

    batches = iter(batches)
    first = next(batches)
    with pq.ParquetWriter(out, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            writer.write_table(batch)


def _lines(table: pa.Table, separator: str, exact: bool) -> Array:
    """Arrow's CSV writer quotes either every string or none, so we join the cells ourselves."""
    columns = [_cells(table, name, separator, exact) for name in table.column_names]
    return joined_lines(columns, separator)


def joined_lines(columns: Sequence[pa.Array], separator: str) -> Array:
    *others, last = columns
    last = _joined(last, "\n")
    offsets, data = buffers(_joined(*others, last, by=separator) if others else last)
    return data[offsets[0] : offsets[-1]]


def _cells(table: pa.Table, name: str, separator: str, exact: bool) -> pa.Array:
    """Where they repeat, as names and weights do, each distinct one is spelled once."""
    array = (cells := Cells(table, name)).array
    if array.type in _MAY_REPEAT and len(array[:1000].unique()) < 0.9 * min(len(array), 1000):
        encoded = array.dictionary_encode(null_encoding="encode")
        distinct = Cells(pa.table({name: encoded.dictionary}), name)
        return _spelled(distinct, separator, exact).take(encoded.indices)
    return _spelled(cells, separator, exact)


def _spelled(cells: Cells, separator: str, exact: bool) -> pa.Array:
    text = cells.text()
    if pa.types.is_primitive(cells.array.type):
        return text
    if not exact:  # a spreadsheet would run a cell that begins like a formula
        text = pc.if_else(_is_formula(text), _joined("'", text), text)
    quoted = _joined('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(pc.match_substring_regex(text, f'["\r\n{separator}]'), quoted, text)


def _joined(*pieces: pa.Array | str, by: str = "") -> pa.Array:
    typed = (pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, by))
    return pc.binary_join_element_wise(*typed)
