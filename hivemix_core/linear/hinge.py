"""The squared hinge of an SVM: `max(1 - y * margin, 0)^2`, where y is 1 or -1."""

from hivemix_core.linear.pointwise import Pointwise


@Pointwise
def loss(margin: float, positives: float, negatives: float) -> tuple[float, float, float]:
    """The curvature is the one inside the margin: it only ever scales the steps."""
    short, over = max(1.0 - margin, 0.0), max(1.0 + margin, 0.0)
    slope = 2.0 * (negatives * over - positives * short)
    return positives * short * short + negatives * over * over, slope, 2.0 * (positives + negatives)
