"""The losses of one row. A row is `positives` events that happened and `negatives` that did not."""

import math

import numpy as np

from hivemix_core.intrinsics import power_of_two
from hivemix_core.jit import Array, helper

# Series good to 14 digits. Unlike calls to the C library, they run four rows at once.
_EXP = np.array([1 / math.factorial(n) for n in range(12)])
_ATANH = np.array([1 / (2 * n + 1) for n in range(14)])
_LOG_2 = math.log(2)

LOGISTIC, HINGE = range(2)

Outlook = tuple[float, float, float, float, float]
"""At one margin: how hard a negative and a positive pull, the loss of a positive and of a negative,
and the curvature. For the logistic loss, each side pulls with the chance of the other.
"""


@helper
def _series(coefficients: Array, x: float) -> float:
    even = odd = 0.0  # two chains of multiplications, each half as long
    for i in range(len(coefficients) - 2, -1, -2):
        even, odd = even * (x * x) + coefficients[i], odd * (x * x) + coefficients[i + 1]
    return even + odd * x


@helper
def decay(size: float) -> float:
    """exp(-size), for a size from 0 up."""
    size = size if size < 700 else 700.0
    halvings = np.int32(size * (1 / _LOG_2) + 0.5)
    return _series(_EXP, halvings * _LOG_2 - size) * power_of_two(-halvings)


@helper
def logistic(margin: float) -> Outlook:
    """Each side is worked out by itself, since one minus the other would lose the small one."""
    small = decay(abs(margin))
    ratio = small / (2.0 + small)
    least_loss = 2.0 * ratio * _series(_ATANH, ratio * ratio)  # log(1 + small)
    likely = 1.0 / (1.0 + small)
    unlikely = small * likely
    if margin >= 0:
        return likely, unlikely, least_loss, least_loss + margin, likely * unlikely
    return unlikely, likely, least_loss - margin, least_loss, likely * unlikely


@helper
def hinge(margin: float) -> Outlook:
    """Squared. The curvature is the one inside the margin: it only ever scales the steps."""
    short, over = max(1.0 - margin, 0.0), max(1.0 + margin, 0.0)
    return 2.0 * over, 2.0 * short, short * short, over * over, 2.0


@helper
def loss(seen: Outlook, positives: float, negatives: float) -> float:
    return positives * seen[2] + negatives * seen[3]


@helper
def slope(seen: Outlook, positives: float, negatives: float) -> float:
    return negatives * seen[0] - positives * seen[1]


@helper
def curvature(seen: Outlook, positives: float, negatives: float) -> float:
    return (positives + negatives) * seen[4]
