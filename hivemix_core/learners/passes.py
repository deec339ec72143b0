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
    NO_FLOATS,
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


NOTHING = Masses(NO_FLOATS, NO_FLOATS)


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
    losses, scratch = np.zeros(2 * width), np.empty(_ROWS_AT_ONCE * (width + 1))
    _gradient(*block, *fitted, *held_out, curvature, width, table.ravel(), scratch, losses)
    return losses.reshape(2, width)


@helper
def _gather(starts: Array, ids: Array, values: Array, table: Array, width: int, out: Array) -> None:
    """`out` takes each row's margin under the first model, then under the second, and so on."""
    rows, stride, last = uint64(len(starts) - 1), uint64(2 * width), uint64(len(ids) - 1)
    for row in range(rows):
        first, stop = uint64(starts[row]), uint64(starts[row + uint64(1)])
        for k in range(uint64(width)):
            margin = table[k]
            for j in range(first, stop):
                if k == 0:
                    prefetch(table, stride * ids[min(j + uint64(_LOOKAHEAD), last)])
                weight = table[stride * ids[j] + k]
                margin += weight * values[j] if len(values) else weight
            out[k * rows + row] = margin


@helper
def _scatter(
    starts: Array, ids: Array, values: Array, table: Array, width: int, slopes: Array, square: bool
) -> None:
    rows, stride = uint64(len(starts) - 1), uint64(2 * width)
    for k in range(uint64(width)):
        sums = table[uint64(width) + k :]
        for row in range(rows):
            slope = slopes[k * rows + row]
            sums[0] += slope
            for j in range(uint64(starts[row]), uint64(starts[row + uint64(1)])):
                value = np.float64(values[j]) if len(values) else 1.0
                sums[stride * ids[j]] += slope * (value * value if square else value)


@helper
def _derive(margins: Array, positives: Array, negatives: Array, curvature: bool) -> float:
    """Turn margins into derivatives of the loss, and return the loss."""
    total = 0.0
    for i in range(len(margins)):
        probability, softplus = logistic.probability_and_softplus(margins[i])
        total += logistic.loss(margins[i], softplus, positives[i], negatives[i])
        first = logistic.slope(probability, positives[i], negatives[i])
        second = logistic.curvature(probability, positives[i], negatives[i])
        margins[i] = second if curvature else first
    return total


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
    positives: Floats,
    negatives: Floats,
    held_positives: Floats,
    held_negatives: Floats,
    curvature: bool,
    width: int,
    table: OutDoubles,
    scratch: OutDoubles,
    losses: OutDoubles,
) -> None:
    for first in range(0, len(positives), _ROWS_AT_ONCE):
        some = starts[first : first + _ROWS_AT_ONCE + 1]
        rows = len(some) - 1
        if width == 1 and not len(values):  # constants let the compiler drop loops and tests
            _gather(some, ids, values[:0], table, 1, scratch)
        else:
            _gather(some, ids, values, table, width, scratch)
        for k in range(width):
            derivatives = scratch[k * rows : (k + 1) * rows]
            if len(held_positives):
                spare = scratch[width * rows : (width + 1) * rows]
                for i in range(rows):
                    spare[i] = derivatives[i]
                held = held_positives[first:], held_negatives[first:]
                losses[width + k] += _derive(spare, *held, False)
            losses[k] += _derive(derivatives, positives[first:], negatives[first:], curvature)
        if len(values):
            _scatter(some, ids, values, table, width, scratch, curvature)
        else:
            _scatter(some, ids, values[:0], table, width, scratch, False)
