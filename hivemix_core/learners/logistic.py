"""The logistic loss. A row is `positives` events that happened and `negatives` that did not."""

import math

from hivemix_core.jit import helper


@helper
def probability_and_softplus(margin: float) -> tuple[float, float]:
    """The sigmoid of the margin, and log(1 + exp(margin)), neither of which can overflow."""
    small = math.exp(-abs(margin))
    probability = (1.0 if margin >= 0 else small) / (1.0 + small)
    return probability, max(margin, 0.0) + math.log(1.0 + small)


@helper
def loss(margin: float, softplus: float, positives: float, negatives: float) -> float:
    return positives * (softplus - margin) + negatives * softplus


@helper
def slope(probability: float, positives: float, negatives: float) -> float:
    return (positives + negatives) * probability - positives


@helper
def curvature(probability: float, positives: float, negatives: float) -> float:
    return (positives + negatives) * probability * (1.0 - probability)
