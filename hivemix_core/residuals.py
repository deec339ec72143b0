"""A regression's residuals, from a sample of the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hivemix_core import curves
from hivemix_core.jit import Array

SAMPLE_ROWS = 200_000
_POINTS, _BARS = 1500, 41
_TAIL = 0.005  # of the weight at each end, which the histogram may leave out


def sample_of(
    shard: int, share: float, margins: Array, labels: Array, weights: Array, log: bool
) -> Array:
    """Rows of predictions, labels and weights. With `log`, the first two are of log(1 + y)."""
    rows = np.flatnonzero(weights)
    count = min(int(np.ceil(share * len(rows))), len(rows))
    rows = np.random.default_rng(shard).choice(rows, count, replace=False)
    predicted, observed = margins[rows], labels[rows]
    if log:
        predicted, observed = predicted.clip(0), np.log1p(observed.clip(0))
    return np.array([predicted, observed, weights[rows]])


def residuals_of(samples: Sequence[Array]) -> dict[str, Any]:
    predicted, observed, weights = np.hstack(samples)
    residuals = observed - predicted
    low, high = np.quantile(residuals, [_TAIL, 1 - _TAIL], weights=weights, method="inverted_cdf")
    masses, edges = np.histogram(residuals, _BARS, (min(low, 0), max(high, 0)), weights=weights)

    _, places = np.unique(predicted, return_inverse=True)
    middles = curves.middles_of(np.bincount(places, weights))[places]
    sums = {"predicted": weights * predicted, "observed": weights * observed}
    shown = np.random.default_rng(0).permutation(len(weights))[:_POINTS]
    return {
        "rows": len(weights),
        "histogram": {"edges": edges.tolist(), "shares": (masses / weights.sum()).tolist()},
        "calibration": curves.binned_means(middles, weights, **sums),
        "points": {"predicted": predicted[shown].tolist(), "residual": residuals[shown].tolist()},
    }
