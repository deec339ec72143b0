"""Combining features: every pair that shares a row, named `first&second`."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.features.recipe import Recipe
from hivemix_core.features.terms import TEXT, Terms, starts_of
from hivemix_core.features.vocabulary import has_prefix
from hivemix_core.jit import NO_FLOATS, Array
from hivemix_core.limits import check_row_sizes


def cross(pieces: Sequence[Terms]) -> Terms:
    return functools.reduce(_pairs, pieces)


def namespace_terms(terms: Terms, recipe: Recipe) -> list[Terms]:
    """VW namespaces play the part of columns: they can be ignored and crossed."""
    for namespace in recipe.ignored_namespaces:
        terms = _only(terms, ~in_namespace(terms, namespace))
    crosses = (
        [_only(terms, in_namespace(terms, name)) for name in each] for each in recipe.crosses
    )
    return [terms, *map(cross, crosses)]


def in_namespace(terms: Terms, namespace: str) -> Array:
    return has_prefix(terms.names, f"{namespace}^")


def _only(terms: Terms, wanted: Array) -> Terms:
    values = terms.values[wanted] if len(terms.values) else NO_FLOATS
    return Terms(terms.names.filter(wanted), starts_of(wanted)[terms.starts], values)


def _pairs(left: Terms, right: Terms) -> Terms:
    widths = np.diff(right.starts)
    counts = np.diff(left.starts) * widths
    check_row_sizes(counts, "(cross)")
    starts, rows = starts_of(counts), np.repeat(np.arange(len(counts)), counts)
    within = np.divmod(np.arange(starts[-1]) - starts[rows], widths[rows])
    names, values = [], NO_FLOATS
    for side, nth in zip((left, right), within, strict=True):
        places = side.starts[rows] + nth
        names.append(side.names.take(places if side.picks is None else side.picks[places]))
        if len(side.values):
            values = side.values[places] * (values if len(values) else 1)
    joined = pc.binary_join_element_wise(*names, pa.scalar("&", TEXT))
    return Terms(joined, starts, values, single=left.single and right.single)
