"""Least squares: `(margin - y)^2 / 2`, where y is the row's rate, or its scaled label."""

from hivemix_core.learners import losses
from hivemix_core.linear.pointwise import Pointwise


@Pointwise
def loss(margin: float, positives: float, negatives: float) -> losses.OfRow:
    return losses.squared_row(margin, positives, negatives)
