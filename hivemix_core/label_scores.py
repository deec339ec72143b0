"""Predictions and losses from margins that have a column for each label."""

import numpy as np

from hivemix_core import metrics
from hivemix_core.features.labels import LabelSets
from hivemix_core.jit import Array

_CELLS_AT_ONCE = 1 << 18
_LEAST_ROWS = 2048  # or Python's share of the work on each column would outgrow Arrow's


def rows_at_once(columns: int) -> int:
    return max(_CELLS_AT_ONCE // columns, _LEAST_ROWS)


def log_odds(margins: Array, task: str) -> Array:
    """Of each label against its absence. For classes, the margins are those of a softmax."""
    if task != "multiclass":
        return margins
    below_top = margins - margins.max(axis=1, keepdims=True)
    odds, rows, top = np.exp(below_top), np.arange(len(margins)), margins.argmax(axis=1)
    others = odds.sum(axis=1, keepdims=True) - odds
    odds[rows, top] = 0  # added up without the top class, a small rest is not rounded away
    others[rows, top] = odds.sum(axis=1).clip(1e-300)
    return below_top - np.log(others)


def columns_of(margins: Array, task: str, names: list[str]) -> dict[str, Array]:
    chances = np.ascontiguousarray(metrics.probabilities(log_odds(margins, task)).T)
    return dict(zip(names, chances, strict=True))


def summed_loss(margins: Array, sets: LabelSets, weights: Array, task: str) -> float:
    """Over the rows: the mean of the labels' log losses, or minus the log of the class's chance."""
    odds, rows = log_odds(margins, task), sets.rows()
    own = odds[rows, sets.ids]
    if task == "multiclass":
        return float(np.sum(weights * np.logaddexp(0, -own)))
    as_negatives = np.sum(weights * np.logaddexp(0, odds).sum(axis=1))
    return float(as_negatives - np.sum(weights[rows] * own)) / odds.shape[1]


def constant_loss(positives: Array, mass: float, rates: Array, task: str) -> float:
    """The mean loss of always predicting the `rates`, where the labels weigh `positives`."""
    if task == "multiclass":
        return float(-np.sum(positives * np.log(rates.clip(1e-15))) / mass)
    pairs = zip(positives, rates, strict=True)
    return float(np.mean([metrics.constant_log_loss(n, mass - n, rate) for n, rate in pairs]))
