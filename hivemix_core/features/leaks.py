"""Columns that give the label away, judging by a sample."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hivemix_core.errors import quoted
from hivemix_core.features.keys import KeyIndex, term_keys
from hivemix_core.features.terms import Terms
from hivemix_core.jit import Array, Doubles, Ids, Offsets, OutDoubles, OutOffsets, helper, kernel

_LEAST_ROWS, _LEAST_OF_A_SIDE = 50, 10
_TOO_MUCH_OF_A_LABEL, _TOO_MUCH_OF_A_RANK = 0.9, 0.99  # shares of the variance
_ADVICE = "If it is known only after the outcome, leave it out"


class Goals(NamedTuple):
    values: Array  # a row for each label or class, less its mean
    together: bool  # whether they are classes, of which a leak must tell all
    enough: Array  # for each of those, the sum of squares that is too much to explain

    def is_given_away(self, explained: Array) -> Array | np.bool:
        """From the sums of squares that are explained, with a first axis for the labels."""
        if self.together:
            return explained.sum(axis=0) > self.enough.sum()
        return (self.enough < explained.T).any(axis=-1)


def goals_of(outcomes: Array, together: bool) -> Goals | None:
    """`outcomes` has a row of rates or numbers for each label. Numbers count by their rank."""
    is_binary, ranked = np.isin(outcomes, (0, 1)).all(), []
    for row in outcomes:
        _, places, counts = np.unique(row, return_inverse=True, return_counts=True)
        if len(row) - counts.max(initial=0) >= _LEAST_OF_A_SIDE and len(row) >= _LEAST_ROWS:
            ranked.append((np.cumsum(counts) - counts / 2)[places] - len(row) / 2)
    too_much = _TOO_MUCH_OF_A_LABEL if is_binary else _TOO_MUCH_OF_A_RANK
    values = np.array(ranked)
    return Goals(values, together, too_much * np.sum(values**2, axis=1)) if ranked else None


def leaks(pieces: dict[str, list[Terms]], goals: Goals) -> Iterator[str]:
    for name, some in pieces.items():
        for terms in some:
            ids, firsts = KeyIndex().add(term_keys(terms))
            if name and len(ids) and (terms.single or np.diff(terms.starts).max() == 1):
                explained = np.empty(len(goals.values))
                sums = np.empty(2 * len(firsts) + 4)
                _explain_by_values(terms.starts, ids, goals.values.ravel(), sums, explained)
                if goals.is_given_away(explained):
                    yield f"column {name!r} all but gives the label away. {_ADVICE} with --ignore."
                    break
            elif (found := goals.is_given_away(_explained_by_each(terms, ids, goals.values))).any():
                place = firsts[found.argmax()]
                feature = terms.names[int(place if terms.picks is None else terms.picks[place])]
                yield f"the feature {quoted(feature)} all but gives the label away. {_ADVICE}."
                break


@helper
def _group(starts: Array, ids: Array, row: int, counts: Array) -> int:
    """0 for a row with no value, and 1 for one whose value no other has."""
    if starts[row] == starts[row + 1]:
        return 0
    return ids[starts[row]] + 2 if counts[ids[starts[row]] + 2] > 1 else 1


@kernel
def _explain_by_values(
    starts: Offsets, ids: Ids, goals: Doubles, scratch: OutDoubles, explained: OutDoubles
) -> None:
    """By predicting each row from the others with its value. Values that occur once count as one,
    or an order number that only buyers have would go unnoticed.
    """
    rows, counts, sums = len(starts) - 1, scratch[: len(scratch) // 2], scratch[len(scratch) // 2 :]
    counts[:] = 0
    for feature in ids:
        counts[feature + 2] += 1
    for row in range(rows):
        group = _group(starts, ids, row, counts)
        counts[group] += group < 2
    for label in range(len(explained)):
        goal, sums[:], explained[label] = goals[label * rows :], 0, 0
        for row in range(rows):
            sums[_group(starts, ids, row, counts)] += goal[row]
        for row in range(rows):
            group = _group(starts, ids, row, counts)
            error = goal[row] - (sums[group] - goal[row]) / max(counts[group] - 1, 1)
            explained[label] += goal[row] ** 2 - error**2


def _explained_by_each(terms: Terms, ids: Array, goals: Array) -> Array:
    """For each feature, by whether a row has it."""
    features, rows = int(ids.max(initial=0)) + 1, goals.shape[1]
    sums = np.zeros((len(goals) + 1, features))
    for goal, by_feature in zip([np.ones(rows), *goals], sums, strict=True):
        _sum_by_feature(terms.starts, ids, goal, np.full(features, -1), by_feature)
    return sums[1:] ** 2 / (sums[0] * (1 - sums[0] / rows)).clip(1)


@kernel
def _sum_by_feature(
    starts: Offsets, ids: Ids, goal: Doubles, last_rows: OutOffsets, sums: OutDoubles
) -> None:
    """A row counts once for a feature, however often it has it."""
    for row in range(len(goal)):
        for feature in ids[starts[row] : starts[row + 1]]:
            sums[feature] += goal[row] * (last_rows[feature] != row)
            last_rows[feature] = row
