"""What each feature adds to a row's margin, the largest of those, and their sums over the rows.

A feature contributes its weight times its value. In a factorization machine it also takes half of
each pair that it is in. So a row's contributions and the bias add up to its margin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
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
    OutIds,
    kernel,
)
from hivemix_core.members import Lists

ROUNDING = 1e-9  # of a mean square over millions of rows; a variance below this is taken for none
_TERMS_AT_ONCE = 1 << 17  # their contributions stay in the cache
_LOOKAHEAD = 64  # terms
_NO_IDS = np.empty(0, np.uint32)
_NO_LISTS = Lists(np.empty(0, np.int64), _NO_IDS, _NO_IDS, NO_DOUBLES)


@dataclass(frozen=True)
class Weights:
    """By a shard's ids. Those of many labels are in `lists`, and `linear` holds the largest."""

    linear: Array
    lists: Lists = _NO_LISTS
    labels: int = 1
    factor_rows: Array | None = None  # of `factors`
    factors: Array | None = None


class Moments(NamedTuple):
    """Sums over the rows, each times the row's weight."""

    # For each feature: of 1, of its contribution and of that squared. With many labels, of its
    # value in place of its contribution.
    features: Array
    # For each column and label: of its contribution, that squared, and that times all columns'.
    columns: Array


def largest(block: Block, weights: Weights, top: int, labels: Array | None) -> dict[str, Array]:
    """Each row's `top` contributions by size, for its one of the `labels`, and the `rest`.

    The `amounts` are 0 where a row has no more.
    """
    rows, width = len(block.starts) - 1, min(top, int(np.diff(block.starts).max(initial=0)))
    features, amounts = np.zeros((rows, width), np.uint32), np.zeros((rows, width))
    rest = np.empty(rows)
    for some, part, each in _contributions(block, weights):
        if labels is not None:
            _times_label_weights(part.starts, part.ids, labels[some], *weights.lists, each)
        out = features[some].ravel(), amounts[some].ravel(), rest[some]
        _keep_largest(part.starts, part.ids, each, width, *out)
    return {"features": features, "amounts": amounts, "rest": rest}


def moments(block: Block, weights: Weights, masses: Array, columns: Array, count: int) -> Moments:
    """`columns` holds a number below `count` for each feature. With a count of 0 it is unused."""
    sums = Moments(np.zeros((len(weights.linear), 3)), np.zeros((count, weights.labels, 3)))
    parts, (is_met, met) = np.zeros((count + 1) * weights.labels), np.zeros((2, count), np.uint32)
    for some, part, each in _contributions(block, weights):
        terms = part.starts, part.ids, each, masses[some]
        _add_to_features(*terms, sums.features.ravel())
        if count:
            out = parts, is_met, met, sums.columns.ravel()
            _add_to_columns(*terms, columns, *weights.lists, weights.labels, *out)
    return sums


def variances(means: Array, mean_squares: Array) -> Array:
    found = mean_squares - means**2
    return np.where(found > ROUNDING * mean_squares, found, 0)


def _contributions(block: Block, weights: Weights) -> Iterator[tuple[slice, Block, Array]]:
    """Some rows at a time, with each term's contribution; or with many labels, its value."""
    rows = len(block.starts) - 1
    step = _TERMS_AT_ONCE * rows // max(len(block.ids), 1) + 1
    for first in range(0, rows, step):
        starts = block.starts[first : first + step + 1]
        terms = slice(starts[0], starts[-1])
        part = Block(starts - starts[0], block.ids[terms], block.values[terms])
        each = np.empty(len(part.ids))
        _weigh(
            part.ids, part.values, NO_DOUBLES if len(weights.lists.firsts) else weights.linear, each
        )
        if weights.factor_rows is not None and weights.factors is not None:
            tables = weights.factors.ravel(), np.empty(weights.factors.shape[1])
            _add_half_pairs(*part._replace(ids=weights.factor_rows.take(part.ids)), *tables, each)
        yield slice(first, first + step), part, each


@kernel
def _weigh(ids: Ids, values: Floats, weights: Doubles, out: OutDoubles) -> None:
    for j in range(uint64(len(ids))):
        out[j] = (weights[ids[j]] if len(weights) else 1.0) * (values[j] if len(values) else 1.0)


