"""The losses of rows that have many labels. A row's margins run through each model's labels."""

import math

import numpy as np
from numba import uint64

from hivemix_core.features.labels import LabelSets
from hivemix_core.jit import (
    Array,
    Floats,
    Ids,
    Offsets,
    OutDoubles,
    OutReals,
    helper,
    kernel,
)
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
    totals = np.zeros((2, math.prod(shape)))
    rows = margins, *sets, fitted, judged, what == GRADIENT
    if loss == "softmax":
        _derive_classes(*rows, np.empty(shape[1]), *totals)
    elif loss == "ranking":
        from hivemix_core.learners.ranking import derive as derive_ranking

        for label, marks in enumerate(sets.marks(shape[1])):
            sides = [Masses(weights * marks, weights * ~marks) for weights in (fitted, judged)]
            columns = slice(label, totals.shape[1], shape[1])
            of_label = margins[:, columns].astype(np.float64)
            to_judge = sides[judged is not fitted]
            totals[:, columns] = derive_ranking(of_label, what, sides[0], to_judge, seed, shape[1])
            margins[:, columns] = of_label
    else:
        _derive_labels(*rows, loss == "hinge", shape[1], np.empty_like(margins[:1]), *totals)
    return totals


@helper
def _note(
    seen: losses.Outlook, k: int, margins: Array, marks: Array, weight: float, slopes: bool
) -> None:
    """The margin becomes the slope or the curvature, and the mark becomes the loss."""
    yes, no = marks[k], np.float32(1) - marks[k]
    slope, curvature = losses.slope(seen, yes, no), losses.curvature(seen, yes, no)
    margins[k], marks[k] = weight * (slope if slopes else curvature), losses.loss(seen, yes, no)


@kernel
def _derive_labels(
    margins: OutReals,
    starts: Offsets,
    ids: Ids,
    weights: Floats,
    judged_weights: Floats,
    slopes: bool,
    hinge: bool,
    labels: int,
    scratch: OutReals,
    fitted: OutDoubles,
    judged: OutDoubles,
) -> None:
    marks = scratch[0]
    for row in range(len(margins)):
        some, weight, judged_weight = margins[row], weights[row], judged_weights[row]
        marks[:] = 0
        for label in ids[starts[row] : starts[row + 1]]:
            marks[label::labels] = 1
        # Spelled out, so that each loop has one loss and runs in vector registers.
        if hinge:
            for k in range(len(some)):
                _note(losses.hinge(some[k]), k, some, marks, weight, slopes)
        elif margins.itemsize == 4:
            for k in range(len(some)):
                _note(losses.logistic_to(some[k], losses.SINGLE), k, some, marks, weight, slopes)
        else:
            for k in range(len(some)):
                _note(losses.logistic(some[k]), k, some, marks, weight, slopes)
        for k in range(len(fitted)):
            fitted[k] += weight * np.float64(marks[k])
            judged[k] += judged_weight * np.float64(marks[k])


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
