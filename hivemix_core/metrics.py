"""Log loss, calibration and exact weighted AUC, in pieces that add up across shards."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hivemix_core.jit import Array

_BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))
_ABOVE_ZERO = np.finfo(np.float32).tiny


def probabilities(margins: Array) -> Array:
    """Predictions as they are written and ranked: float32, and never quite 0 or 1."""
    with np.errstate(over="ignore"):
        exact = 1 / (1 + np.exp(-margins))
    return exact.astype(np.float32).clip(_ABOVE_ZERO, _BELOW_ONE)


def row_sums(margins: Array, positives: Array, negatives: Array) -> Iterator[tuple[str, Array]]:
    """What each row adds to the sums that `rates_and_loss` and `rate_errors` are made from."""
    masses = positives.astype(np.float64) + negatives
    yield from (("positives", positives), ("negatives", negatives))
    softplus = np.logaddexp(0, margins)
    yield "loss", positives * (softplus - margins) + negatives * softplus
    yield "predicted", (predicted := masses * probabilities(margins))
    yield "absolute_error", (errors := np.abs(predicted - positives))
    yield "squared_error", errors**2 / np.where(masses > 0, masses, 1)


def rates_and_loss(sums: Mapping[str, float]) -> dict[str, Any]:
    """A figure that would divide by zero is None."""
    positives, negatives = sums["positives"], sums["negatives"]
    weight = positives + negatives
    entropy = weight * constant_log_loss(positives, negatives) if positives and negatives else 0
    return {
        "weight": weight,
        "positive_rate": _ratio(positives, weight),
        "predicted_rate": _ratio(sums["predicted"], weight),
        "logloss": _ratio(sums["loss"], weight),
        "normalised_entropy": _ratio(sums["loss"], entropy),
        "calibration": _ratio(sums["predicted"], positives),
    }


def rate_errors(sums: Mapping[str, float]) -> dict[str, float]:
    """The KDD Cup 2012's measures of how far each row's own rate is from its prediction."""
    weight = sums["positives"] + sums["negatives"]
    return {
        "nwmae": sums["absolute_error"] / weight,
        "wrmse": math.sqrt(sums["squared_error"] / weight),
    }


def _ratio(above: float, below: float) -> float | None:
    return above / below if below else None


def constant_log_loss(positives: float, negatives: float, rate: float | None = None) -> float:
    """The mean loss of always predicting `rate`; by default, the best rate for these events."""
    total = positives + negatives
    rate = positives / total if rate is None else rate
    chances = ((positives, rate), (negatives, 1 - rate))
    return sum(-mass * math.log(max(chance, 1e-15)) for mass, chance in chances) / total


def bands_of(predictions: Array) -> Array:
    """A coarse rank, from the leading bits. Equal predictions share a band, so ties stay exact."""
    return predictions.view(np.uint32) >> 18


def tally(scores: Array, positives: Array, negatives: Array) -> tuple[Array, Array, Array]:
    """The distinct scores in order, with the positives and the negatives at each."""
    distinct, places = np.unique(scores, return_inverse=True)
    return distinct, np.bincount(places, positives), np.bincount(places, negatives)


def ordered_pairs(positives: Array, negatives: Array) -> float:
    """For groups in rising order: the pairs with the positive on top. A tied one counts half."""
    return float(np.sum(positives * (np.cumsum(negatives) - negatives / 2)))
