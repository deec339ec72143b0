"""Logistic regression: `log(1 + exp(-y * margin))`, where y is 1 or -1."""

from hivemix_core.jit import Array
from hivemix_core.learners import losses
from hivemix_core.linear.base import Loss, Tangent
from hivemix_core.linear.pointwise import Pointwise


class _Logistic(Pointwise):
    def tangent(self, log_odds: Array) -> Tangent:
        return Loss.tangent(self, log_odds)  # exactly, and with nothing to solve


def _in_double(margin: float, positives: float, negatives: float) -> losses.OfRow:
    return losses.logistic_row(margin, positives, negatives)


def _in_single(margin: float, positives: float, negatives: float) -> losses.OfRow:
    return losses.of_row(losses.logistic_to(margin, losses.SINGLE), positives, negatives)


loss = _Logistic(_in_double, _in_single)
