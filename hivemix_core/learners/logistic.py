"""The logistic loss. A row is `positives` events that happened and `negatives` that did not."""

import math

import numpy as np

from hivemix_core.intrinsics import power_of_two
from hivemix_core.jit import Array, helper

# Series good to 14 digits. Unlike calls to the C library, they run four rows at once.
_EXP = np.array([1 / math.factorial(n) for n in range(12)])
_ATANH = np.array([1 / (2 * n + 1) for n in range(14)])
_LOG_2 = math.log(2)


@helper
def _series(coefficients: Array, x: float) -> float:
    even = odd = 0.0  # two chains of multiplications, each half as long
    for i in range(len(coefficients) - 2, -1, -2):
        even, odd = even * (x * x) + coefficients[i], odd * (x * x) + coefficients[i + 1]
    return even + odd * x


@helper
def probability_and_softplus(margin: float) -> tuple[float, float]:
    """The sigmoid of the margin, and log(1 + exp(margin)), neither of which can overflow."""
    size = abs(margin) if abs(margin) < 700 else 700.0
    halvings = np.int32(size * (1 / _LOG_2) + 0.5)
    small = _series(_EXP, halvings * _LOG_2 - size) * power_of_two(-halvings)  # exp(-size)
    ratio = small / (2.0 + small)
    logarithm = 2.0 * ratio * _series(_ATANH, ratio * ratio)  # log(1 + small)
    probability = (1.0 if margin >= 0 else small) / (1.0 + small)
    return probability, (margin if margin > 0 else 0.0) + logarithm


@helper
def loss(margin: float, softplus: float, positives: float, negatives: float) -> float:
    return positives * (softplus - margin) + negatives * softplus


@helper
def slope(probability: float, positives: float, negatives: float) -> float:
    return negatives * probability - positives * (1.0 - probability)


@helper
def curvature(probability: float, positives: float, negatives: float) -> float:
    return (positives + negatives) * probability * (1.0 - probability)
