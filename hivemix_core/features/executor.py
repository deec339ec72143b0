"""Applying a recipe to a batch of table rows."""

import itertools
import operator
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.features import dates
from hivemix_core.features.cells import MISSING, Cells
from hivemix_core.features.crosses import cross
from hivemix_core.features.feature_arrays import array_terms
from hivemix_core.features.hivemall import model_terms
from hivemix_core.features.recipe import Column, Recipe
from hivemix_core.features.terms import TEXT, Terms, one_per_row, where_present
from hivemix_core.features.words import word_terms
from hivemix_core.jit import Array, Doubles, OutFloats, OutIds, helper, kernel

LARGEST_DECIMAL = 1e100  # far above a raw value's limit, because decimals are standardised
_SCALING = operator.itemgetter("low", "high", "mean", "deviation")
FLAGS = {"yes": "true", "true": "true", "no": "false", "false": "false"}


def table_terms(table: pa.Table, recipe: Recipe) -> list[Terms]:
    return list(stream_terms(table, recipe))


def stream_terms(table: pa.Table, recipe: Recipe) -> Iterator[Terms]:
    """A piece that is used up before the next is made never leaves the CPU's cache."""
    crossed, leading = set(itertools.chain(*recipe.crosses)), {}
    for column in recipe.columns:
        for terms in _column_terms(Cells(table, column.name), column, recipe.hashing):
            if column.name in crossed and column.name not in leading:
                leading[column.name] = terms
            yield terms._replace(column=column.name)
    for names in recipe.crosses:
        yield cross([leading[name] for name in names])


def _column_terms(cells: Cells, column: Column, hashing: int | None) -> Iterator[Terms]:
    """The first piece stands for the column in a cross."""
    prefix = f"{column.name}#"
    advice = f"If the column holds categories, train with --categorical {column.name}."
    match column.reading:
        case "text":
            yield one_per_row(cells.spelled(prefix))
        case "flag":
            words = cells.spelled().dictionary_encode()
            names = [
                prefix + FLAGS.get(word.lower(), word) for word in words.dictionary.to_pylist()
            ]
            yield _picked(names, words.indices.to_numpy())
        case "code":
            numbers = None if cells.are_integers() else cells.checked_numbers(words_allowed=True)
            yield one_per_row(cells.spelled(prefix, numbers))
        case "whole":
            numbers = cells.checked_numbers(advice=advice)
            yield one_per_row(cells.spelled(prefix, numbers))
            present = numbers.kinds != MISSING
            for resolution in column.edges:
                yield where_present(present, *_buckets(column, resolution, numbers.values))
        case "decimal":
            yield from _decimal_terms(column, cells.quantities(advice, LARGEST_DECIMAL))
        case "date":
            yield from _date_terms(column, dates.date_parts(cells, column.day_first))
        case "array":
            yield model_terms(array_terms(cells), column, hashing)
        case "words":
            yield from word_terms(cells, column)


def _picked(names: list[str], picks: Array) -> Terms:
    return one_per_row(pa.array(names, TEXT), picks)


def _or_missing(column: Column, present: Array, names: list[str], picks: Array) -> Terms:
    picks = picks if present.all() else np.where(present, picks, len(names))
    return _picked([*names, f"{column.name}#"], picks)


def _decimal_terms(column: Column, values: Array) -> Iterator[Terms]:
    present = ~np.isnan(values)
    coarse, *finer = column.edges
    yield _or_missing(column, present, *_buckets(column, coarse, values))
    for resolution in finer:
        yield where_present(present, *_buckets(column, resolution, values))
    standard = np.empty(len(values), np.float32)
    standard = standard[: _standardise(values, standard, *_SCALING(column.scaling))]
    only_name = np.zeros(len(values), np.uint32)
    yield where_present(present, [column.name], only_name)._replace(values=standard)


@kernel
def _standardise(
    values: Doubles, out: OutFloats, low: float, high: float, mean: float, deviation: float
) -> int:
    """Those that are present. Returns their number."""
    count = 0
    for value in values:
        out[np.uint64(count)] = (min(max(value, low), high) - mean) / deviation
        count += value == value
    return count


def _date_terms(column: Column, parts: Array) -> Iterator[Terms]:
    def names(part: str) -> list[str]:
        return [f"{column.name}@{part}#{number}" for number in range(32)]

    month, day, weekday, hour = parts.T
    # The weekday stands for the column; where there is only a time of day, the hour does.
    leading = np.where(weekday >= 0, weekday, 32 + hour)
    yield _or_missing(
        column, (weekday >= 0) | (hour >= 0), names("weekday") + names("hour"), leading
    )
    yield where_present((weekday >= 0) & (hour >= 0), names("hour"), hour)
    yield where_present(day >= 0, names("day"), day)
    yield where_present(month >= 0, names("month"), month)


def _buckets(column: Column, resolution: str, values: Array) -> tuple[list[str], Array]:
    picks = np.empty(len(values), np.uint32)
    _count_edges_below(values, np.array(column.edges[resolution], float), picks)
    return column.bucket_names[resolution], picks


@helper
def _edge(edges: Array, at: int) -> float:
    return edges[at] if at < len(edges) else np.nan


@kernel
def _count_edges_below(values: Doubles, edges: Doubles, counts: OutIds) -> None:
    """Comparing with every edge in vector registers beats a binary search's mispredictions."""
    counts[:] = 0
    for at in range(0, len(edges), 4):
        a, b, c, d = edges[at], _edge(edges, at + 1), _edge(edges, at + 2), _edge(edges, at + 3)
        for i in range(len(values)):
            value = values[i]
            counts[i] += int(value >= a) + int(value >= b) + int(value >= c) + int(value >= d)
