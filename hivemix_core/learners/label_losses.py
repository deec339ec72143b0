"""The losses of rows that have many labels. A row's margins run through each model's labels."""

import math

import numpy as np
from numba import uint64

from hivemix_core.features.labels import LabelSets
from hivemix_core.jit import Array, Floats, Ids, Offsets, OutDoubles, OutReals, helper, kernel
from hivemix_core.learners import losses
from hivemix_core.learners.passes import GRADIENT, Masses


def derive(
    margins: Array,
    sets: LabelSets,
    fitted: Array,
    judged: Array,
    what: int,
    loss: str,
    shape: tuple[int, int],
    seed: list[int],
) -> Array:
    """Turn margins into the loss's slopes or curvatures, for a `shape` of models by labels.

    Returns two rows: each margin's summed loss under the row weights `fitted`, and under `judged`.
    """
    totals, scratch = np.zeros((2, math.prod(shape))), np.zeros(shape[1])
    rows = margins, *sets, fitted, judged, what == GRADIENT
    if loss == "softmax":
        _derive_classes(*rows, scratch, *totals)
    elif loss == "ranking":
        from hivemix_core.learners.ranking import derive as derive_ranking

        for label, marks in enumerate(sets.marks(shape[1])):
            sides = [Masses(weights * marks, weights * ~marks) for weights in (fitted, judged)]
            columns = slice(label, totals.shape[1], shape[1])
            of_label = margins[:, columns].astype(np.float64)
            to_judge = sides[judged is not fitted]
            totals[:, columns] = derive_ranking(of_label, what, sides[0], to_judge, seed)
            margins[:, columns] = of_label
    else:
        _derive_labels(*rows, loss == "hinge", scratch, *totals)
    return totals


@helper
def _derive_row(
    margins: Array,
    marks: Array,
    weight: float,
    judged_weight: float,
    slopes: bool,
    hinge: bool,
    fitted: Array,
    judged: Array,
) -> None:
    for k in range(uint64(len(marks))):
        margin, yes = np.float64(margins[k]), marks[k]
        seen = losses.hinge(margin) if hinge else losses.logistic(margin)
        loss = losses.loss(seen, yes, 1 - yes)
        fitted[k] += weight * loss
        judged[k] += judged_weight * loss
        slope, curvature = losses.slope(seen, yes, 1 - yes), losses.curvature(seen, yes, 1 - yes)
        margins[k] = weight * (slope if slopes else curvature)


@kernel
def _derive_labels(
    margins: OutReals,
    starts: Offsets,
    ids: Ids,
    weights: Floats,
    judged_weights: Floats,
    slopes: bool,
    hinge: bool,
    marks: OutDoubles,
    fitted: OutDoubles,
    judged: OutDoubles,
) -> None:
    for row in range(len(margins)):
        masses = np.float64(weights[row]), np.float64(judged_weights[row])
        for label in ids[starts[row] : starts[row + 1]]:
            marks[label] = 1
        for first in range(0, len(fitted), len(marks)):
            some, totals = margins[row, first:], (fitted[first:], judged[first:])
            if hinge:  # spelled out, so that each loop has one loss and runs in vector registers
                _derive_row(some, marks, *masses, slopes, True, *totals)
            else:
                _derive_row(some, marks, *masses, slopes, False, *totals)
        marks[:] = 0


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
                odds[k] = losses.decay(top - some[k])
                total += odds[k]
            loss = math.log(total) + (top - some[own])
            fitted[first + own] += weight * loss
            judged[first + own] += judged_weights[row] * loss
            for k in range(uint64(len(odds))):
                chance = odds[k] / total
                some[k] = weight * (chance - (k == own) if slopes else chance * (1 - chance))
