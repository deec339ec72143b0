"""ROC, lift and calibration curves, from steps that are few however many rows there are.

*Steps* are a matrix with a column for each run of predictions, in rising order. Its rows hold the
run's lowest prediction, its positives, its negatives, and the positives that were predicted.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hivemix_core import metrics
from hivemix_core.jit import Array

MOST_LABELS_APART = 6  # more labels than this share one curve
BINS = 10
_RESOLUTION = 1000


def steps_of(scores: Array, positives: Array, negatives: Array) -> Array:
    """From a `metrics.tally`. No step spans two bands, so those of several rankers interleave."""
    steps = np.array([scores, positives, negatives, scores * (positives + negatives)])
    return _coarse(steps, np.diff(metrics.bands_of(scores)) > 0)


def merged(parts: Sequence[Array]) -> Array:
    scores, *sums = np.hstack(parts)
    distinct, places = np.unique(scores, return_inverse=True)
    return _coarse(np.array([distinct, *(np.bincount(places, each) for each in sums)]))


def curves_of(steps: Array, by_width: bool = False) -> dict[str, Any]:
    """Calibration's bins hold equal weights, or else are of equal width."""
    scores, positives, negatives, predicted = steps[:, steps[1] + steps[2] > 0]
    masses = positives + negatives
    places = scores if by_width else middles_of(masses)
    curves = {"calibration": binned_means(places, masses, predicted=predicted, observed=positives)}
    if not (positives.any() and negatives.any()):
        return curves
    ranked = {
        "threshold": scores[::-1],
        "false_positive_rate": _shares_so_far(negatives[::-1]),
        "true_positive_rate": _shares_so_far(positives[::-1]),
        "selected": _shares_so_far(masses[::-1]),
    }
    ranked["lift"] = ranked["true_positive_rate"] / ranked["selected"]
    return curves | {"ranking": {name: each.tolist() for name, each in ranked.items()}}


def middles_of(masses: Array) -> Array:
    """Where each lies, from 0 to 1, when they are laid end to end."""
    return _shares_so_far(masses) - masses / masses.sum() / 2


def binned_means(places: Array, masses: Array, **sums: Array) -> dict[str, list[float]]:
    """`places` are from 0 to 1. Empty bins are left out."""
    bins = np.minimum(places * BINS, BINS - 1).astype(int)
    weights = np.bincount(bins, masses)
    used = weights > 0
    means = {name: np.bincount(bins, each)[used] / weights[used] for name, each in sums.items()}
    return {name: each.tolist() for name, each in (means | {"weight": weights[used]}).items()}


def _coarse(steps: Array, fences: Array | bool = False) -> Array:
    """Join steps that make up under a 500th of the positives and of the negatives."""
    if steps.shape[1] <= _RESOLUTION:
        return steps
    lengths = sum(side / (side.sum() or 1) for side in steps[1:3])
    marks = (np.cumsum(lengths) * (_RESOLUTION / 2)).astype(np.int32)
    crossing = np.diff(marks, prepend=0) > 0  # such a step may be long, so it stays by itself
    firsts = np.flatnonzero(np.r_[True, crossing[:-1] | crossing[1:] | fences])
    return np.vstack([steps[0, firsts], np.add.reduceat(steps[1:], firsts, axis=1)])


def _shares_so_far(amounts: Array) -> Array:
    sums = np.cumsum(amounts)
    return sums / sums[-1]
