"""Choosing each column's reading from a sample of the rows."""

import math
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import HivemixError
from hivemix_core.features import dates
from hivemix_core.features.cells import (
    INFINITE,
    LOCAL_NUMBER,
    MISSING,
    NAME_THE_MARK,
    NUMBER,
    PADDED,
    WORD,
    Cells,
    Numbers,
)
from hivemix_core.features.crosses import in_namespace
from hivemix_core.features.executor import FLAGS, LARGEST_DECIMAL
from hivemix_core.features.feature_arrays import ARRAY_AS_TEXT, holds_arrays
from hivemix_core.features.hivemall import added_bias
from hivemix_core.features.recipe import Column, Recipe, Roles
from hivemix_core.features.sparse_text import parse_lines
from hivemix_core.features.terms import TEXT
from hivemix_core.jit import Array
from hivemix_core.layouts import LINE

FEW_VALUES = 16
RESOLUTIONS = (4, 32)
_STRAY_WORDS = 4  # distinct ones, among whole numbers
_CLIPPED_SHARE = 0.001  # at each end

# Read as categories, such numbers would lose their order without a word.
_DRESSED_NUMBERS = {
    LOCAL_NUMBER: NAME_THE_MARK,
    r"^(\x{2212}[\d.,]+|\([\d.,]+\)|[\d.,]+-)$": "could be a negative number. Write it like -1.5",
    r"^[-+(]?([$€£¥] ?[-(]?[\d.,]+|[\d.,]+( ?[%€]| [^\d\s]{1,5}))\)?$": (
        "is a number with a unit. Remove it"
    ),
}


def infer_recipe(sample: pa.Table, roles: Roles, target_columns: Collection[str]) -> Recipe:
    names = [name for name in sample.column_names if name not in {*roles.ignore, *target_columns}]
    if not names:
        raise HivemixError("no column is left to learn from.")
    columns = {name: _infer_column(Cells(sample, name), roles) for name in names}
    for name in (name for cross in roles.crosses for name in cross):
        if name not in columns:
            raise HivemixError(f"--cross needs feature columns, and {name!r} is not one.")
        if name in roles.text:
            raise HivemixError(f"--cross cannot take {name!r}, which is --text. Try --learner fm.")
    return Recipe(list(columns.values()), roles.crosses)


def namespace_recipe(sample: pa.Table, roles: Roles) -> Recipe:
    """For VW text, where --ignore and --cross name namespaces."""
    if names := roles.columns():
        terms = parse_lines(Cells(sample, LINE).array, "vw").terms
        for name in names:
            if not in_namespace(terms, name).any():
                raise HivemixError(f"no namespace {name!r} is in a sample of {len(sample):,} rows.")
    if both := set(roles.ignore) & {name for cross in roles.crosses for name in cross}:
        raise HivemixError(f"namespace {both.pop()!r} cannot be both ignored and crossed.")
    return Recipe([], roles.crosses, roles.ignore)


def _infer_column(cells: Cells, roles: Roles) -> Column:
    name = cells.name
    if name in roles.text:
        return Column(name, "words", weighting=roles.weighting)
    if holds_arrays(cells.array.type):
        return Column(name, "array", bias=added_bias(cells))
    if name in roles.numeric:
        return _decimal_column(name, cells.quantities(limit=LARGEST_DECIMAL))
    numbers = cells.numbers()
    counts = np.bincount(numbers.kinds, minlength=INFINITE + 1)
    values = numbers.values[numbers.kinds == NUMBER]
    all_numbers = len(values) and not counts[WORD] + counts[PADDED]
    if name in roles.categorical:
        return Column(name, "code" if all_numbers else "text")
    tally = np.unique(values, return_counts=True)
    distinct = len(tally[0])
    words = len(cells.text().filter(numbers.kinds == WORD).unique()) if counts[WORD] else 0
    if distinct <= max(FEW_VALUES, words):
        return Column(name, "code") if all_numbers else _word_column(cells, numbers, roles)

    # Mostly numbers. A stray word among them is a mistake, which the executor reports.
    _refuse_dressed_numbers(cells, numbers)
    if (tally[0] != np.floor(tally[0])).any() and words <= distinct / 10:
        return _decimal_column(name, numbers.values)
    if counts[PADDED] or words > _STRAY_WORDS or counts[WORD] > max(1, len(values) / 100):
        return Column(name, "text")  # ids, of which some merely look like numbers
    return Column(name, "whole", _edges(*tally, whole=True))