@kernel
def _add_half_pairs(
    starts: Offsets, ids: Ids, values: Floats, factors: Floats, sums: OutDoubles, out: OutDoubles
) -> None:
    rank = len(sums)
    for row in range(len(starts) - 1):
        sums[:] = 0
        for j in range(starts[row], starts[row + 1]):
            value, own = np.float64(values[j]) if len(values) else 1.0, factors[ids[j] * rank :]
            for k in range(rank):
                sums[k] += own[k] * value
        for j in range(starts[row], starts[row + 1]):
            value, own = np.float64(values[j]) if len(values) else 1.0, factors[ids[j] * rank :]
            pairs = 0.0
            for k in range(rank):
                pairs += own[k] * (sums[k] - own[k] * value)
            out[j] += pairs * value / 2


@kernel
def _times_label_weights(
    starts: Offsets,
    ids: Ids,
    labels: Ids,
    firsts: Offsets,
    counts: Ids,
    modelids: Ids,
    weights: Doubles,
    amounts: OutDoubles,
) -> None:
    for row in range(len(labels)):
        for j in range(starts[row], starts[row + 1]):
            weight, first = 0.0, uint64(firsts[ids[j]])
            for k in range(first, first + uint64(counts[ids[j]])):
                weight += weights[k] * (modelids[k] == labels[row])
            amounts[j] *= weight


@kernel
def _keep_largest(
    starts: Offsets,
    ids: Ids,
    amounts: Doubles,
    width: int,
    kept_ids: OutIds,
    kept: OutDoubles,
    rest: OutDoubles,
) -> None:
    """An insertion sort into zeros. Among equals, the earlier term comes first."""
    for row in range(len(rest)):
        first, used, left_out = row * width, 0, 0.0
        for j in range(starts[row], starts[row + 1]):
            size, last = abs(amounts[j]), first + min(used, width - 1)
            if size <= abs(kept[last]):
                left_out += amounts[j]
                continue
            left_out += kept[last]
            while last > first and size > abs(kept[last - 1]):
                kept[last], kept_ids[last] = kept[last - 1], kept_ids[last - 1]
                last -= 1
            kept[last], kept_ids[last] = amounts[j], ids[j]
            used += 1
        rest[row] = left_out


@kernel
def _add_to_features(
    starts: Offsets, ids: Ids, amounts: Doubles, masses: Doubles, sums: OutDoubles
) -> None:
    for row, mass in enumerate(masses):
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            prefetch(sums, 3 * ids[min(j + uint64(_LOOKAHEAD), uint64(len(ids) - 1))])
            at = uint64(3) * ids[j]
            sums[at] += mass
            sums[at + uint64(1)] += mass * amounts[j]
            sums[at + uint64(2)] += mass * amounts[j] ** 2


@kernel
def _add_to_columns(
    starts: Offsets,
    ids: Ids,
    amounts: Doubles,
    masses: Doubles,
    columns: Ids,
    firsts: Offsets,
    counts: Ids,
    modelids: Ids,
    weights: Doubles,
    labels: int,
    parts: OutDoubles,
    is_met: OutIds,
    met: OutIds,
    sums: OutDoubles,
) -> None:
    """`parts` holds a row's contribution by column and label, and last its total by label."""
    width, totals = uint64(labels), parts[len(met) * labels :]
    for row, mass in enumerate(masses):
        found = uint64(0)
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            column = columns[ids[j]]
            if not is_met[column]:
                is_met[column], met[found] = 1, column
                found += uint64(1)
            if len(firsts):
                first = uint64(firsts[ids[j]])
                for k in range(first, first + uint64(counts[ids[j]])):
                    parts[column * width + modelids[k]] += amounts[j] * weights[k]
            else:
                parts[column] += amounts[j]
        for label in range(width):
            total = 0.0
            for i in range(found):
                total += parts[met[i] * width + label]
            totals[label] = total
        for i in range(found):
            is_met[met[i]] = 0
            for label in range(width):
                at = met[i] * width + label
                part, parts[at] = parts[at], 0
                sums[uint64(3) * at] += mass * part
                sums[uint64(3) * at + uint64(1)] += mass * part * part
                sums[uint64(3) * at + uint64(2)] += mass * part * totals[label]
