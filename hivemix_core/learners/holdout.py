"""Holding out and sampling events by their rows' lasting ids, so that shards do not matter."""

import math

import numpy as np
from numba import uint64

from hivemix_core.features.targets import Outcomes
from hivemix_core.intrinsics import fold_product
from hivemix_core.jit import Array, Doubles, Ids, OutDoubles, helper, kernel

FOLDS = 5
FEW_GROUPS = 1000  # chance would make their folds uneven, so they are shared out
_DEALT_SINGLY = 200  # events of one row; more are split by the normal approximation


def held_out(masses: Array, events: Array, row_ids: Array, salt: int, folds: int) -> Array:
    """The part of each row's mass that each of the first `folds` folds holds.

    A row that sums up many `events` is split among the folds as that many rows would be.
    """
    shares = np.zeros((len(masses), FOLDS))
    _deal(events, row_ids, salt, shares.ravel())
    return np.ascontiguousarray(shares.T[:folds] * masses, np.float32)


def folds_of(ids: Array, seed: int, count: int, groups: list[list[int]] | None) -> Array:
    """The fold of each row, by its own id or its group's.

    `groups` lists all the ids, and their sizes, if they are few. The largest go first, each to the
    fold that is smallest so far.
    """
    keys = np.array(groups[0], np.uint32) if groups else ids
    _draw(keys, seed, draws := np.empty(len(keys)))
    if not groups:
        return (draws * count).astype(np.uint8)
    folds, filled = np.empty(len(keys), np.uint8), np.zeros(count)
    for group in np.lexsort([draws, np.negative(groups[1])]):
        folds[group] = filled.argmin()
        filled[folds[group]] += groups[1][group]
    return folds[np.searchsorted(keys, ids)]


def sampled(outcomes: Outcomes, row_ids: Array, share: float, seed: int) -> tuple[Array, Outcomes]:
    """Thin the negatives to a `share`. A row that has a positive stays, with fewer negatives."""
    draws = np.empty(len(row_ids))
    _draw(row_ids.astype(np.uint32), seed, draws)
    certain = outcomes.positives > 0
    kept = certain | (draws < share)
    positives, negatives, impressions = (side[kept] if len(side) else side for side in outcomes)
    whole = positives + negatives
    negatives[certain[kept]] *= share
    if len(impressions):
        impressions *= np.divide(positives + negatives, whole, np.ones_like(whole), where=whole > 0)
    return kept, Outcomes(positives, negatives, impressions)


def copies_drawn(expected: Array, row_ids: Array, salt: int) -> Array:
    """Whole numbers that are as `expected` on average."""
    _draw(row_ids, salt, draws := np.empty(len(row_ids)))
    return (expected + draws).astype(np.int64)


@helper
def _uniform(row_id: int, salt: int, draw: int) -> float:
    mixed = uint64(0xA0761D6478BD642F)
    for number in (uint64(row_id), uint64(salt), uint64(draw), mixed):
        mixed = fold_product(mixed ^ number, uint64(0xE7037ED1A0B428DB))
    return (mixed >> uint64(11)) * 2.0**-53


@kernel
def _draw(row_ids: Ids, salt: int, draws: OutDoubles) -> None:
    for row in range(len(draws)):
        draws[row] = _uniform(row_ids[row], salt, -1)  # no fold's draw


@kernel
def _deal(events: Doubles, row_ids: Ids, salt: int, shares: OutDoubles) -> None:
    for row in range(len(events)):
        count, share = events[row], shares[FOLDS * row : FOLDS * (row + 1)]
        if count <= _DEALT_SINGLY:
            for draw in range(int(count)):
                share[int(FOLDS * _uniform(row_ids[row], salt, draw))] += 1 / count
            continue
        left = 1.0
        for fold in range(FOLDS):
            normal = -6.0  # twelve uniform draws add up to nearly a standard normal one
            for draw in range(12 * fold, 12 * (fold + 1)):
                normal += _uniform(row_ids[row], salt, draw)
            chance = 1 / (FOLDS - fold)
            spread = math.sqrt(left * chance * (1 - chance) / count)
            share[fold] = min(max(left * chance + normal * spread, 0.0), left)
            left -= share[fold]
