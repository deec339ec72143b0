"""What is predicted: how a prediction becomes a margin and back, and what an error costs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hivemix_core.jit import Array

Parameters = Mapping[str, Array]

_LEAST_SCORED = 1e-15  # a certain and wrong prediction costs 34.5, not infinity
_LEAST_HEEDED = 1e-9  # of a probability on its way to a logit
_MOST_FOR_ZERO = 0.01  # the most that an exact 0 is taken for
_STARTING_ROWS = 25_000
_ROUNDING = 0.02  # by which a row of class probabilities may miss 1


class Rows(NamedTuple):
    predictions: Array
    targets: Array

    def take(self, chosen: Array) -> "Rows":
        return Rows(self.predictions[chosen], self.targets[chosen])


def starting_sample(rows: int) -> Array | None:
    """Of many rows, those to fit first. That leaves few steps to take over all of them."""
    return np.arange(0, rows, rows // _STARTING_ROWS) if rows >= 3 * _STARTING_ROWS else None


class Task:
    """Any number of columns of numbers, under squared error."""

    name, metric = "regression", "rmse"
    limits = (-np.inf, np.inf)

    def scale(self, rows: Rows) -> Parameters:
        """What `margins` and `predictions` need to know of the training rows."""
        centre = rows.predictions.mean((0, 2))  # the targets' mean would leak into every fold
        varies = np.ptp(rows.targets, 0) > 0
        return {"centre": centre, "spread": np.where(varies, rows.targets.std(0), 1.0)}

    def margins(self, predictions: Array, scale: Parameters) -> Array:
        return (predictions - scale["centre"][:, None]) / scale["spread"][:, None]

    def predictions(self, margins: Array, scale: Parameters) -> Array:
        return margins * scale["spread"] + scale["centre"]

    def goals(self, targets: Array, scale: Parameters) -> Array:
        """The targets, as `margin_losses` takes them."""
        return (targets - scale["centre"]) / scale["spread"]

    def margin_losses(self, margins: Array, goals: Array) -> Array:
        return (margins - goals) ** 2 / 2

    def margin_slopes(self, margins: Array, goals: Array) -> tuple[Array, Array]:
        """The first and second derivatives of `margin_losses`."""
        return margins - goals, np.ones_like(margins)

    def noise(self, margins: Array, goals: Array) -> Array:
        """For each label, what divides `margin_losses` to make them a log likelihood."""
        return np.mean((margins - goals) ** 2, 0) + 1e-12

    def losses(self, predictions: Array, targets: Array) -> Array:
        """One for each row."""
        return np.mean((predictions - targets) ** 2, 1)

    def slopes(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        """The first and second derivatives of `losses`, up to one factor."""
        return predictions - targets, np.ones_like(predictions)

    def score(self, predictions: Array, targets: Array) -> float:
        return float(np.sqrt(self.losses(predictions, targets).mean()))


class Binary(Task):
    """Any number of 0/1 columns, under the mean of their log losses."""

    name, metric = "binary", "logloss"
    limits = (0.0, 1.0)

    def scale(self, rows: Rows) -> Parameters:
        # A forest's or a rounded file's exact 0 means "below anything else that it says".
        doubt = np.minimum(rows.predictions, 1 - rows.predictions)
        least = doubt.min((0, 1), where=doubt > 0, initial=2 * _MOST_FOR_ZERO) / 2
        return {"least": np.maximum(least * (doubt.min((0, 1)) <= 0), _LEAST_HEEDED)}

    def margins(self, predictions: Array, scale: Parameters) -> Array:
        chances = predictions.clip(scale["least"], 1 - scale["least"])
        return np.log(chances / (1 - chances))

    def predictions(self, margins: Array, scale: Parameters) -> Array:
        return _sigmoid(margins)

    def goals(self, targets: Array, scale: Parameters) -> Array:
        return targets

    def margin_losses(self, margins: Array, goals: Array) -> Array:
        return np.log1p(np.exp(-np.abs(margins))) + np.maximum(margins, 0) - goals * margins

    def margin_slopes(self, margins: Array, goals: Array) -> tuple[Array, Array]:
        chances = _sigmoid(margins)
        return chances - goals, chances * (1 - chances)

    def noise(self, margins: Array, goals: Array) -> Array:
        return np.ones(goals.shape[1])

    def losses(self, predictions: Array, targets: Array) -> Array:
        return -np.log(_chance_of(targets, predictions)).mean(1)

    def slopes(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        first = (1 - 2 * targets) / _chance_of(targets, predictions)
        return first, first**2

    def score(self, predictions: Array, targets: Array) -> float:
        return float(self.losses(predictions, targets).mean())


class Multiclass(Binary):
    """One 1 in each row. Each class is fitted against the rest, and rows are scaled to sum to 1."""

    name = "multiclass"

    def predictions(self, margins: Array, scale: Parameters) -> Array:
        chances = _sigmoid(margins)
        return chances / chances.sum(1, keepdims=True)

    def losses(self, predictions: Array, targets: Array) -> Array:
        return -np.log(np.maximum((predictions * targets).sum(1), _LEAST_SCORED))

    def slopes(self, predictions: Array, targets: Array) -> tuple[Array, Array]:
        first = -targets / np.maximum(predictions, _LEAST_SCORED)
        return first, first**2


TASKS = {task.name: task for task in (Binary(), Multiclass(), Task())}


def task_of(rows: Rows) -> Task:
    if not np.isin(rows.targets, (0, 1)).all():
        return TASKS["regression"]
    several = rows.targets.shape[1] > 1
    exclusive = several and (rows.targets.sum(1) == 1).all()
    whole = exclusive and not misses_one(rows.predictions).any()
    return TASKS["multiclass" if whole else "binary"]


def misses_one(predictions: Array) -> Array:
    """Where a row's probabilities do not sum to 1."""
    return np.abs(predictions.sum(1) - 1) > _ROUNDING


def _sigmoid(margins: Array) -> Array:
    return 1 / (1 + np.exp(-margins.clip(-34, 34)))  # never quite 0 or 1


def _chance_of(targets: Array, predictions: Array) -> Array:
    return np.maximum(np.where(targets > 0, predictions, 1 - predictions), _LEAST_SCORED)
