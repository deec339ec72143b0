"""Columns that can be read, but perhaps not as their user means them."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import quoted
from hivemix_core.features.cells import Cells
from hivemix_core.features.feature_arrays import holds_arrays
from hivemix_core.features.recipe import Recipe
from hivemix_core.formats.table_text import is_text
from hivemix_core.layouts import LINE

_ENOUGH = 500  # cells
_MOST_DECOMPOSED = 0.1  # as a share of the cells with accents; free text always has a few
_NAME_OF_A_DATE = re.compile(r"(?i)(?<![a-z])(date(time)?|day|timestamp|at|dt)$|^date")
_SERIAL_DAYS = (20_000, 55_000)  # 1954 to 2050
_PRINTED_VECTOR = r"^\s*\[\s*-?\d+(\.\d*[\s,\]e]|\s+-?\d)"


def doubts(sample: pa.Table, layout: str, recipe: Recipe) -> list[str]:
    """A sentence or two for each."""
    found = [f"the text {doubt}" for doubt in _accents(sample[LINE])] if layout == "vw" else []
    for column in recipe.columns:
        about = _doubts(Cells(sample, column.name), column.reading)
        found += [f"column {column.name!r} {doubt}" for doubt in about]
    return found


def _doubts(cells: Cells, reading: str) -> Iterator[str]:
    if reading in ("text", "array"):
        is_list = holds_arrays(cells.array.type) and not pa.types.is_map(cells.array.type)
        yield from _accents(cells.array.flatten() if is_list else cells.array)
    if reading == "array" and is_text(cells.array.type):
        if pc.all(pc.match_substring_regex(cells.array[:_ENOUGH], _PRINTED_VECTOR)).as_py():
            yield (
                "has printed vectors, whose numbers are read as the names of features. For them to "
                "be values, save the table as Parquet."
            )
    elif reading in ("code", "whole", "decimal") and _NAME_OF_A_DATE.search(cells.name):
        days = (values := cells.numbers().values)[~np.isnan(values)]
        if len(days) and _SERIAL_DAYS[0] < days.min() <= days.max() < _SERIAL_DAYS[1]:
            yield (
                f"has numbers like {days[0]:g}, which are read as numbers. If they are a "
                "spreadsheet's dates, save them like 2024-01-31 to learn from weekdays and months."
            )


def _accents(text: pa.Array) -> Iterator[str]:
    """Normalising would put `predict` at odds with a SQL join, which compares bytes."""
    if pa.types.is_dictionary(text.type):
        text = text.dictionary
    if not is_text(text.type):
        return
    cells = text.filter(pc.invert(pc.string_is_ascii(text)))[:_ENOUGH].to_pylist()
    apart = [cell for cell in cells if not unicodedata.is_normalized("NFC", cell)]
    joined = [cell for cell in cells if not unicodedata.is_normalized("NFD", cell)]
    if len(apart) > _MOST_DECOMPOSED * len(apart + joined):
        yield (
            f"has accents apart from their letters (Unicode NFD), as in {quoted(apart[0])}. That "
            "does not match the usual form, NFC. Give training and scoring data the same form."
        )
