"""Predictions of numbers, and their errors, in pieces that add up across shards."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hivemix_core.jit import Array

_LARGEST_LOG = 300  # its exponential can still be squared


def predictions(margins: Array, log: bool) -> Array:
    """With `log`, the margins stand for log(1 + y), and no y is below 0."""
    return np.expm1(margins.clip(0, _LARGEST_LOG)) if log else margins


def row_sums(
    margins: Array, labels: Array, weights: Array, log: bool, constant: float
) -> Iterator[tuple[str, Array]]:
    """What each row adds to the sums that `errors` takes. `constant` is a rival's margin."""
    predicted, logs = predictions(margins, log), np.log1p(labels.clip(0))
    yield from (("weight", weights), ("below_zero", weights * (labels < 0)))
    yield from (("observed", weights * labels), ("predicted", weights * predicted))
    yield "absolute_error", weights * np.abs(predicted - labels)
    for whose, some in (("", predicted), ("constant_", predictions(np.array(constant), log))):
        yield f"{whose}squared_error", weights * (some - labels) ** 2
        yield f"{whose}squared_log_error", weights * (np.log1p(some.clip(0)) - logs) ** 2


def errors(sums: Mapping[str, float]) -> dict[str, Any]:
    """A figure is None for rows that weigh nothing. So is RMSLE where a label is below 0."""

    def mean(name: str) -> float | None:
        return sums[name] / sums["weight"] if sums["weight"] else None

    def root(name: str) -> float | None:
        undefined = not sums["weight"] or ("log" in name and sums["below_zero"])
        return None if undefined else math.sqrt(sums[name] / sums["weight"])

    return {
        "weight": sums["weight"],
        "mean": mean("observed"),
        "predicted_mean": mean("predicted"),
        "rmse": root("squared_error"),
        "rmsle": root("squared_log_error"),
        "mae": mean("absolute_error"),
        "constant_rmse": root("constant_squared_error"),
        "constant_rmsle": root("constant_squared_log_error"),
    }
