"""The `weights` stacker: shares from 0 up that sum to one, with the least loss."""

import numpy as np

from hivemix_core.jit import Array
from hivemix_core.stacking.tasks import Rows, Task, starting_sample

_MOST_STEPS = 50
_TOLERANCE = 1e-9  # of the loss


def fit_weights(task: Task, rows: Rows) -> Array:
    """Newton's method, with each step solved inside the simplex."""
    models = rows.predictions.shape[2]
    mean = rows.predictions.mean(2)
    # What the models share would drown their differences in rounding.
    departures = (rows.predictions - mean[..., None]).reshape(-1, models)

    def blended(weights: Array) -> Array:
        return mean + (departures @ weights).reshape(mean.shape)

    weights = np.full(models, 1 / models)
    if (some := starting_sample(len(mean))) is not None:
        # Every model keeps a share, for it may be the only one to doubt some other row.
        weights = 0.01 * weights + 0.99 * fit_weights(task, rows.take(some))
    now = blended(weights)
    loss = task.score(now, rows.targets)
    for _ in range(_MOST_STEPS):
        first, second = task.slopes(now, rows.targets)
        hessian = (departures * second.reshape(-1, 1)).T @ departures
        step = _best_in_simplex(weights, first.ravel() @ departures, hessian) - weights
        # Stopping short of an edge keeps a model that is the only one to doubt some row.
        for length in 0.999 * 0.5 ** np.arange(10):
            if (tried := task.score(now := blended(weights + length * step), rows.targets)) <= loss:
                break
        else:
            break
        weights, gain, loss = weights + length * step, loss - tried, tried
        if gain <= _TOLERANCE * loss:
            break
    return weights


def _best_in_simplex(start: Array, gradient: Array, hessian: Array) -> Array:
    """The least of a quadratic, by moving weight from the worst model to the best."""
    weights, gradient = start.copy(), gradient.copy()
    for _ in range(200 * len(weights)):
        to, away = gradient.argmin(), np.where(weights > 0, gradient, -np.inf).argmax()
        change = hessian[to] - hessian[away]
        slope, curvature = gradient[away] - gradient[to], change[to] - change[away]
        if slope <= 1e-10 * curvature or curvature <= 0:
            break
        moved = min(slope / curvature, weights[away])
        weights[to] += moved
        weights[away] -= moved
        gradient += moved * change
    return weights
