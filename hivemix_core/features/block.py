"""Packing a shard's terms into one CSR block with shard-local feature ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core.features.keys import KeyIndex, keys_of
from hivemix_core.features.terms import BIAS, TEXT, Terms
from hivemix_core.jit import (
    NO_FLOATS,
    Array,
    Floats,
    Ids,
    Offsets,
    OutFloats,
    OutIds,
    OutOffsets,
    kernel,
)


class Block(NamedTuple):
    """Rows in CSR form. No row repeats an id. Id 0 is the bias, which rows hold implicitly."""

    starts: Array  # int64
    ids: Array  # uint32
    values: Array  # float32; empty when all are 1


class BlockBuilder:
    """Takes a shard's rows a batch at a time. `rows` is a guess that saves copying."""

    def __init__(self, rows: int, keep_names: bool) -> None:
        self._expected_rows, self._keep_names = rows, keep_names
        self._index = KeyIndex()
        self._keys: list[Array] = []
        self._names: list[pa.Array] = []
        self._rows = self._terms = 0
        self._starts = np.zeros(1, np.int64)
        self._ids, self._values = np.empty(0, np.uint32), NO_FLOATS
        self._ids_of(pa.array([BIAS], TEXT))

    def add(self, pieces: Sequence[Terms]) -> None:
        """Append rows. Each piece holds some of the terms of every one of them."""
        blocks = [self._number(piece) for piece in pieces]
        batch = blocks[0] if len(blocks) == 1 else _side_by_side(blocks)
        rows = self._rows + len(batch.starts) - 1
        growth = max(1.1 * self._expected_rows / max(rows, 1), 1.3)
        self._starts = _with_room(self._starts, self._rows + 1, rows + 1, growth)
        self._ids = _with_room(self._ids, self._terms, self._terms + len(batch.ids), growth)

        values = np.empty(len(batch.ids), np.float32)
        longest = int(np.diff(batch.starts).max(initial=1))
        recent = np.zeros(1 << (max(8 * longest, 4096).bit_length() - 1), np.uint32)
        ends = self._starts[self._rows + 1 : rows + 1]
        count = _add_up_repeats(*batch, recent, ends, self._ids[self._terms :], values)
        ends += self._terms
        if len(self._values) or len(batch.values) or count < len(batch.ids):
            self._append_values(values[:count], growth)
        self._rows, self._terms = rows, self._terms + count

    def block(self) -> Block:
        terms = self._terms
        return Block(self._starts[: self._rows + 1], self._ids[:terms], self._values[:terms])

    def keys(self) -> Array:
        return np.concatenate(self._keys)

    def names(self) -> pa.Array:
        return pa.concat_arrays(self._names)

    def _ids_of(self, names: pa.Array) -> Array:
        keys = keys_of(names)
        ids, fresh = self._index.add(keys)
        self._keys.append(keys[fresh])
        if self._keep_names:
            self._names.append(names.take(fresh))
        return ids

    def _number(self, terms: Terms) -> Block:
        ids = self._ids_of(terms.names)
        return Block(terms.starts, ids if terms.picks is None else ids[terms.picks], terms.values)

    def _append_values(self, values: Array, growth: float) -> None:
        if not len(self._values):
            if (values == 1).all():
                return
            self._values = np.ones(self._terms, np.float32)
        end = self._terms + len(values)
        self._values = _with_room(self._values, self._terms, end, growth)
        self._values[self._terms : end] = values


def _with_room(array: Array, used: int, needed: int, growth: float) -> Array:
    if needed <= len(array):
        return array
    larger = np.empty(int(needed * growth), array.dtype)  # pages cost nothing until written
    larger[:used] = array[:used]
    return larger


def _side_by_side(blocks: Sequence[Block]) -> Block:
    starts = np.sum([block.starts for block in blocks], axis=0)
    valued = any(len(block.values) for block in blocks)
    ids = np.empty(starts[-1], np.uint32)
    values = np.ones(starts[-1] if valued else 0, np.float32)
    cursors = starts[:-1].copy()
    for block in blocks:
        _interleave(*block, cursors, ids, values)
    return Block(starts, ids, values)


@kernel
def _interleave(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    cursors: OutOffsets,
    all_ids: OutIds,
    all_values: OutFloats,
) -> None:
    for row in range(len(cursors)):
        j, stop, at = uint64(starts[row]), uint64(starts[row + 1]), uint64(cursors[row])
        while j < stop:
            all_ids[at] = ids[j]
            if len(values):
                all_values[at] = values[j]
            j, at = j + uint64(1), at + uint64(1)
        cursors[row] = at


@kernel
def _add_up_repeats(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    recent: OutIds,
    ends: OutOffsets,
    out_ids: OutIds,
    out_values: OutFloats,
) -> int:
    """Copy rows, merging a row's terms that share an id. Returns the number of terms left.

    `recent` is a small hash table of output positions plus one. Those from before the current
    row count as free, so it is never cleared.
    """
    one, mask = uint64(1), uint64(len(recent) - 1)
    count = uint64(0)
    for row in range(len(ends)):
        first = count
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            feature = ids[j]
            value = values[j] if len(values) else np.float32(1)
            slot = (uint64(feature) * uint64(0x9E3779B1) >> uint64(12)) & mask
            while recent[slot] > first and out_ids[recent[slot] - one] != feature:
                slot = (slot + one) & mask
            if recent[slot] > first:
                out_values[recent[slot] - one] += value
            else:
                out_ids[count], out_values[count] = feature, value
                count += one
                recent[slot] = count
        ends[row] = count
    return np.int64(count)
