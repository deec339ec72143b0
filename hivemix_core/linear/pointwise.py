"""A loss that is a sum over the rows, made from a function of one row."""

from collections.abc import Callable

import numpy as np

from hivemix_core.features.block import Block
from hivemix_core.jit import NO_FLOATS, Array, Floats, Ids, Offsets, OutDoubles, OutReals, helper
from hivemix_core.learners import passes
from hivemix_core.learners.losses import RowLoss, kernel_of
from hivemix_core.learners.passes import FIRST_MOMENT, GRADIENT, Masses
from hivemix_core.linear.base import LabelRows, Loss, Tangent

_MOST_STEPS, _CLOSE_ENOUGH = 100, 1e-9


class Pointwise(Loss):
    """`of_row(margin, positives, negatives)` gives the loss, its slope and its curvature.

    It is compiled into the passes, so it is written as a kernel is. The curvature only scales the
    steps: it need not be exact, but must be above 0. `in_single` may be a quicker one for float32.
    """

    def __init__(self, of_row: RowLoss, in_single: RowLoss | None = None) -> None:
        compiled = helper(of_row)
        self._add_sums = passes.summing(compiled)
        self._derive_labels = _deriving(compiled, helper(in_single) if in_single else compiled)

    def add_sums(
        self, block: Block, table: Array, what: int, fitted: Masses, judged: Masses, seed: list[int]
    ) -> Array:
        return self._add_sums(block, table, what, fitted, judged)

    def derive_labels(
        self, margins: Array, rows: LabelRows, what: int, labels: int, seed: list[int], out: Array
    ) -> None:
        scratch = np.empty_like(margins[:1])
        self._derive_labels(margins, *rows.sets, *rows[1:], what == GRADIENT, labels, scratch, *out)

    def tangent(self, log_odds: Array) -> Tangent:
        """By Newton's method."""
        shares, margins = 1 / (1 + np.exp([-log_odds, log_odds])), np.zeros_like(log_odds)
        for _ in range(_MOST_STEPS):
            slopes = self._of_events(margins, GRADIENT)
            curvature = np.sum(shares * self._of_events(margins, FIRST_MOMENT), axis=0)
            step = np.sum(shares * slopes, axis=0) / curvature
            if np.abs(step).max() < _CLOSE_ENOUGH:
                break
            margins -= step
        relative = curvature / shares.prod(axis=0)
        return Tangent(margins, (slopes[1] - slopes[0]) / relative, relative)

    def _of_events(self, margins: Array, what: int) -> Array:
        """The slopes or curvatures of one positive, and of one negative."""
        featureless = Block(np.zeros(2, np.int64), np.empty(0, np.uint32), NO_FLOATS)
        tables = np.zeros((2, 1, 2 * len(margins)))
        tables[:, 0, : len(margins)] = margins
        for table, event in zip(tables, np.eye(2, dtype=np.float32)[..., None], strict=True):
            self._add_sums(featureless, table, what, Masses(*event), Masses(*event))
        return tables[:, 0, len(margins) :]


@helper
def _derive_row(of_row: RowLoss, margins: Array, marks: Array, weight: float, slopes: bool) -> None:
    """Each margin becomes the slope or the curvature, and its mark becomes the loss."""
    for k in range(len(margins)):
        loss, slope, curvature = of_row(margins[k], marks[k], np.float32(1) - marks[k])
        margins[k], marks[k] = weight * (slope if slopes else curvature), loss


def _deriving(in_double: RowLoss, in_single: RowLoss) -> Callable[..., None]:
    @kernel_of(in_double)
    def derive_labels(
        margins: OutReals,
        starts: Offsets,
        ids: Ids,
        weights: Floats,
        judged_weights: Floats,
        slopes: bool,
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
            if margins.itemsize == 4:
                _derive_row(in_single, some, marks, weight, slopes)
            else:
                _derive_row(in_double, some, marks, weight, slopes)
            for k in range(len(fitted)):
                fitted[k] += weight * np.float64(marks[k])
                judged[k] += judged_weight * np.float64(marks[k])

    return derive_labels
