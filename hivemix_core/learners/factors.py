"""A factorization machine's margins, and an SGD pass that learns it on top of a linear model.

The margin of a row x is `bias + sum(w[j] x[j]) + sum over j < k of dot(v[j], v[k]) x[j] x[k]`.
With `s = sum(v[j] x[j])`, the pairs come to `(|s|^2 - sum(|v[j] x[j]|^2)) / 2`.

A *machine* is a matrix with a row for each feature: its factors v, and last its weight w. Row 0 is
the bias, whose factors are never used.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from hivemix_core.features.block import Block
from hivemix_core.intrinsics import (
    LANES,
    fold_product,
    load_lanes,
    plus_multiple,
    plus_squares,
    prefetch,
    store_lanes,
    sum_of_lanes,
    times,
    zero_lanes,
)
from hivemix_core.jit import (
    Array,
    Floats,
    Ids,
    Keys,
    Offsets,
    OutDoubles,
    OutFloats,
    helper,
    kernel,
)
from hivemix_core.learners import losses, tiles
from hivemix_core.learners.passes import Masses

# A feature's steps shrink, and its penalty grows, as these powers of its mass.
_STEP_POWER, _PENALTY_POWER = 0.6, 0.25
_WEIGHT_RATE = 0.04  # beside the factors' rate: the linear model is already fitted
_FIRST_SIZE = 0.5
_WEIGHT, _FACTOR_STEP, _DECAY, _WEIGHT_STEP, _SLOTS = range(5)  # what a feature has beside factors


class Units(NamedTuple):
    """The facts of the data that let one rate and one penalty suit all data.

    A feature's *mass* is the sum of its squared values, each times its row's relative weight.
    """

    typical_weight: float  # of an event
    typical_mass: float
    row_size: float  # the mean sum of a row's squared values
    curvature: float  # of an event's loss
    noise: float  # the spread of the loss's slope under the linear model


def first_machine(keys: Array, seed: int, rank: int, units: Units) -> Array:
    """Small factors that depend only on the features' keys and the seed."""
    machine = np.zeros((len(keys), rank + 1), np.float32)
    _draw_factors(keys, seed, rank, machine.ravel())
    variance = units.noise / math.sqrt(units.curvature * rank) / units.row_size
    return machine * np.float32(_FIRST_SIZE * math.sqrt(3 * variance))


