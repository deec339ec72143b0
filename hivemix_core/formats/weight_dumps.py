"""A plain `(feature, weight)` relation as files: Hive's own text, CSV, TSV or Parquet."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.atomic import replacing
from hivemix_core.errors import BadValueError, HivemixError, quoted
from hivemix_core.features.cells import WORD, Cells
from hivemix_core.formats import output
from hivemix_core.formats.contents import COMPRESSED, contents_of, head_lines
from hivemix_core.formats.delimited import DelimitedReader
from hivemix_core.formats.files import find_files, is_parquet, is_paths
from hivemix_core.formats.memory import MemoryReader
from hivemix_core.formats.parquet import ParquetReader
from hivemix_core.formats.source import Needs, Reader, Source, folded, listed
from hivemix_core.model_file import SCHEMA

_HIVE_SEPARATOR, _HIVE_NULL = "\x01", "\\N"
_OTHER_MODELS = {"label": "a multiclass model"}
_OTHER_MODELS |= dict.fromkeys(("vi", "vif", "v_i", "v_if"), "a factorisation machine")
_DECIMAL_COMMA = re.compile(rb";\s*-?\d+,\d+([eE][-+]?\d+)?\s*(;|$)")
_HEADER = re.compile(rb'(?i)(?=.*\bfeature\b[" ]*[,;\t\r\n])(?=.*\bweight\b[" ]*[,;\t\r\n])')
_ROWS_AT_ONCE = 1 << 16


def weight_columns(names: Sequence[str], origin: str) -> tuple[int, int]:
    """Where the features and the weights are. Hive's clients head a column `table.column`."""
    plain = [folded(name).rpartition(".")[2] for name in names]
    for name in filter(_OTHER_MODELS.__contains__, plain):
        raise HivemixError(
            f"{origin} has a column {name!r}, as {_OTHER_MODELS[name]} does. Only a linear model "
            "with one weight for each feature can be imported."
        )
    if plain.count("feature") == plain.count("weight") == 1:
        return plain.index("feature"), plain.index("weight")
    if len(plain) == 2 and plain[0] != "weight" and plain[1] != "feature":
        return 0, 1
    raise HivemixError(f"{origin} needs the columns feature and weight. It has {listed(names)}.")


def read_dump(source: Any) -> pa.Table:
    """From files, or from a table in memory. Every row has a feature and a finite weight."""
    readers: Iterable[Reader]
    if is_paths(source):
        readers = filter(None, (_open(file.path) for file in find_files(source)))
    else:
        readers = [MemoryReader(Source(source), Needs(others=True))]
    parts = [part for reader in readers for part in _parts(reader)]
    return pa.concat_tables(parts) if parts else SCHEMA.empty_table()


def write_dump(path: Path, weights: pa.Table) -> None:
    """The format follows the file's name, and is Hive's own text if that names none."""
    if path.suffix.lower() in COMPRESSED:
        raise HivemixError(f"cannot write {path}: an export is not compressed.")
    if path.suffix.lower() == ".parquet":
        output.write_table(path, [weights], map)
        return
    batches = map(pa.table, weights.to_batches(_ROWS_AT_ONCE))
    if path.suffix.lower() in (".csv", ".tsv"):
        output.write_table(path, batches, map, exact=True)
        return
    names = weights["feature"]
    if len(odd := names.filter(pc.match_substring_regex(names, r"[\x01\r\n]|^\\N$"))):
        raise HivemixError(
            f"Hive's text cannot hold the feature {quoted(odd[0])}. Write a .parquet file."
        )
    with replacing(path) as out:
        for batch in batches:
            columns = [Cells(batch, name).text() for name in SCHEMA.names]
            out.write(output.joined_lines(columns, _HIVE_SEPARATOR).data)


