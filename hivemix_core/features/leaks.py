"""Columns that give the label away, judging by a sample."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hivemix_core.errors import quoted
from hivemix_core.features.keys import KeyIndex, term_keys
from hivemix_core.features.terms import Terms
from hivemix_core.jit import Array

_LEAST_ROWS, _LEAST_OF_A_SIDE = 50, 10
_TOO_MUCH_OF_A_LABEL, _TOO_MUCH_OF_A_RANK = 0.9, 0.99  # shares of the variance
_ADVICE = "If it is known only after the outcome, leave it out"


class Goals(NamedTuple):
    values: Array  # a row for each label or class, less its mean
    together: bool  # whether they are classes, of which a leak must tell all
    too_much: float

    def is_given_away(self, explained: Array) -> Array:
        """From the sums of squares that are explained, with a first axis for the labels."""
        totals = np.sum(self.values**2, axis=1)
        if self.together:
            return explained.sum(axis=0) > self.too_much * totals.sum()
        return (self.too_much * totals < explained.T).any(axis=-1)


def goals_of(outcomes: Array, together: bool) -> Goals | None:
    """`outcomes` has a row of rates or numbers for each label. Numbers count by their rank."""
    is_binary, ranked = np.isin(outcomes, (0, 1)).all(), []
    for row in outcomes:
        _, places, counts = np.unique(row, return_inverse=True, return_counts=True)
        if len(row) - counts.max(initial=0) >= _LEAST_OF_A_SIDE and len(row) >= _LEAST_ROWS:
            ranked.append((np.cumsum(counts) - counts / 2)[places] - len(row) / 2)
    too_much = _TOO_MUCH_OF_A_LABEL if is_binary else _TOO_MUCH_OF_A_RANK
    return Goals(np.array(ranked), together, too_much) if ranked else None


def leaks(pieces: dict[str, list[Terms]], goals: Goals) -> Iterator[str]:
    for name, some in pieces.items():
        for terms in some:
            ids, firsts = KeyIndex().add(term_keys(terms))
            rows = np.repeat(np.arange(len(terms.starts) - 1), np.diff(terms.starts))
            if name and np.diff(terms.starts).max() == 1:
                if goals.is_given_away(_explained_by_values(ids, rows, goals.values)):
                    yield f"column {name!r} all but gives the label away. {_ADVICE} with --ignore."
                    break
            elif (found := goals.is_given_away(_explained_by_each(ids, rows, goals.values))).any():
                place = firsts[found.argmax()]
                feature = terms.names[int(place if terms.picks is None else terms.picks[place])]
                yield f"the feature {quoted(feature)} all but gives the label away. {_ADVICE}."
                break


def _explained_by_values(ids: Array, rows: Array, goals: Array) -> Array:
    """By predicting each row from the others with its value. Values that occur once count as one,
    or an order number that only buyers have would go unnoticed.
    """
    groups = np.zeros(goals.shape[1], np.int64)
    groups[rows] = np.where(np.bincount(ids)[ids] > 1, ids + 2, 1)
    others = (np.bincount(groups)[groups] - 1).clip(1)
    errors = np.array(
        [goal - (np.bincount(groups, goal)[groups] - goal) / others for goal in goals]
    )
    return np.sum(goals**2 - errors**2, axis=1)


def _explained_by_each(ids: Array, rows: Array, goals: Array) -> Array:
    """For each feature, by whether a row has it."""
    order = np.argsort(ids, kind="stable")
    ids, rows = ids[order], rows[order]
    first = np.diff(ids.astype(np.int64) * goals.shape[1] + rows, prepend=-1) > 0
    ids, rows = ids[first], rows[first]
    counts = np.bincount(ids, minlength=1)
    sums = np.array([np.bincount(ids, goal[rows], len(counts)) for goal in goals])
    return sums**2 / (counts * (1 - counts / goals.shape[1])).clip(1)
