"""Applying a recipe to a batch of table rows."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.features import dates
from hivemix_core.features.cells import Cells
from hivemix_core.features.crosses import cross
from hivemix_core.features.feature_arrays import array_terms
from hivemix_core.features.hivemall import model_terms
from hivemix_core.features.recipe import Column, Recipe
from hivemix_core.features.terms import TEXT, Terms, one_per_row, where_present
from hivemix_core.features.words import word_terms
from hivemix_core.jit import Array, Doubles, OutIds, kernel

LARGEST_DECIMAL = 1e100  # far above a raw value's limit, because decimals are standardised
FLAGS = {"yes": "true", "true": "true", "no": "false", "false": "false"}


def table_terms(table: pa.Table, recipe: Recipe) -> list[Terms]:
    by_column = {
        column.name: [
            terms._replace(column=column.name)
            for terms in _column_terms(Cells(table, column.name), column, recipe.hashing)
        ]
        for column in recipe.columns
    }
    crossed = [cross([by_column[name][0] for name in names]) for names in recipe.crosses]
    return [*itertools.chain(*by_column.values()), *crossed]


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
            yield one_per_row(cells.spelled(prefix, cells.checked_numbers(words_allowed=True)))
        case "whole":
            numbers = cells.checked_numbers(advice=advice)
            yield one_per_row(cells.spelled(prefix, numbers))
            for resolution in column.edges:
                buckets = _buckets(column, resolution, numbers.values)
                yield where_present(~np.isnan(numbers.values), *buckets)
        case "decimal":
            yield from _decimal_terms(column, cells.quantities(advice, LARGEST_DECIMAL))
        case "date":
            yield from _date_terms(column, dates.date_parts(cells, column.day_first))
        case "array":
            yield model_terms(array_terms(cells), column, hashing)
        case "words":
            yield from word_terms(cells, column)


def _picked(names: list[str], picks: Array) -> Terms:
    return Terms(pa.array(names, TEXT), np.arange(len(picks) + 1), picks=picks)


def _or_missing(column: Column, present: Array, names: list[str], picks: Array) -> Terms:
    return _picked([*names, f"{column.name}#"], np.where(present, picks, len(names)))


def _decimal_terms(column: Column, values: Array) -> Iterator[Terms]:
    present = ~np.isnan(values)
    coarse, *finer = column.edges
    yield _or_missing(column, present, *_buckets(column, coarse, values))
    for resolution in finer:
        yield where_present(present, *_buckets(column, resolution, values))
    scaling = column.scaling
    clipped = values[present].clip(scaling["low"], scaling["high"])
    standard = ((clipped - scaling["mean"]) / scaling["deviation"]).astype(np.float32)
    only_name = np.zeros(len(values), np.uint8)
    yield where_present(present, [column.name], only_name)._replace(values=standard)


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


def bucket_names(column: Column, resolution: str) -> list[str]:
    bounds = ["-inf", *(repr(edge).removesuffix(".0") for edge in column.edges[resolution]), "inf"]
    return [f"{column.name}@{resolution}#[{a},{b})" for a, b in itertools.pairwise(bounds)]


def _buckets(column: Column, resolution: str, values: Array) -> tuple[list[str], Array]:
    picks = np.empty(len(values), np.uint32)
    _count_edges_below(values, np.array(column.edges[resolution], float), picks)
    return bucket_names(column, resolution), picks


@kernel
def _count_edges_below(values: Doubles, edges: Doubles, counts: OutIds) -> None:
    """Comparing with every edge in vector registers beats a binary search's mispredictions."""
    counts[:] = 0
    for edge in edges:
        for i in range(len(values)):
            counts[i] += values[i] >= edge