def _open(path: Path) -> Reader | None:
    name, data = str(path), contents_of(path)
    if is_parquet(data):
        return ParquetReader(name, data, Needs(others=True))
    head = head_lines(name, data)
    title = next((place for place, line in enumerate(head[:100]) if _HEADER.match(line[:999])), 0)
    title *= not any(ord(_HIVE_SEPARATOR) in line for line in head[:title])
    if not (first := next((line for line in head[title:] if line.strip()), None)):
        return None
    separators = (_HIVE_SEPARATOR, "\t", *(";," if _DECIMAL_COMMA.search(first) else ",;"))
    if not (separator := next((s for s in separators if ord(s) in first), None)):
        raise HivemixError(
            f"{name} is not Parquet, and its first line has no \\x01, tab, comma or semicolon."
        )
    layout = "unquoted" if separator == _HIVE_SEPARATOR else None
    source = Source(path, format=layout, separator=separator)
    # Asking for a column by its position makes any header the first row.
    return DelimitedReader(name, data, source, Needs(["c1"], others=True), title)


def _parts(reader: Reader) -> Iterator[pa.Table]:
    batches = filter(len, reader.batches(map))
    if (first := next(batches, None)) is None:
        return
    names, row, decimal_comma, was_edited = first.column_names, 0, False, False
    if isinstance(reader, DelimitedReader):
        while first.num_columns > 2 and not any(first.columns[-1].to_pylist()):
            first = first.remove_column(first.num_columns - 1)  # a separator ends each line
        decimal_comma = reader.dialect.separator == ";"
        was_edited = reader.dialect.separator != _HIVE_SEPARATOR
        top = [column[0].as_py() for column in first.columns]
        dotted = pa.table({"top": [cell.replace(",", ".") for cell in top]})
        if (Cells(dotted, "top").numbers().kinds == WORD).all():  # a header
            names, first, row = top, first.slice(1), 1
        else:
            names = _unheaded_columns(first, reader.name)
    places = list(weight_columns(names, reader.name))
    for batch in itertools.chain([first], batches):
        features, weights = batch.select(places).columns
        if was_edited:  # perhaps by pandas, which makes 42.0 of 42
            features = Cells(pa.table({"feature": features}), "feature").spelled()
        if decimal_comma:
            weights = pc.replace_substring(weights, ",", ".")
        try:
            yield _checked(pa.table([features, weights], SCHEMA.names), reader.name)
        except BadValueError as error:
            raise HivemixError(error.at(reader.place(row + error.row))) from None
        row += len(batch)


def _unheaded_columns(rows: pa.Table, origin: str) -> list[str]:
    """A covariance is never negative. That tells it from a class's weights, and from factors."""
    if rows.num_columns == 2:
        return SCHEMA.names
    if rows.num_columns == 3 and (Cells(rows, rows.column_names[2]).numbers().values >= 0).all():
        return [*SCHEMA.names, "covar"]
    raise HivemixError(
        f"the {rows.num_columns} columns of {origin} are not feature, weight and perhaps covar. "
        "A multiclass model or a factorisation machine cannot be imported."
    )


def _checked(rows: pa.Table, origin: str) -> pa.Table:
    features, weights = Cells(rows, "feature"), Cells(rows, "weight")
    if pa.types.is_floating(features.array.type):
        raise HivemixError(f"the features in {origin} must be strings or whole numbers.")
    absent = pc.is_in(features.text(), pa.array(["", _HIVE_NULL], features.text().type))
    features.refuse(absent.to_numpy(zero_copy_only=False), "is not a feature's name.")
    if pa.types.is_float32(weights.array.type):  # as SQL widens it, and not by way of its digits
        values = weights.array.to_numpy(zero_copy_only=False).astype(np.float64)
    else:
        values, kinds = weights.numbers()
        weights.refuse(kinds == WORD, "is not a number like -1234.5.")
    weights.refuse(~np.isfinite(values), "is not a finite number. Did the training diverge?")
    if not pa.types.is_floating(weights.array.type):  # our own parser may miss the 17th digit
        values = pc.ascii_trim_whitespace(weights.text()).cast(pa.float64())
    return pa.table([features.text(), values], schema=SCHEMA)
