"""Which stackers `all` takes the mean of."""

import functools
from collections.abc import Mapping

import numpy as np

from hivemix_core.jit import Array
from hivemix_core.stacking.tasks import Task

Members = tuple[str, ...]


def choose(task: Task, predictions: Mapping[str, Array], targets: Array, groups: Array) -> Members:
    """Drop stackers while that lowers the loss of the others' mean.

    The best of many means often owes its lead to luck. So those that are left must lead `linear`
    or `weights` by a standard error, or else these stand.
    """
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    @functools.cache
    def losses(members: Members) -> Array:
        mean = sum(predictions[name] for name in members) / len(members)
        return np.bincount(group_of_row, task.losses(np.asarray(mean), targets))

    def loss(members: Members) -> float:
        return losses(members).sum()

    def clearly_beats(challenger: Members, holder: Members) -> bool:
        gains = losses(holder) - losses(challenger)
        return gains.sum() > np.linalg.norm(gains - sizes * gains.sum() / len(groups))

    helping = tuple(predictions)
    while len(helping) > 1:
        fewer = min((tuple(n for n in helping if n != name) for name in helping), key=loss)
        if loss(fewer) > loss(helping):
            break
        helping = fewer
    helping = min([helping, *((name,) for name in predictions)], key=loss)
    safe = tuple(name for name in ("weights", "linear") if name in predictions)
    if len(safe) == 2:  # `linear` is usually the better, so a narrow lead earns `weights` a half
        weights, linear = safe[:1], safe[1:]
        if loss(linear) <= loss(weights):
            safe = linear
        elif clearly_beats(weights, linear):
            safe = weights
    return helping if not safe or clearly_beats(helping, safe) else safe