class Learner:
    """A machine laid out for passes: its factors fill whole cache lines."""

    def __init__(self, machine: Array, masses: Array, units: Units) -> None:
        self._rank, self._units = machine.shape[1] - 1, units
        self._sums = np.empty(-(-self._rank // LANES) * LANES, np.float32)
        self._factors = tiles.zeros((len(machine), len(self._sums)), self._sums.dtype)
        self._factors[:, : self._rank] = machine[:, :-1]
        self._slots = slots = tiles.zeros((len(machine), _SLOTS), self._sums.dtype)
        shares = masses / units.typical_mass
        # What noise alone adds, in a pass, to the gradient of a typical feature's factors.
        gradient = units.noise * math.sqrt(units.typical_mass * units.row_size)
        slots[:, _WEIGHT] = machine[:, -1]
        slots[:, _FACTOR_STEP] = shares**-_STEP_POWER / gradient
        slots[:, _DECAY] = shares ** (_PENALTY_POWER - _STEP_POWER) / masses
        slots[:, _WEIGHT_STEP] = _WEIGHT_RATE / np.sqrt(masses * units.curvature * units.row_size)
        slots[0, _WEIGHT_STEP] *= min(math.sqrt(units.row_size), 1)  # the bias's value is always 1

    def machine(self) -> Array:
        return np.column_stack([self._factors[:, : self._rank], self._slots[:, _WEIGHT]])

    def margins(self, block: Block, rows: Array) -> Array:
        out = np.empty(len(rows))
        _margins(*block, rows, self._factors.ravel(), self._slots.ravel(), self._sums, out)
        return out

    def learn(
        self,
        block: Block,
        order: Array,
        linear: Array,
        masses: Masses,
        *,
        loss: int,
        rate: float,
        penalty: float,
    ) -> float:
        """Learn what the `linear` margins lack. Returns each row's loss before it was learned."""
        rows = (*block, order, linear, *masses)
        tables = self._factors.ravel(), self._slots.ravel(), self._sums
        return _learn(*rows, loss, 1 / self._units.typical_weight, rate, penalty, *tables)


def pair_margins(block: Block, factors: Array) -> Array:
    """What the pairs add to each row's margin, in double precision."""
    out = np.empty(len(block.starts) - 1)
    _pair_margins(*block, factors.ravel(), np.empty(factors.shape[1]), out)
    return out


@kernel
def _draw_factors(keys: Keys, seed: int, rank: int, machine: OutFloats) -> None:
    """From -1 to 1."""
    for feature in range(len(keys)):
        salted = fold_product(keys[feature] ^ uint64(seed), uint64(0xE7037ED1A0B428DB))
        for k in range(rank):
            mixed = salted + uint64(k) * uint64(0x9E3779B97F4A7C15)
            mixed = fold_product(mixed, mixed ^ uint64(0xA0761D6478BD642F))
            machine[feature * (rank + 1) + k] = (mixed >> uint64(40)) * 2.0**-23 - 1


@helper
def _value(values: Array, j: int) -> float:
    return values[uint64(j)] if len(values) else float32(1)


@helper
def _slot(feature: int, slot: int) -> int:
    return uint64(feature) * uint64(_SLOTS) + uint64(slot)


@helper
def _sum_factors(ids: Array, values: Array, factors: Array, sums: Array) -> tuple[float, float]:
    """Put s in `sums`. Returns `|s|^2`, and the part of it that no pair makes."""
    width, together, alone = len(sums), zero_lanes(), zero_lanes()
    for k in range(0, width, LANES):
        total = zero_lanes()
        for j in range(len(ids)):
            term = times(_value(values, j), load_lanes(factors, ids[j] * width + k))
            total, alone = plus_multiple(total, float32(1), term), plus_squares(alone, term)
        store_lanes(sums, k, total)
        together = plus_squares(together, total)
    return sum_of_lanes(together), sum_of_lanes(alone)


@kernel
def _margins(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    rows: Ids,
    factors: Floats,
    slots: Floats,
    sums: OutFloats,
    out: OutDoubles,
) -> None:
    for i in range(len(rows)):
        first, stop = starts[rows[i]], starts[rows[i] + 1]
        together, alone = _sum_factors(ids[first:stop], values[first:stop], factors, sums)
        margin = slots[_WEIGHT] + (together - alone) / float32(2)
        for j in range(uint64(first), uint64(stop)):
            margin += slots[_slot(ids[j], _WEIGHT)] * _value(values, j)
        out[i] = margin


@helper
def _step(
    ids: Array, values: Array, slope: float, decay: float, factors: Array, slots: Array, sums: Array
) -> None:
    """`slope` and `decay` already hold the rate."""
    width, one = len(sums), float32(1)
    slots[_WEIGHT] -= slope * slots[_WEIGHT_STEP]
    for j in range(len(ids)):
        feature, value = ids[j], _value(values, j)
        slots[_slot(feature, _WEIGHT)] -= slope * value * slots[_slot(feature, _WEIGHT_STEP)]
        step = slope * value * slots[_slot(feature, _FACTOR_STEP)]
        # The second term takes the feature's own factors back out of the sums.
        kept = one / (one + decay * value * value * slots[_slot(feature, _DECAY)]) + step * value
        for k in range(0, width, LANES):
            shrunk = times(kept, load_lanes(factors, feature * width + k))
            store_lanes(
                factors, feature * width + k, plus_multiple(shrunk, -step, load_lanes(sums, k))
            )


@kernel
def _learn(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    order: Ids,
    linear: Floats,
    positives: Floats,
    negatives: Floats,
    loss: int,
    per_weight: float,
    rate: float,
    penalty: float,
    factors: OutFloats,
    slots: OutFloats,
    sums: OutFloats,
) -> float:
    total, last = 0.0, len(order) - 1
    for i in range(len(order)):
        far, near, row = order[min(i + 12, last)], order[min(i + 4, last)], order[i]
        for column in (linear, positives, negatives):
            prefetch(column, far)
        prefetch(starts, far)
        for j in range(starts[near], starts[near + 1] + LANES - 1, LANES):
            prefetch(ids, j)
            prefetch(values, j if len(values) else 0)

        first, stop = starts[row], starts[row + 1]
        some, amounts = ids[first:stop], values[first:stop]
        together, alone = _sum_factors(some, amounts, factors, sums)
        margin = linear[row] + slots[_WEIGHT] + (together - alone) / float32(2)
        of_factors, of_weights = float32(0), slots[_WEIGHT_STEP]
        for j in range(len(some)):
            value = _value(amounts, j)
            margin += slots[_slot(some[j], _WEIGHT)] * value
            of_factors += slots[_slot(some[j], _FACTOR_STEP)] * value * value
            of_weights += slots[_slot(some[j], _WEIGHT_STEP)] * value * value

        outcome = np.float64(positives[row]), np.float64(negatives[row])
        if loss == losses.SQUARED:
            seen = losses.squared(np.float64(margin), *outcome)
        else:
            seen = losses.logistic(np.float64(margin))
        total += losses.loss(seen, *outcome)
        slope = losses.slope(seen, *outcome) * per_weight
        curvature = losses.curvature(seen, *outcome) * per_weight
        if loss != losses.SQUARED:  # it is flat where it is far wrong
            curvature = max(curvature, abs(slope) / 2)
        # Dividing by how far a whole step would move the margin keeps any rate from overshooting.
        pace = rate / (1 + rate * curvature * (of_factors * max(together, alone) + of_weights))
        decay = pace * penalty * (outcome[0] + outcome[1]) * per_weight
        _step(some, amounts, float32(pace * slope), float32(decay), factors, slots, sums)
    return total


@kernel
def _pair_margins(
    starts: Offsets, ids: Ids, values: Floats, factors: Floats, sums: OutDoubles, out: OutDoubles
) -> None:
    rank = len(sums)
    for row in range(len(out)):
        sums[:], pairs = 0, 0.0
        for j in range(starts[row], starts[row + 1]):
            value, own = np.float64(_value(values, j)), factors[ids[j] * rank :]
            for k in range(rank):  # with each earlier feature, so that nothing has to cancel
                pairs += sums[k] * (own[k] * value)
                sums[k] += own[k] * value
        out[row] = pairs
