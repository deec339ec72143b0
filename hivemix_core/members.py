"""An ensemble's weights as a list of (modelid, weight) for each feature, and scoring with them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from hivemix_core.ensembles import voted_average
from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.features.terms import starts_of
from hivemix_core.jit import (
    Array,
    Doubles,
    Floats,
    Ids,
    Offsets,
    OutDoubles,
    OutIds,
    OutOffsets,
    kernel,
)

_MARGINS_AT_ONCE = 1 << 16  # they stay in the cache from the sums to the vote
_LARGEST_MARGIN = 700.0  # whose exponential is still finite
_NEARLY_FULL = 0.5  # of the models; past this, zeros cost less than places do


class Lists(NamedTuple):
    """Feature `i` has `counts[i]` entries from `firsts[i]` on.

    A list with an entry for every model is in order of model, so it is added as one vector.
    """

    firsts: Array  # int64
    counts: Array  # uint32
    modelids: Array  # uint32
    weights: Array  # float64

    def answer(self, features: Array) -> dict[str, Array]:
        """The lists of some features, one after another."""
        counts = self.counts.take(features)
        starts = starts_of(counts)
        places = np.repeat(self.firsts.take(features) - starts[:-1], counts)
        places += np.arange(len(places))
        modelids, weights = self.modelids.take(places), self.weights.take(places)
        return {"counts": counts, "modelids": modelids, "weights": weights}


def lists_of(ids: Array, modelids: Array, weights: Array, features: int, models: int) -> Lists:
    """From the rows of a relation, in any order, in which `ids` number the features."""
    if len(modelids) and not 0 <= modelids.min() <= modelids.max() < models:
        raise HivemixError(f"the ensemble has a modelid outside 0 to {models - 1}.")
    counts = np.bincount(ids, minlength=features).astype(np.uint32)
    if counts.max() > models:
        raise HivemixError("a model of the ensemble has two weights for one feature.")
    counts[counts > _NEARLY_FULL * models] = models
    starts = starts_of(counts)
    lists = Lists(starts[:-1], counts, np.zeros(starts[-1], np.uint32), np.zeros(starts[-1]))
    _fill(ids, modelids.astype(np.uint32), weights, models, lists.firsts.copy(), *lists[1:])
    return lists


def lists_from(places: Sequence[Array], answers: Sequence[dict[str, Array]]) -> Lists:
    """A shard's lists, from each owner's answer and the places of the features that it is for."""
    counts, modelids, weights = (
        np.concatenate([answer[name] for answer in answers]) for name in Lists._fields[1:]
    )
    order = np.empty(len(counts), np.int64)
    order[np.concatenate(places)] = np.arange(len(counts))
    return Lists(starts_of(counts).take(order), counts.take(order), modelids, weights)


def margins(block: Block, lists: Lists, models: int) -> Array:
    """Each row's margin under each model."""
    out = np.empty((len(block.starts) - 1, models))
    _member_margins(*block, *lists, models, math.inf, out.ravel())
    return out


def mixed_margins(block: Block, lists: Lists, models: int, mix: str) -> Array:
    """For each row, the log odds of the mean of the models' probabilities, or of their vote."""
    rows, step = len(block.starts) - 1, _MARGINS_AT_ONCE // models + 1
    mixed, scratch = np.zeros(rows), np.empty((2, step * models))
    for first in range(0, rows, step):
        starts = block.starts[first : first + step + 1]
        count = len(starts) - 1
        each, odds = scratch[:, : count * models]
        _member_margins(starts, block.ids, block.values, *lists, models, _LARGEST_MARGIN, each)
        np.exp(each, out=odds)  # in vector registers, which a kernel's exp is not
        sums = np.empty((3, 3, count))
        _add_up_sides(odds, models, sums.ravel())
        # Both chances are kept, since 1 - p would lose a small one.
        votes, *chances = sums
        if mix == "vote":
            yes, no = (voted_average(votes[:2], chance[:2]) for chance in chances)
        else:
            yes, no = (chance.sum(axis=0) for chance in chances)
        np.log(np.divide(yes, no, out=np.ones(count), where=no > 0), out=mixed[first:][:count])
    return mixed


@kernel
def _fill(
    ids: Ids,
    modelids: Ids,
    weights: Doubles,
    models: int,
    cursors: OutOffsets,
    counts: Ids,
    all_modelids: OutIds,
    all_weights: OutDoubles,
) -> None:
    for i, feature in enumerate(ids):
        place = cursors[feature]
        if counts[feature] == models:
            place += modelids[i]
        else:
            cursors[feature] += 1
        all_modelids[place] = modelids[i]
        all_weights[place] += weights[i]


@kernel
def _member_margins(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    firsts: Offsets,
    counts: Ids,
    modelids: Ids,
    weights: Doubles,
    models: int,
    largest: float,
    out: OutDoubles,
) -> None:
    for row in range(len(starts) - 1):
        margins = out[row * models : (row + 1) * models]
        margins[:] = 0
        for j in range(starts[row] - 1, starts[row + 1]):  # the first turn is the bias's
            is_term = j >= starts[row]
            feature = ids[j] if is_term else np.uint32(0)
            value = np.float64(values[j]) if is_term and len(values) else 1.0
            first, count = uint64(firsts[feature]), uint64(counts[feature])
            if count == models:
                for k in range(count):
                    margins[k] += value * weights[first + k]
            else:
                for k in range(first, first + count):
                    margins[modelids[k]] += value * weights[k]
        for k in range(uint64(models)):
            margins[k] = min(max(margins[k], -largest), largest)


@kernel
def _add_up_sides(odds: Doubles, models: int, out: OutDoubles) -> None:
    """For each row: its models, and the sums of their chances of a positive and of a negative.

    Each of these is for the models below one half, those above it, and those exactly at it.
    """
    rows = len(odds) // models
    for row in range(rows):
        some = odds[row * models : (row + 1) * models]
        below = above = yes_below = yes_above = no_below = no_above = 0.0
        for k in range(uint64(models)):
            no = 1 / (1 + some[k])
            yes = some[k] * no
            low, high = np.float64(some[k] < 1), np.float64(some[k] > 1)
            below, above = below + low, above + high
            yes_below, yes_above = yes_below + low * yes, yes_above + high * yes
            no_below, no_above = no_below + low * no, no_above + high * no
        even = models - below - above
        sums = (below, above, even, yes_below, yes_above, even / 2, no_below, no_above, even / 2)
        for place, each in enumerate(sums):
            out[place * rows + row] = each