def _word_column(cells: Cells, numbers: Numbers, roles: Roles) -> Column:
    name = cells.name
    words = cells.spelled().filter(numbers.kinds != MISSING).unique()
    if not len(words):
        return Column(name, "text")
    if pc.all(pc.is_in(pc.ascii_lower(words), pa.array(FLAGS, TEXT))).as_py():
        return Column(name, "flag")
    if pc.mean(pc.match_substring_regex(words[:1000], ARRAY_AS_TEXT)).as_py() > 0.9:
        return Column(name, "array", bias=added_bias(cells))
    if dates.might_be_dates(words) and (column := _date_column(cells, roles.day_first)):
        return column
    if len(words) > FEW_VALUES:
        _refuse_dressed_numbers(cells, numbers)
    return Column(name, "text")


def _refuse_dressed_numbers(cells: Cells, numbers: Numbers) -> None:
    rows = np.flatnonzero(numbers.kinds == WORD)[:1000]
    if len(rows):
        words = pc.ascii_trim_whitespace(cells.text().take(rows))
        for pattern, problem in _DRESSED_NUMBERS.items():
            dressed = pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)
            if dressed.mean() > 0.9:
                advice = f"or train with --categorical {cells.name} if the column holds categories."
                cells.refuse_row(int(rows[dressed][0]), f"{problem} {advice}")


def _date_column(cells: Cells, day_first: bool | None) -> Column | None:
    texts = [text for text in dates.distinct_hours(cells)[0] if text]
    texts = texts[:: len(texts) // 500 + 1]
    orders = (None, True, False) if day_first is None else (day_first,)
    parsed = {order: [dates.parse(text, order) for text in texts] for order in orders}
    failures = {order: parts.count(None) for order, parts in parsed.items()}
    best = min(orders, key=failures.__getitem__)
    if failures[best] > len(texts) / 2:
        return None
    if day_first is None and best and failures[False] == failures[True]:
        raise HivemixError(
            f"the dates in column {cells.name!r}, such as {texts[0].rstrip(':')!r}, could have the "
            "day or the month first. Say which with --day-first or --month-first."
        )
    return Column(cells.name, "date", day_first=best)


def _decimal_column(name: str, values: Array) -> Column:
    values = values[np.abs(values) <= LARGEST_DECIMAL]
    if not len(values):
        values = np.zeros(1)
    low, high = np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
    if low == high:
        low, high = values.min(), values.max()
    clipped = values.clip(low, high)
    scaling = {"low": low, "high": high, "mean": clipped.mean(), "deviation": clipped.std() or 1}
    edges = _edges(*np.unique(values, return_counts=True), whole=False)
    return Column(name, "decimal", edges, {key: float(value) for key, value in scaling.items()})


def _edges(distinct: Array, counts: Array, whole: bool) -> dict[str, list[float]]:
    ranks = np.cumsum(counts)
    edges = {}
    for resolution in RESOLUTIONS:
        quantiles = np.arange(1, resolution) * ranks[-1] // resolution
        found = ranks.searchsorted(quantiles, side="right").tolist()
        above = np.array(sorted({i or 1 for i in found} - {len(distinct)}), int)
        lows, highs = distinct[above - 1].tolist(), distinct[above].tolist()
        edges[str(resolution)] = highs if whole else list(map(_between, lows, highs))
    return edges


def _between(low: float, high: float) -> float:
    """A short number well inside the gap, so that rounding cannot carry a value across it."""
    return round((low + high) / 2, math.ceil(-math.log10(high - low)) + 1)
