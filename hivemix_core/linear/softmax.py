"""The logistic learner's loss for classes: minus the log of the true one's share of the odds."""

import math

import numpy as np
from numba import uint64

from hivemix_core.jit import Array, Floats, Ids, Offsets, OutDoubles, OutReals, kernel
from hivemix_core.learners import losses
from hivemix_core.learners.passes import GRADIENT
from hivemix_core.linear.base import LabelRows, Loss


class _Softmax(Loss):
    def derive_labels(
        self, margins: Array, rows: LabelRows, what: int, labels: int, seed: list[int], out: Array
    ) -> None:
        _derive_classes(margins, *rows.sets, *rows[1:], what == GRADIENT, np.empty(labels), *out)


loss = _Softmax()


@kernel
def _derive_classes(
    margins: OutReals,
    starts: Offsets,
    ids: Ids,
    weights: Floats,
    judged_weights: Floats,
    slopes: bool,
    odds: OutDoubles,
    fitted: OutDoubles,
    judged: OutDoubles,
) -> None:
    """A row's loss is counted under its own class."""
    for row in range(len(margins)):
        own, weight = ids[starts[row]], np.float64(weights[row])
        for first in range(0, len(fitted), len(odds)):
            some = margins[row, first : first + len(odds)]
            top, total = np.float64(some[0]), 0.0
            for margin in some:
                top = max(top, np.float64(margin))
            for k in range(uint64(len(odds))):
                odds[k] = losses.decay(top - some[k], losses.DOUBLE)
                total += odds[k]
            loss = math.log(total) + (top - some[own])
            fitted[first + own] += weight * loss
            judged[first + own] += judged_weights[row] * loss
            for k in range(uint64(len(odds))):
                chance = odds[k] / total
                some[k] = weight * (chance - (k == own) if slopes else chance * (1 - chance))
