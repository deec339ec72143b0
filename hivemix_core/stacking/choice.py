"""Which stackers `all` takes the mean of."""

from collections.abc import Mapping

import numpy as np

from hivemix_core.jit import Array
from hivemix_core.stacking.tasks import Task

Z = 1.0


def choose(
    task: Task, predictions: Mapping[str, Array], targets: Array, groups: Array
) -> list[str]:
    chosen = []
    total = 0
    least = np.inf
    while len(chosen) < len(predictions):
        tried = {
            n: task.losses((total + p) / (len(chosen) + 1), targets).mean()
            for n, p in predictions.items()
            if n not in chosen
        }
        n = min(tried, key=tried.get)
        if tried[n] >= least:
            break
        chosen.append(n)
        total = total + predictions[n]
        least = tried[n]
    return chosen
