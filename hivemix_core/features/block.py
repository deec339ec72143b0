"""Packing a shard's terms into one CSR block with shard-local feature ids."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core.features.grid import Grid
from hivemix_core.features.growing import Growing, GrowingNames
from hivemix_core.features.keys import KeyIndex, keys_of
from hivemix_core.features.terms import BIAS, TEXT, Terms, starts_of
from hivemix_core.jit import (
    NO_FLOATS,
    Array,
    Floats,
    Ids,
    Offsets,
    OutFloats,
    OutIds,
    OutOffsets,
    helper,
    kernel,
)

_WIDEST_GRID = 200  # columns; a CPU cannot keep its place in many more


class Block(NamedTuple):
    """Rows in CSR form. Id 0 is the bias, which rows hold implicitly.

    No row repeats an id, unless it holds a sequence of words for a net.
    """

    starts: Array  # int64
    ids: Array  # uint32
    values: Array  # float32; empty when all are 1

    def rows(self, wanted: Array) -> "Block":
        """Those that a mask marks."""
        sizes = np.diff(self.starts)
        terms = np.repeat(wanted, sizes)
        values = self.values[terms] if len(self.values) else self.values
        return Block(starts_of(sizes[wanted]), self.ids[terms], values)

    def renumbered(self, ids: Array, scales: Array = NO_FLOATS) -> "Block":
        """Each feature takes its entry in `ids`, where 0 drops it, and its values its scale."""
        starts, kept = np.zeros_like(self.starts), np.empty_like(self.ids)
        values = np.empty(len(kept) if len(self.values) or len(scales) else 0, np.float32)
        _renumber(*self, ids, scales, starts, kept, values)
        return Block(starts, kept[: starts[-1]], values[: starts[-1]])


class BlockBuilder:
    """Takes a shard's rows a batch at a time. `rows` is a guess that saves copying."""

    def __init__(self, rows: int, keep_names: bool) -> None:
        self._expected_rows = rows
        self.index = KeyIndex()
        self.names = GrowingNames() if keep_names else None
        self._starts = Growing(np.int64, rows + 1)
        self._ids, self._values = Growing(np.uint32), Growing(np.float32)
        self._grid = Grid()
        self._starts.extend(np.zeros(1))
        self._ids_of(pa.array([BIAS], TEXT))

    def add(self, pieces: Iterable[Terms]) -> None:
        """Append rows. Each piece holds some of the terms of every one of them."""
        blocks, is_sequence = [], False
        for piece in pieces:
            if self._grid.columns >= (_WIDEST_GRID if piece.single else 1):
                blocks.append(Block(*self._grid.take_rows()))
            if piece.single:
                self._grid.add(piece, self._ids_of(piece.names))
            else:
                blocks.append(self._number(piece))
            is_sequence |= piece.repeats == "stay"
        if self._grid.columns:
            blocks.append(Block(*self._grid.take_rows()))
        batch = blocks[0] if len(blocks) == 1 else _side_by_side(blocks)
        batch = batch if is_sequence else _without_repeats(batch)
        self._starts.extend(batch.starts[1:] + self._ids.size)
        # Room for the rest of the shard at once, unless too few rows have been seen to tell.
        growth = min(max(1.1 * self._expected_rows / self._starts.size, 1.3), 300)
        self._ids.extend(batch.ids, growth)
        if self._values.size or (batch.values != 1).any():
            ones = self._ids.size - self._values.size - len(batch.values)
            self._values.extend(np.broadcast_to(np.float32(1), ones), growth)
            self._values.extend(batch.values, growth)

    def block(self) -> Block:
        return Block(self._starts.array(), self._ids.array(), self._values.array())

    def _ids_of(self, names: pa.Array) -> Array:
        ids, fresh = self.index.add(keys_of(names))
        if self.names and len(fresh):
            self.names.extend(names, fresh)
        return ids

    def _number(self, terms: Terms) -> Block:
        ids = self._ids_of(terms.names)
        ids = ids if terms.picks is None else ids.take(terms.picks)
        block = Block(terms.starts, ids, terms.values)
        if terms.repeats == "count once":
            return _without_repeats(block)._replace(values=NO_FLOATS)
        return block


def _without_repeats(block: Block) -> Block:
    longest = int(np.diff(block.starts).max(initial=1))
    scratch = np.zeros(1 << max(8 * longest, 4095).bit_length(), np.uint32)
    if not _has_repeats(block.starts, block.ids, scratch):
        return block
    scratch[:] = 0
    starts, ids = np.zeros_like(block.starts), np.empty_like(block.ids)
    values = np.empty(len(ids), np.float32)
    _add_up_repeats(*block, scratch, starts, ids, values)
    return Block(starts, ids[: starts[-1]], values[: starts[-1]])


def _side_by_side(blocks: Sequence[Block]) -> Block:
    starts = functools.reduce(np.add, (block.starts for block in blocks))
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
        first, at = uint64(starts[row]), uint64(cursors[row])
        size = uint64(starts[row + 1]) - first
        for j in range(size):
            all_ids[at + j] = ids[first + j]
        for j in range(size if len(values) else uint64(0)):
            all_values[at + j] = values[first + j]
        cursors[row] = at + size


@kernel
def _renumber(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    new_ids: Ids,
    scales: Floats,
    out_starts: OutOffsets,
    out_ids: OutIds,
    out_values: OutFloats,
) -> None:
    count = uint64(0)
    for row in range(len(starts) - 1):
        for j in range(uint64(starts[row]), uint64(starts[row + 1])):
            out_ids[count] = new_ids[ids[j]]
            if len(out_values):
                value = values[j] if len(values) else np.float32(1)
                out_values[count] = value * scales[ids[j]] if len(scales) else value
            count += uint64(out_ids[count] != 0)
        out_starts[row + 1] = count


@helper
def _slot_of(feature: int, ids: Array, row_start: int, recent: Array) -> int:
    """Where `recent` has, or would put, the feature's place in the current row.

    `recent` is a small hash table of places in `ids`, plus one. Those before `row_start` count as
    free, so it is never cleared.
    """
    one, mask = uint64(1), uint64(len(recent) - 1)
    slot = (uint64(feature) * uint64(0x9E3779B1) >> uint64(12)) & mask
    while recent[slot] > row_start and ids[recent[slot] - one] != feature:
        slot = (slot + one) & mask
    return slot


@kernel
def _has_repeats(starts: Offsets, ids: Ids, recent: OutIds) -> bool:
    for row in range(len(starts) - 1):
        first = uint64(starts[row])
        for j in range(first, uint64(starts[row + 1])):
            slot = _slot_of(ids[j], ids, first, recent)
            if recent[slot] > first:
                return True
            recent[slot] = j + uint64(1)
    return False


@kernel
def _add_up_repeats(
    starts: Offsets,
    ids: Ids,
    values: Floats,
    recent: OutIds,
    out_starts: OutOffsets,
    out_ids: OutIds,
    out_values: OutFloats,
) -> None:
    count = 0
    for row in range(len(starts) - 1):
        first = count
        for j in range(starts[row], starts[row + 1]):
            value = values[j] if len(values) else np.float32(1)
            slot = _slot_of(ids[j], out_ids, first, recent)
            if recent[slot] > first:
                out_values[recent[slot] - 1] += value
            else:
                out_ids[count], out_values[count] = ids[j], value
                count += 1
                recent[slot] = count
        out_starts[row + 1] = count
