"""Whole passes over a block with fixed weights: margins, and the loss with its gradient.

Weights sit in a *table* with a row for each feature: a weight for each of `width` models, then as
many sums. A feature's weights and sums then share a cache line. Sums are doubles because a sorted
shard adds a million small terms of one sign, which float32 would round away.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from hivemix_core.features.block import Block
from hivemix_core.intrinsics import prefetch
from hivemix_core.jit import (
    NO_DOUBLES,
    Array,
    Doubles,
    Floats,
    Ids,
    Offsets,
    OutDoubles,
    helper,
    kernel,
)
from hivemix_core.learners import logistic

_ROWS_AT_ONCE = 128  # their features stay in the cache from the margins to the sums
_LOOKAHEAD = 64  # terms


class Masses(NamedTuple):
    positives: Array
    negatives: Array


NOTHING = Masses(NO_DOUBLES, NO_DOUBLES)


def new_table(features: int, width: int) -> Array:
    return np.zeros((features, 2 * width))


def margins(block: Block, table: Array) -> Array:
    out = np.empty(len(block.starts) - 1)
    _all_margins(*block, table.ravel(), out)
    return out


def add_gradient(
    block: Block, table: Array, fitted: Masses, held_out: Masses, curvature: bool = False
) -> Array:
    """Add the loss's gradient, or the diagonal of its Hessian, to the table's sums.

    Returns two rows: each model's loss on what it is fitted to, and on what is held out.
    """
    width = table.shape[1] // 2
    losses, scratch = np.zeros(2 * width), np.empty(_ROWS_AT_ONCE * width)
    _gradient(*block, *fitted, *held_out, curvature, width, table.ravel(), scratch, losses)
    return losses.reshape(2, width)


@helper
def _gather(starts: Array, ids: Array, values: Array, table: Array, width: int, out: Array) -> None:
    columns, stride, last = uint64(width), uint64(2 * width), uint64(len(ids) - 1)
    for row in range(uint64(len(starts) - 1)):
        first, stop = uint64(starts[row]), uint64(starts[row + uint64(1)])
        for k in range(columns):
            margin, j = table[k], first
            while j < stop:
                if k == 0:
                    prefetch(table, stride * ids[min(j + uint64(_LOOKAHEAD), last)])
                weight = table[stride * ids[j] + k]
                margin += weight * values[j] if len(values) else weight
                j += uint64(1)
            out[row * columns + k] = margin


@helper
def _scatter(
    starts: Array, ids: Array, values: Array, table: Array, width: int, slopes: Array, square: bool
) -> None:
    columns, stride = uint64(width), uint64(2 * width)
    for row in range(uint64(len(starts) - 1)):
        for k in range(columns):
            slope = slopes[row * columns + k]
            table[columns + k] += slope
            for j in range(uint64(starts[row]), uint64(starts[row + uint64(1)])):
                value = float(values[j]) if len(values) else 1.0
                table[stride * ids[j] + columns + k] += slope * (value * value if square else value)


@kernel
def _all_margins(
    starts: Offsets, ids: Ids, values: Floats, table: Doubles, out: OutDoubles
) -> None:
    _gather(starts, ids, values, table, 1, out)


@kernel
def _gradient(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    positives: Doubles,
    negatives: Doubles,
    held_positives: Doubles,
    held_negatives: Doubles,
    curvature: bool,
    width: int,
    table: OutDoubles,
    scratch: OutDoubles,
    losses: OutDoubles,
) -> None:
    for first in range(0, len(positives), _ROWS_AT_ONCE):
        some = starts[first : first + _ROWS_AT_ONCE + 1]
        if width == 1:  # a constant width lets the compiler drop the loops over models
            _gather(some, ids, values, table, 1, scratch)
        else:
            _gather(some, ids, values, table, width, scratch)
        for k in range(width):
            for i in range(len(some) - 1):
                row, margin = first + i, scratch[i * width + k]
                probability, softplus = logistic.probability_and_softplus(margin)
                masses = positives[row], negatives[row]
                losses[k] += logistic.loss(margin, softplus, *masses)
                if len(held_positives):
                    held = held_positives[row], held_negatives[row]
                    losses[width + k] += logistic.loss(margin, softplus, *held)
                if curvature:
                    scratch[i * width + k] = logistic.curvature(probability, *masses)
                else:
                    scratch[i * width + k] = logistic.slope(probability, *masses)
        if width == 1:
            _scatter(some, ids, values, table, 1, scratch, curvature)
        else:
            _scatter(some, ids, values, table, width, scratch, curvature)
