"""The ranking loss: the logistic loss of a positive's margin less a negative's, over seeded pairs.

It is a smooth bound on the share of pairs that are out of order, which is one minus the AUC.
"""

from typing import NamedTuple

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.jit import Array, Doubles, Offsets, OutDoubles, kernel
from hivemix_core.learners import losses, passes
from hivemix_core.learners.passes import GRADIENT, Masses
from hivemix_core.linear.base import LabelRows, Loss

_LEAST_ROUNDS = 4
_ENOUGH_PAIRS = 50_000  # a shard that has no more than these uses them all
_ENOUGH_FOR_ALL_LABELS = 1_000_000


class _Side(NamedTuple):
    rows: Array  # a heavy row is listed several times, so that no pair weighs much more than others
    masses: Array


class Pairs:
    """In each round, every row of the larger class meets the next row of the shuffled smaller one.

    Together the pairs weigh so much that they bend the loss as the rows do the logistic one. An
    `l2` then means about the same for both.
    """

    def __init__(self, masses: Masses, seed: list[int], labels: int = 1) -> None:
        positives, negatives = map(_side, masses)
        self._sign = 1.0 if len(positives.rows) > len(negatives.rows) else -1.0
        self._many, few = (positives, negatives)[:: int(self._sign)]
        random, count = np.random.default_rng(seed), len(few.rows)
        enough = min(_ENOUGH_PAIRS, _ENOUGH_FOR_ALL_LABELS // labels)
        rounds = min(max(enough // max(len(self._many.rows), 1), _LEAST_ROUNDS), count)
        order, self._firsts = random.permutation(count), random.choice(count, rounds, replace=False)
        total = positives.masses.sum() + negatives.masses.sum()
        share = 2 * count / rounds / total if count else 0.0
        self._few = _Side(few.rows[order], few.masses[order] * share)

    def derive(self, margins: Array, what: int) -> tuple[Array, float]:
        """Each row's slope or curvature, and the loss."""
        many, few = self._many, self._few
        of_many, of_few = np.zeros(len(many.rows)), np.zeros(len(few.rows))
        sides = margins[many.rows], many.masses, of_many, margins[few.rows], few.masses, of_few
        total = _meet(*sides, self._firsts, self._sign, what == GRADIENT)
        amounts = np.bincount(many.rows, of_many, len(margins)).astype(np.float64, copy=False)
        np.add.at(amounts, few.rows, of_few)
        return amounts, total


class _Ranking(Loss):
    pairs_rows = True

    def add_sums(
        self, block: Block, table: Array, what: int, fitted: Masses, judged: Masses, seed: list[int]
    ) -> Array:
        margins = passes.margins(block, table).reshape(-1, table.shape[1] // 2)
        totals = _derive(margins, what, fitted, judged, seed)
        passes.scatter(block, table, margins.ravel(), what == passes.SECOND_MOMENT)
        return totals

    def derive_labels(
        self, margins: Array, rows: LabelRows, what: int, labels: int, seed: list[int], out: Array
    ) -> None:
        for label, marks in enumerate(rows.sets.marks(labels)):
            sides = [Masses(each * marks, each * ~marks) for each in (rows.fitted, rows.judged)]
            columns = slice(label, out.shape[1], labels)
            of_label = margins[:, columns].astype(np.float64)
            to_judge = sides[rows.judged is not rows.fitted]
            out[:, columns] += _derive(of_label, what, sides[0], to_judge, seed, labels)
            margins[:, columns] = of_label


loss = _Ranking()


def _derive(
    margins: Array, what: int, fitted: Masses, judged: Masses, seed: list[int], labels: int = 1
) -> Array:
    """Turn each model's column of margins into slopes or curvatures. Returns their two losses."""
    totals = np.zeros((2, width := margins.shape[1]))
    to_fit = Pairs(fitted, seed, labels)
    to_judge = None if judged is fitted else Pairs(judged, seed, labels)
    for k in range(width):
        if to_judge:
            totals[1, k] = to_judge.derive(margins[:, k], what)[1]
        margins[:, k], totals[0, k] = to_fit.derive(margins[:, k], what)
    return totals if to_judge else totals[[0, 0]]


def _side(masses: Array) -> _Side:
    rows = np.flatnonzero(masses)
    present = masses[rows].astype(np.float64)
    if not len(rows) or present.max() <= 2 * present.mean():
        return _Side(rows, present)
    copies = np.ceil(present / present.mean()).astype(np.int64)
    return _Side(rows.repeat(copies), (present / copies).repeat(copies))


@kernel
def _meet(
    many: Doubles,
    many_masses: Doubles,
    of_many: OutDoubles,
    few: Doubles,
    few_masses: Doubles,
    of_few: OutDoubles,
    firsts: Offsets,
    sign: float,
    slopes: bool,
) -> float:
    """`sign` is 1 if the `many` are the positives."""
    total = 0.0
    for first in firsts:
        done = 0
        while done < len(many):
            count = min(len(many) - done, len(few) - first)
            for step in range(count):
                i, j = np.uint64(done + step), np.uint64(first + step)
                seen = losses.logistic(sign * (many[i] - few[j]))
                mass = many_masses[i] * few_masses[j]
                total += losses.loss(seen, mass, 0.0)
                slope, curvature = losses.slope(seen, mass, 0.0), losses.curvature(seen, mass, 0.0)
                of_many[i] += sign * slope if slopes else curvature
                of_few[j] += -sign * slope if slopes else curvature
            done, first = done + count, 0
    return total
