"""Log loss and exact weighted AUC, in pieces that add up across shards."""

import math

import numpy as np

from hivemix_core.jit import Array

_BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))
_ABOVE_ZERO = np.finfo(np.float32).tiny


def probabilities(margins: Array) -> Array:
    """Predictions as they are written and ranked: float32, and never quite 0 or 1."""
    with np.errstate(over="ignore"):
        exact = 1 / (1 + np.exp(-margins))
    return exact.astype(np.float32).clip(_ABOVE_ZERO, _BELOW_ONE)


def summed_log_loss(margins: Array, positives: Array, negatives: Array) -> float:
    softplus = np.logaddexp(0, margins)
    return float(np.sum(positives * (softplus - margins) + negatives * softplus))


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
