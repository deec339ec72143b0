"""One Python cell's features, in a fraction of the time that a batch takes to set up.

A reader knows only the cells that are plainly their own spelling, such as 42 and "news". It asks
the executor about any other. tests/test_one_row.py holds the two together.
"""

import functools
import itertools
import math
import re
import struct
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from hivemix_core.features import dates
from hivemix_core.features.executor import LARGEST_DECIMAL, table_terms
from hivemix_core.features.recipe import Column, Recipe
from hivemix_core.features.words import words_of
from hivemix_core.formats.memory import column_of_cell

# Names with a NUL after each, and a float32 for each, so that a row's are put together by joining.
Features = tuple[str, bytes]
Reader = Callable[[Any], Features]

_packed = struct.Struct("f").pack
_ONE = _packed(1)
_REMEMBERED = 4096  # cells of a column
_EXACT_DIGITS = 15  # a number with no more is the same however it is read
_EXACT, _FOUR_DIGITS = 10**_EXACT_DIGITS, 1000
_ROUNDING = 1e-15  # the most by which two ways of reading a number differ, as a share of it
_PYTHON_TYPES = {np.dtype(code).type: int for code in np.typecodes["AllInteger"]}
_PYTHON_TYPES |= {np.float64: float, np.str_: str, np.bool_: bool}  # type: ignore[dict-item]

_is_respelled = re.compile(r"^ | \Z|^\\N\Z|\.0+\Z").search
_is_whole = re.compile(r"0|-?[1-9][0-9]{0,39}").fullmatch
_is_decimal = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?").fullmatch
_is_amount = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,40})?(e-[0-9]{1,2})?").fullmatch
_without_minutes = functools.partial(re.compile(dates.MINUTES_ON, re.ASCII).sub, ":")


def features_of(names: Sequence[str], values: Iterable[float] | None = None) -> Features:
    amounts = _ONE * len(names) if values is None else array("f", values).tobytes()
    return "\0".join([*names, ""]), amounts


def terms_of(features: Features) -> list[tuple[str, float]]:
    return list(zip(features[0].split("\0"), array("f", features[1]), strict=False))


def cell_reader(column: Column, hashing: int | None) -> Reader:
    """The first feature stands for the column in a cross, unless it holds arrays."""
    executed = functools.partial(_executed, Recipe([column], hashing=hashing))
    remembered = functools.lru_cache(_REMEMBERED, typed=True)(executed)

    def otherwise(cell: Any) -> Features:
        kind = type(cell)
        # Equal cells of other types may be spelled apart, as 0.0 and -0.0 are.
        if cell is None or kind is bool or kind is int or (kind is str and len(cell) < 100):
            return remembered(cell)
        if (kind is float and math.isnan(cell)) or kind.__name__ in ("NAType", "NaTType"):
            return remembered(None)
        return reader(_PYTHON_TYPES[kind](cell)) if kind in _PYTHON_TYPES else executed(cell)

    has_shortcut = column.reading in _READERS and not (hashing and column.reading == "array")
    reader = _READERS[column.reading](column, otherwise) if has_shortcut else otherwise
    return reader


def _executed(alone: Recipe, cell: Any) -> Features:
    name = alone.columns[0].name
    names: list[str] = []
    values: list[float] = []
    for terms in table_terms(pa.table({name: column_of_cell(name, cell)}), alone):
        some = (terms.names if terms.picks is None else terms.names.take(terms.picks)).tolist()
        some = list(dict.fromkeys(some)) if terms.repeats == "count once" else some
        names += some
        values += terms.values.tolist() or [1] * len(some)
    return features_of(names, values)


def _text(column: Column, otherwise: Reader) -> Reader:
    prefix = f"{column.name}#"

    def read(cell: Any) -> Features:
        kind = type(cell)
        if (kind is str and (cell.isalnum() or not _is_respelled(cell))) or kind is int:
            return f"{prefix}{cell}\0", _ONE
        return otherwise(cell)

    return read


def _plain_number(cell: Any) -> int | float | None:
    """One that Python prints as a feature's name has it."""
    if type(cell) is str:
        return int(cell) if _is_whole(cell) else None
    if type(cell) is float and abs(cell) < _EXACT:
        return int(cell) if cell.is_integer() else cell if abs(cell) > 1e-4 else None
    return cell if type(cell) is int and abs(cell) < LARGEST_DECIMAL else None


def _code(column: Column, otherwise: Reader) -> Reader:
    prefix = f"{column.name}#"

    def read(cell: Any) -> Features:
        number = cell if type(cell) is int and abs(cell) < _EXACT else _plain_number(cell)
        return otherwise(cell) if number is None else (f"{prefix}{number}\0", _ONE)

    return read


def _buckets(column: Column) -> tuple[list[float], list[str]]:
    """The edges of every resolution, and the buckets' names for each gap among them."""
    edges = sorted({*itertools.chain(*column.edges.values())})
    resolutions = [(own, column.bucket_names[key]) for key, own in column.edges.items()]
    gaps = ([n[bisect_right(own, low)] for own, n in resolutions] for low in (-math.inf, *edges))
    return edges, [features_of(names)[0] for names in gaps]


