"""Which of a text column's terms are kept, and their idf, from counts over all the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.features.recipe import Column
from hivemix_core.jit import Array

MAX_WORDS = 100_000
_TIE_BITS = 8


class Vocabulary(NamedTuple):
    prefix: str  # of the names of the column's terms
    least_rank: float
    events: float  # in all the data
    typical_idf: float | None  # None unless the weighting is tf-idf

    def scales(self, counts: Array) -> Array:
        """What the values of terms that occur so often are multiplied by."""
        if self.typical_idf is None:
            return np.ones(len(counts))
        return _idf(counts, self.events) / self.typical_idf


def has_prefix(names: pa.Array, prefix: str) -> Array:
    return pc.starts_with(names, prefix).to_numpy(zero_copy_only=False)


def ranks_of(counts: Array, keys: Array) -> Array:
    """A term's count, plus a fraction that breaks ties alike wherever the term is kept."""
    return np.round(counts) + (keys >> np.uint64(64 - _TIE_BITS)) / 2**_TIE_BITS


def rank_tally(ranks: Array) -> Array:
    """The distinct ranks, and how many terms have each."""
    return np.array(np.unique(ranks, return_counts=True))


def choose_vocabulary(
    column: Column, tallies: Sequence[Array], most: int, events: float
) -> Vocabulary:
    """Keep the `most` terms of the highest rank. The typical idf gives a cell a norm near 1."""
    ranks, terms = np.hstack(tallies)
    order = np.argsort(-ranks)
    ranks, terms = ranks[order], terms[order]
    left_out = ranks[np.cumsum(terms) > most]
    least = float(left_out[0] + 2**-_TIE_BITS) if len(left_out) else 0.0
    counts = np.floor(ranks)
    squares = np.sum(terms * counts * _idf(counts, events) ** 2, where=ranks >= least)
    typical = float(np.sqrt(squares / np.sum(terms * counts))) if squares else 1.0
    return Vocabulary(
        column.word_prefix, least, events, typical if column.weighting == "tfidf" else None
    )


def _idf(counts: Array, events: float) -> Array:
    return 1 + np.log((1 + events) / (1 + counts))
