"""The losses of one row. A row is `positives` events that happened and `negatives` that did not."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hivemix_core.intrinsics import power_of_two
from hivemix_core.jit import Function, helper, kernel

_LOG_2 = math.log(2)


class Precision(NamedTuple):
    """Series in place of calls to the C library, so that several rows run at once.

    They must be tuples: the compiler then knows their lengths, and leaves no inner loop.
    """

    exp: tuple[float, ...]
    atanh: tuple[float, ...]
    largest: float  # margin whose exponential is still finite


def _precision(real: Any, exp_terms: int, atanh_terms: int, largest: float) -> Precision:
    exp = tuple(real(1 / math.factorial(n)) for n in range(exp_terms))
    return Precision(exp, tuple(real(1 / (2 * n + 1)) for n in range(atanh_terms)), real(largest))


DOUBLE = _precision(np.float64, 12, 14, 700)  # good to 14 digits
SINGLE = _precision(np.float32, 8, 8, 80)

LOGISTIC, SQUARED = range(2)

Outlook = tuple[float, float, float, float, float]
"""At one margin: how hard a negative and a positive pull, the loss of a positive and of a negative,
and the curvature. For the logistic loss, each side pulls with the chance of the other.
"""
OfRow = tuple[float, float, float]  # the loss, its slope and its curvature
RowLoss = Callable[[float, float, float], OfRow]  # from a margin, positives and negatives


def kernel_of(row_loss: RowLoss) -> Callable[[Function], Function]:
    """For a kernel that has the loss compiled into it.

    It counts as part of the loss's module, so it is cached under that name and that source.
    """

    def declare(function: Function) -> Function:
        function.__module__ = row_loss.__module__
        return kernel(function)

    return declare


@helper
def _series(coefficients: tuple[float, ...], x: float) -> float:
    even, odd = coefficients[-2:]  # two chains of multiplications, each half as long
    for i in range(len(coefficients) - 4, -1, -2):
        even, odd = even * (x * x) + coefficients[i], odd * (x * x) + coefficients[i + 1]
    return even + odd * x


@helper
def decay(size: float, precision: Precision) -> float:
    """exp(-size), for a size from 0 up."""
    real = type(precision.largest)
    size = real(size) if size < precision.largest else precision.largest
    halvings = np.int32(size * real(1 / _LOG_2) + real(0.5))
    rest = real(halvings) * real(_LOG_2) - size
    return _series(precision.exp, rest) * power_of_two(-halvings, rest)


@helper
def logistic(margin: float) -> Outlook:
    return logistic_to(margin, DOUBLE)


@helper
def logistic_to(margin: float, precision: Precision) -> Outlook:
    """Each side is worked out by itself, since one minus the other would lose the small one."""
    real = type(precision.largest)
    margin = real(margin)
    small = decay(abs(margin), precision)
    ratio = small / (real(2) + small)
    least_loss = real(2) * ratio * _series(precision.atanh, ratio * ratio)  # log(1 + small)
    likely = real(1) / (real(1) + small)
    unlikely = small * likely
    if margin >= real(0):
        return likely, unlikely, least_loss, least_loss + margin, likely * unlikely
    return unlikely, likely, least_loss - margin, least_loss, likely * unlikely


@helper
def squared(margin: float, positives: float, negatives: float) -> Outlook:
    """Half the squared distance from the row's rate, which need not lie between 0 and 1."""
    weight = np.float64(positives) + negatives
    error = margin - positives / weight if weight else 0.0
    return error, -error, error * error / 2, error * error / 2, 1.0


@helper
def loss(seen: Outlook, positives: float, negatives: float) -> float:
    return positives * seen[2] + negatives * seen[3]


@helper
def slope(seen: Outlook, positives: float, negatives: float) -> float:
    return negatives * seen[0] - positives * seen[1]


@helper
def curvature(seen: Outlook, positives: float, negatives: float) -> float:
    return (positives + negatives) * seen[4]


@helper
def of_row(seen: Outlook, positives: float, negatives: float) -> OfRow:
    pull, bend = slope(seen, positives, negatives), curvature(seen, positives, negatives)
    return loss(seen, positives, negatives), pull, bend


@helper
def logistic_row(margin: float, positives: float, negatives: float) -> OfRow:
    return of_row(logistic(margin), positives, negatives)


@helper
def squared_row(margin: float, positives: float, negatives: float) -> OfRow:
    yes, no = np.float64(positives), np.float64(negatives)  # which may nearly cancel
    return of_row(squared(margin, yes, no), yes, no)
