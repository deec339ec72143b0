"""One AdaGrad pass over a shard."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import float32, uint64

from hivemix_core.features.block import Block
from hivemix_core.features.targets import Outcomes
from hivemix_core.intrinsics import prefetch
from hivemix_core.jit import (
    NO_FLOATS,
    Array,
    Floats,
    Ids,
    Offsets,
    OutFloats,
    helper,
    kernel,
)
from hivemix_core.learners import losses

PRIOR = 2.0  # the squared-gradient mass that every weight starts with
_RATE = 0.1
_SHORT_ROW, _LONG_ROW = 24, 300  # features
_LEAST_CROWDING = 0.04  # which small values reach, and where the rate is five times the usual
_LARGE_SHARD = 1 << 19
_RUN = 8  # rows that a large shard keeps together, which saves most of the cache misses


class Update(NamedTuple):
    """What a pass learned about each of the shard's features."""

    change: Array
    mass: Array  # the sum of its squared gradients; 0 if it did not occur
    scale: Array  # the largest size of its values, at least 1; empty when all are 1


def row_size(block: Block) -> float:
    """The mean number of features in a row, where a value below 1 counts as its square.

    Short rows count as if they had been filled up with more of the same.
    """
    if not (terms := len(block.ids)):
        return _SHORT_ROW
    square = float(np.mean(np.abs(block.values).clip(max=1) ** 2)) if len(block.values) else 1
    return square * max(terms / (len(block.starts) - 1), _SHORT_ROW)


def default_rate(row_size: float) -> float:
    """A row's features all move together, so at one rate long rows would overshoot."""
    crowding = max(row_size / _SHORT_ROW, _LEAST_CROWDING) * max(row_size / _LONG_ROW, 1)
    return round(_RATE / math.sqrt(crowding), 6)


def sgd_epoch(
    shard: int,
    block: Block,
    outcomes: Outcomes,
    start: Array,
    seed: int,
    epoch: int,
    rate: float,
    **more: Any,
) -> tuple[Update, float]:
    """Each epoch has its own order of the rows, and a lower rate."""
    order = row_order(len(outcomes.positives), seed, epoch, shard)
    rate /= math.sqrt(epoch)
    return sgd_pass(block, outcomes.positives, outcomes.negatives, start, order, rate, **more)


def row_order(rows: int, seed: int, epoch: int, shard: int) -> Array:
    run = _RUN if rows >= _LARGE_SHARD else 1
    firsts = np.arange(0, rows - run + 1, run, dtype=np.uint32)
    np.random.default_rng([seed, epoch, shard]).shuffle(firsts)
    order = np.arange(rows, dtype=np.uint32)  # the few rows that fill no run stay at the end
    np.add(
        firsts[:, None],
        np.arange(run, dtype=np.uint32),
        out=order[: run * len(firsts)].reshape(-1, run),
    )
    return order


def sgd_pass(
    block: Block,
    positives: Array,
    negatives: Array,
    start: Array,
    order: Array,
    rate: float,
    l2: float,
    typical_weight: float,
    squared: bool = False,
) -> tuple[Update, float]:
    """Learn from the weights `start`. Also returns the loss of each row before it was learned.

    `l2` is this shard's share of the penalty; each of a feature's rows applies a part of it.
    Gradients are taken relative to a `typical_weight`, so the unit of row weights does not matter.
    """
    values, largest, decay = block.values, NO_FLOATS, NO_FLOATS
    if len(values) and max(values.max(), -values.min()) > 1:
        # A step's effect on the margin grows with the value, so large values are scaled down.
        _find_largest(block.ids, values, largest := np.ones(len(start), np.float32))
    scale = largest.astype(np.float64)
    scaled = np.empty(np.diff(block.starts).max() if len(scale) else 0, np.float32)
    unit = scale if len(scale) else 1
    if l2:
        decay = l2 / typical_weight / unit**2 / np.bincount(block.ids, minlength=len(start)).clip(1)
        decay = decay.astype(np.float32)
    state = np.zeros((len(start), 2), np.float32)
    state[:, 0] = initial = (start * unit).astype(np.float32, copy=False)
    rows = (*block, largest, scaled, positives, negatives)
    loss = _adagrad(*rows, order, 1 / typical_weight, rate, squared, decay, state.ravel())
    return Update((state[:, 0] - initial) / unit, state[:, 1] * unit**2, scale), loss


@kernel
def _find_largest(ids: Ids, values: Floats, largest: OutFloats) -> None:
    for j in range(len(ids)):
        if abs(values[j]) > largest[ids[j]]:
            largest[ids[j]] = abs(values[j])


@helper
def _learn_row(
    ids: Array,
    values: Array,
    decay: Array,
    positives: float,
    negatives: float,
    per_weight: float,
    rate: float,
    squared: bool,
    state: Array,
) -> float:
    """`state` holds each feature's weight beside its mass, so that both share a cache line."""
    one, two = uint64(1), uint64(2)
    margin = state[0]
    for j in range(len(ids)):
        margin += state[two * ids[j]] * values[j] if len(values) else state[two * ids[j]]
    if squared:
        seen = losses.squared(np.float64(margin), positives, negatives)
    else:
        seen = losses.logistic(np.float64(margin))
    slope = float32(losses.slope(seen, positives, negatives) * per_weight)
    state[1] += slope * slope
    state[0] -= rate * slope / math.sqrt(float32(PRIOR) + state[1])
    for j in range(len(ids)):
        at = two * ids[j]
        gradient = slope * values[j] if len(values) else slope
        if len(decay):
            gradient += decay[ids[j]] * state[at]
        state[at + one] += gradient * gradient
        state[at] -= rate * gradient / math.sqrt(float32(PRIOR) + state[at + one])
    return losses.loss(seen, positives, negatives)


@kernel
def _adagrad(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    largest: Floats,
    scaled: OutFloats,  # room for the longest row's values, if they are divided by the `largest`
    positives: Floats,
    negatives: Floats,
    order: Ids,
    per_weight: float,
    rate: float,
    squared: bool,
    decay: Floats,
    state: OutFloats,
) -> float:
    total, last = 0.0, len(order) - 1
    for i in range(len(order)):
        # Each address depends on the one before, so they are fetched at three distances.
        far, middle = order[min(i + 24, last)], order[min(i + 12, last)]
        near, row = order[min(i + 4, last)], order[i]
        prefetch(starts, far)
        prefetch(positives, far)
        prefetch(negatives, far)
        prefetch(ids, starts[middle])
        prefetch(ids, starts[middle + 1])
        for j in range(uint64(starts[near]), uint64(starts[near + 1])):
            prefetch(state, uint64(2) * ids[j])

        first, stop = starts[row], starts[row + 1]
        rest = positives[row], negatives[row], per_weight, float32(rate), squared, state
        if len(largest):
            for j in range(uint64(stop - first)):
                scaled[j] = values[uint64(first) + j] / largest[ids[uint64(first) + j]]
            total += _learn_row(ids[first:stop], scaled, decay, *rest)
        elif len(values) or len(decay):
            total += _learn_row(ids[first:stop], values[first:stop], decay, *rest)
        else:  # known to be empty, they let the compiler drop the tests
            total += _learn_row(ids[first:stop], values[:0], decay[:0], *rest)
    return total
