"""Dealing rows to folds."""

import numpy as np

from hivemix_core.jit import Array


def deal(groups: Array, folds: int, random: np.random.Generator) -> Array:
    """Each row's fold. A group stays whole, and no fold is empty while there are groups to give."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = random.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    turn, place = np.divmod(np.arange(len(sizes)), folds)
    fold_of_group = np.empty(len(sizes), np.int64)
    fold_of_group[order] = np.where(turn % 2, folds - 1 - place, place)  # there and back
    return fold_of_group[group_of_row]