def _is_on_an_edge(edges: list[float], number: float) -> bool:
    """Text with many digits is rounded in the executor's own way, which decides there."""
    doubt = abs(number) * _ROUNDING
    return bisect_right(edges, number - doubt) != bisect_right(edges, number + doubt)


def _whole(column: Column, otherwise: Reader) -> Reader:
    prefix, (edges, buckets) = f"{column.name}#", _buckets(column)
    ones = _ONE * (1 + len(column.edges))

    def read(cell: Any) -> Features:
        number: Any = cell
        if not (type(cell) is int and abs(cell) < _EXACT):
            number = _plain_number(cell)
            if number is None or (abs(number) >= _EXACT and _is_on_an_edge(edges, number)):
                return otherwise(cell)
        return f"{prefix}{number}\0{buckets[bisect_right(edges, float(number))]}", ones

    return read


def _decimal(column: Column, otherwise: Reader) -> Reader:
    edges, buckets = _buckets(column)
    names, ones = [f"{some}{column.name}\0" for some in buckets], _ONE * len(column.edges)
    low, high, mean, deviation = (column.scaling[n] for n in ("low", "high", "mean", "deviation"))

    def read(cell: Any) -> Features:
        number = cell
        if not (type(cell) is float and abs(cell) <= LARGEST_DECIMAL):
            if type(cell) not in (int, str) or not _is_decimal(text := str(cell)):
                return otherwise(cell)
            number = float(text)
            if len(text) > _EXACT_DIGITS and _is_on_an_edge(edges, number):
                return otherwise(cell)
        clipped = low if number < low else high if number > high else number
        return names[bisect_right(edges, number)], ones + _packed((clipped - mean) / deviation)

    return read


def _date(column: Column, otherwise: Reader) -> Reader:
    order = [(part, dates.PARTS.index(part)) for part in ("weekday", "hour", "day", "month")]

    @functools.lru_cache(_REMEMBERED)
    def named(parts: dates.Parts) -> Features:
        return features_of([f"{column.name}@{n}#{parts[at]}" for n, at in order if parts[at] >= 0])

    def read(cell: Any) -> Features:
        parts: dates.Parts | None = None
        if type(cell) is str and cell.isprintable() and not _is_respelled(cell):
            parts = dates.parse(_without_minutes(cell), column.day_first) if cell else None
        elif isinstance(cell, date) and cell.year >= _FOUR_DIGITS:  # NaT's year is NaN
            hour = cell.hour if isinstance(cell, datetime) else -1
            parts = cell.month, cell.day, cell.isoweekday(), hour
        return otherwise(cell) if parts is None else named(parts)

    return read


def _array(column: Column, otherwise: Reader) -> Reader:
    def read(cell: Any) -> Features:
        items = cell.tolist() if type(cell) is np.ndarray and cell.dtype != np.float32 else cell
        if type(items) not in (list, tuple) or not (found := _items(items)):
            return otherwise(cell)
        names, values = found
        if names[-1:] == [column.bias] and values[-1] == 1:  # as Hivemall's `add_bias` leaves it
            names, values = names[:-1], values[:-1]
        return otherwise(cell) if column.bias in names else features_of(names, values)

    return read


def _items(items: Sequence[Any]) -> tuple[list[str], Sequence[float]] | None:
    kinds = set(map(type, items))
    if kinds == {int} and max(map(abs, items)) < _EXACT:
        return list(map(str, items)), [1] * len(items)
    if kinds == {float} and sum(map(abs, items)) < _EXACT:
        return list(map(str, range(len(items)))), items
    if not kinds <= {str}:
        return None
    if ":" not in "".join(items) and all(items):
        return list(items), [1] * len(items)
    names, values = [], []
    for item in items:
        name, colon, amount = item.partition(":")
        if not name or (colon and not _is_amount(amount)):
            return None
        names.append(name)
        values.append(float(amount) if colon else 1)
    return names, values


def _words(column: Column, otherwise: Reader) -> Reader:
    prefix = column.word_prefix

    def read(cell: Any) -> Features:
        if type(cell) is not str:
            return otherwise(cell)
        if (text := cell.strip(" ")).endswith(("0", "N")) and _is_respelled(text):
            return otherwise(cell)
        if not (words := words_of(text)):
            return otherwise(None)
        terms = [*words, *map(" ".join, itertools.pairwise(words))]
        terms = terms if column.weighting == "tfidf" else list(dict.fromkeys(terms))
        value = _share_of(len(terms)) if column.weighting == "tfidf" else _ONE
        return prefix + f"\0{prefix}".join(terms) + "\0", value * len(terms)

    return read


@functools.lru_cache(_REMEMBERED)
def _share_of(terms: int) -> bytes:
    return (np.array([terms], np.float32) ** -0.5).tobytes()


# A flag has so few cells that the executor's answers for them are all remembered.
_READERS: dict[str, Callable[[Column, Reader], Reader]] = {
    "text": _text,
    "code": _code,
    "whole": _whole,
    "decimal": _decimal,
    "date": _date,
    "array": _array,
    "words": _words,
}
