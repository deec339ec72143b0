"""Choosing `l2`: fit candidates side by side on most of the data, and judge them on the rest."""

import math
from dataclasses import dataclass, field

import numpy as np

from hivemix_core.jit import Array
from hivemix_core.learners.holdout import FOLDS

_RATIO = 5.0
_FIRST_CANDIDATES = (0.8, 4.0, 20.0, 100.0)  # for values near 1 and weights near 1
_MOST_SHIFTS = 4
_WORTH_A_SHIFT = 1e-4  # an edge's gain over its neighbour, as a share of a constant's loss
_DOUBT_OF_A_GAP, _COARSEST = 0.3, 1e-2
_USUAL_ROW = 30  # terms
_ENOUGH_HELD_OUT = 5000  # events of the rarer class
_MOST_WEIGHTS, _MOST_TERMS = 3_000_000, 40_000_000  # over all folds and candidates


@dataclass
class Search:
    """The models run fold by fold: all of fold 0's candidates, then fold 1's, and so on."""

    candidates: list[float]
    folds: int
    held_events: float
    held_mass: float = 0.0
    constant_logloss: float = 0.0
    losses: list[float] = field(default_factory=list)  # held out, at each row's best weights
    shifts: int = 0
    squared: bool = False  # the loss, which must then be divided by the noise to be a likelihood

    def scores(self) -> Array:
        """Each candidate's mean loss on the events that it has not seen."""
        by_label = np.reshape(self.losses, (self.folds, len(self.candidates), -1))
        return by_label.mean(axis=2).sum(axis=0) / self.held_mass

    def best(self) -> int:
        return int(self.scores().argmin())

    def tolerances(self, finest: float) -> Array:
        """The share of its objective that each model may lack, and the choice still be right.

        Only the best and its neighbours matter, and the less so the further apart they score.
        """
        scores, best = self.scores(), self.best()
        near = np.abs(np.arange(len(scores)) - best) == 1
        gaps = (scores - scores[best]) / (self.constant_logloss or 1)
        shares = np.where(near, (_DOUBT_OF_A_GAP * gaps).clip(finest, _COARSEST), 1)
        shares[best] = max(shares.min() / 4, finest) if near.any() else finest
        return np.tile(shares, self.folds)

    def shift(self) -> list[list[float]] | None:
        """If an edge wins, move the range past it. Returns the new models as blends of the old."""
        scores, best, count = self.scores(), self.best(), len(self.candidates)
        if count == 1 or 0 < best < count - 1 or self.shifts == _MOST_SHIFTS:
            return None
        direction = 1 if best else -1
        if scores[best - direction] - scores[best] < _WORTH_A_SHIFT * self.constant_logloss:
            return None
        offset = direction * (count - 2)
        self.candidates = [l2 * _RATIO**offset for l2 in self.candidates]
        self.shifts += 1
        nearest = (np.arange(count) + offset).clip(0, count - 1)
        return np.kron(np.eye(self.folds), np.eye(count)[nearest]).tolist()

    def choice(self) -> float:
        """The strongest penalty that the held-out rows cannot tell from the best.

        That is where a parabola through the best score and its neighbours has risen by a total
        loss of one. Too weak a penalty costs more than too strong a one, and converges slower.
        """
        scores, best = self.scores(), self.best()
        if len(scores) == 1:
            return self.candidates[0]
        offset = 0.0
        if 0 < best < len(scores) - 1:
            below, at, above = scores[best - 1 : best + 2]
            bend = (below - 2 * at + above) / 2
            doubt = math.sqrt((2 * at if self.squared else 1) / (bend * self.held_events))
            offset = min((below - above) / (4 * bend) + doubt, 1)
        return rounded(self.candidates[best] * _RATIO**offset)

    def blends_at(self, l2: float) -> Array:
        """For each fold, the blend of the two candidates around `l2` that comes nearest to it."""
        count = len(self.candidates)
        place = np.interp(math.log(l2), np.log(self.candidates), range(count)) if count > 1 else 0
        return np.kron(np.eye(self.folds), (1 - np.abs(np.arange(count) - place)).clip(0))


def unit(typical_value: float, typical_weight: float) -> float:
    """The `l2` that does for this data what 1 does for values of 1 and rows that weigh 1."""
    return min(typical_value, 1) ** 2 * typical_weight


def for_long_rows(terms: float) -> float:
    """A margin's variance grows with the terms of its row, and the penalty must offset that."""
    return _RATIO ** math.floor(math.log(max(terms / _USUAL_ROW, 1), _RATIO))


def unsearched(scale: float) -> float:
    return rounded(10 * scale)


def first_candidates(scale: float) -> list[float]:
    return [scale * l2 for l2 in _FIRST_CANDIDATES]


def choose_folds(rarer_events: float, weights_per_fold: int, terms_per_fold: int) -> int:
    wanted = math.ceil(FOLDS * _ENOUGH_HELD_OUT / rarer_events)
    affordable = min(_MOST_WEIGHTS // weights_per_fold, _MOST_TERMS // (terms_per_fold + 1))
    return max(min(FOLDS, wanted, affordable), 1)


def rounded(l2: float) -> float:
    """Two digits are all that the data can tell, and can be typed back in as --l2."""
    return float(f"{l2:.2g}")
