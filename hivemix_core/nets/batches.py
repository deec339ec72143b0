"""Laying out a batch of rows as bags of features, which the first layer sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from hivemix_core.features.block import Block
from hivemix_core.features.terms import starts_of
from hivemix_core.intrinsics import fold_product, prefetch
from hivemix_core.jit import Array, Floats, Ids, Offsets, OutFloats, OutIds, OutOffsets, kernel

_LARGEST_VALUE = 4  # Adam's steps do not shrink as values grow
_ROWS_AHEAD = 4  # shuffled rows lie far apart


class Batch(NamedTuple):
    """A bag for each row, and then a bag for each word that is read in order, column by column."""

    bags: Block
    lengths: Array  # (columns read in order, rows)


class Batcher:
    """Multiplies each feature by its scale, and leaves it out if that is 0.

    With no `most_words`, no text is read in order, and a row is one bag.
    """

    def __init__(
        self, block: Block, scales: Array, text_column: Array, most_words: Sequence[int]
    ) -> None:
        self._block, self._scales = block, scales.astype(np.float32)
        self._text_column, self._most_words = text_column, most_words

    def batch(self, rows: Array, dropout: float = 0.0, seed: int = 0) -> Batch:
        """`dropout` is the share of terms to leave out, and `seed` picks them."""
        room = int((self._block.starts[rows + 1] - self._block.starts[rows]).sum())
        starts = np.zeros(len(rows) + 1, np.int64)
        ids, values = np.empty(room, np.uint32), np.empty(room, np.float32)
        _take_rows(*self._block, self._scales, rows, dropout, seed, starts, ids, values)
        taken = Block(starts, ids[: starts[-1]], values[: starts[-1]])
        if not self._most_words:
            return Batch(taken, np.empty((0, len(rows)), np.int64))
        return self._with_words_apart(taken)

    def _with_words_apart(self, taken: Block) -> Batch:
        columns = self._text_column[taken.ids]
        others = np.flatnonzero(columns < 0)
        places, lengths = [others], []
        for column, most in enumerate(self._most_words):
            words = np.flatnonzero(columns == column)
            starts = np.searchsorted(words, taken.starts)
            sizes = np.diff(starts)
            places.append(words[np.arange(len(words)) - np.repeat(starts[:-1], sizes) < most])
            lengths.append(np.minimum(sizes, most))
        order = np.concatenate(places)
        starts = np.r_[np.searchsorted(others, taken.starts), len(others) + 1 : len(order) + 1]
        return Batch(Block(starts, taken.ids[order], taken.values[order]), np.stack(lengths))


def feature_scales(block: Block, rows: Array, features: int) -> Array:
    """What keeps each feature's values within bounds. It is 0 for one that these rows lack."""
    largest = np.zeros(features, np.float32)
    _find_largest(*block, rows, largest)
    return (largest > 0) / np.maximum(largest / _LARGEST_VALUE, 1)


def transposed(bags: Block, scratch: Array) -> tuple[Array, Block]:
    """The features that occur, and the bags of each. `scratch` is a zero for every feature."""
    features, sizes = np.empty_like(bags.ids), np.zeros(len(bags.ids), np.int64)
    places = np.empty_like(bags.ids)
    count = _number_features(bags.ids, scratch, features, sizes, places)
    starts = starts_of(sizes[:count])
    by_feature = Block(starts, np.empty_like(bags.ids), np.empty_like(bags.values))
    _deal_terms(bags.starts, places, bags.values, starts.copy(), by_feature.ids, by_feature.values)
    return features[:count], by_feature


@kernel
def _find_largest(
    starts: Offsets, ids: Ids, values: Floats, rows: Offsets, largest: OutFloats
) -> None:
    for row in rows:
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            largest[ids[j]] = max(largest[ids[j]], abs(values[j]) if len(values) else np.float32(1))


@kernel
def _take_rows(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    scales: Floats,
    rows: Offsets,
    dropout: float,
    seed: int,
    out_starts: OutOffsets,
    out_ids: OutIds,
    out_values: OutFloats,
) -> None:
    count, state, least = uint64(0), uint64(seed), uint64(dropout * 2.0**32)
    boost = np.float32(1 / (1 - dropout))
    for i in range(len(rows)):
        ahead = rows[min(i + _ROWS_AHEAD, len(rows) - 1)]
        for place in range(starts[ahead], starts[ahead + 1], 16):
            prefetch(ids, place)
            if len(values):
                prefetch(values, place)
        for j in range(uint64(starts[rows[i]]), uint64(starts[rows[i] + 1])):
            state += uint64(0xA0761D6478BD642F)  # the wyrand generator
            draw = fold_product(state, state ^ uint64(0xE7037ED1A0B428DB)) >> uint64(32)
            scale = scales[ids[j]] * boost
            out_ids[count], out_values[count] = ids[j], values[j] * scale if len(values) else scale
            count += uint64(scale != 0) & uint64(draw >= least)
        out_starts[i + 1] = count


@kernel
def _number_features(
    ids: Ids, numbers: OutIds, features: OutIds, sizes: OutOffsets, places: OutIds
) -> int:
    count = 0
    for j in range(len(ids)):
        feature, number = ids[j], numbers[ids[j]]
        features[count] = feature  # kept only if it is new, which no branch could guess
        count += number == 0
        numbers[feature] = number = number if number else np.uint32(count)
        places[j] = number - 1
        sizes[places[j]] += 1
    for place in range(count):
        numbers[features[place]] = 0
    return count


@kernel
def _deal_terms(
    starts: Offsets,
    places: Ids,
    values: Floats,
    cursors: OutOffsets,
    out_bags: OutIds,
    out_values: OutFloats,
) -> None:
    for bag in range(len(starts) - 1):
        for j in range(uint64(starts[bag]), uint64(starts[bag + 1])):
            at = uint64(cursors[places[j]])
            out_bags[at], out_values[at] = bag, values[j]
            cursors[places[j]] += 1
