"""The `linear` stacker: for each label, a regression on the models' margins.

The labels' coefficients are taken to be drawn from one normal distribution, whose mean and
covariance are learned too (empirical Bayes). So a rare label borrows the others' coefficients, a
common one has its own, and there is no penalty to tune.
"""

import numpy as np

from hivemix_core.jit import Array
from hivemix_core.stacking.tasks import Task, starting_sample

_MOST_STEPS = 40
_TOLERANCE = 1e-3  # the root mean square of a step, in margins
_PRIOR_ROUNDS = 20  # of EM for each Newton step; they do not touch the rows
_SHARED_SPREAD = 1.0  # of the mean coefficients around those of a plain average
_BIAS_SPREAD = 100.0
_LABEL_SPREAD = 0.1  # of a label's around the mean, as believed before any label is seen


def linear_margins(margins: Array, coefficients: Array) -> Array:
    """`coefficients` has a row for each label: one for each model, and then the bias."""
    return np.einsum("rlm,lm->rl", margins, coefficients[:, :-1]) + coefficients[:, -1]


def fit_linear(task: Task, margins: Array, goals: Array) -> Array:
    count, labels, models = margins.shape
    centre = margins.mean((0, 1))  # so that a label's bias and its slopes vary apart
    design = np.ones((labels, models + 1, count))
    design[:, :-1] = (margins - centre).transpose(1, 2, 0)

    def fitted(coefficients: Array) -> Array:
        return (coefficients[:, None] @ design)[:, 0].T

    goals = np.asfortranarray(goals)  # as `fitted` is
    prior = _Prior(models)
    coefficients = np.zeros((labels, models + 1))
    if (some := starting_sample(count)) is not None:
        coefficients = fit_linear(task, margins[some], goals[some])
        coefficients[:, -1] += coefficients[:, :-1] @ centre
    now = fitted(coefficients)
    losses = task.margin_losses(now, goals).sum(0)
    for _ in range(_MOST_STEPS):
        noise = task.noise(now, goals)
        first, second = (slope / noise for slope in task.margin_slopes(now, goals))
        hessians = (design * second.T[:, None]) @ design.mT
        evidence = hessians @ coefficients[..., None] - design @ first.T[..., None]
        step = prior.learn(hessians, evidence) - coefficients
        cost, change = losses / noise + prior.penalty(coefficients), fitted(step)
        for _ in range(20):  # each label halves its own step until it gains
            losses = task.margin_losses(now + change, goals).sum(0)
            worse = losses / noise + prior.penalty(coefficients + step) > cost * (1 + 1e-9)
            if not worse.any():
                break
            step[worse] /= 2
            change[:, worse] /= 2
        coefficients, now = coefficients + step, now + change
        if np.mean(change**2 / noise) < _TOLERANCE**2:
            break
    coefficients[:, -1] -= coefficients[:, :-1] @ centre
    return coefficients


class _Prior:
    """The distribution that the labels' coefficients come from."""

    def __init__(self, models: int) -> None:
        self._average = np.append(np.full(models, 1 / models), 0)
        self._firmness = np.diag(np.append(np.full(models, _SHARED_SPREAD), _BIAS_SPREAD) ** -2)
        self._belief = np.eye(models + 1) * _LABEL_SPREAD**2
        self.mean, self.precision = self._average, np.linalg.inv(self._belief)

    def penalty(self, coefficients: Array) -> Array:
        departures = coefficients - self.mean
        shared = (self.mean - self._average) @ self._firmness @ (self.mean - self._average)
        return ((departures @ self.precision * departures).sum(1) + shared) / 2

    def learn(self, hessians: Array, evidence: Array) -> Array:
        """Fit itself to each label's quadratic loss, and give their most likely coefficients."""
        for _ in range(_PRIOR_ROUNDS):
            doubts = np.linalg.inv(hessians + self.precision)
            pooling = self.precision @ doubts
            self.mean = np.linalg.solve(
                (pooling @ hessians).sum(0) + self._firmness,
                (pooling @ evidence).sum(0)[:, 0] + self._firmness @ self._average,
            )
            coefficients = (doubts @ (evidence + (self.precision @ self.mean)[:, None]))[..., 0]
            departures = coefficients - self.mean
            scatter = departures.T @ departures + doubts.sum(0) + self._belief
            self.precision = np.linalg.inv(scatter / (len(hessians) + 1))
        return coefficients
