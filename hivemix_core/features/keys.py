"""The 64-bit keys that stand for feature names, and the table that numbers them."""

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core.features.terms import BIAS, TEXT, buffers
from hivemix_core.intrinsics import fold_product, prefetch, read_word
from hivemix_core.jit import Array, Bytes, Keys, Offsets, OutIds, OutKeys, helper, kernel

# None is valid UTF-8, so no name can cancel one and make a factor zero.
_SALTS = np.array([0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53, 0x9E3779B97F4A7CF5], np.uint64)
_LOOKAHEAD = 24  # keys; enough to hide a cache miss behind the probes before it
_KEYS_AT_ONCE = 1 << 17


def keys_of(names: pa.Array) -> Array:
    keys = np.empty(len(names), np.uint64)
    _hash_names(*buffers(names), keys)
    return keys


def bias_key() -> Array:
    return keys_of(pa.array([BIAS], TEXT))


def split_by_owner(keys: Array, owners: int) -> list[Array]:
    """For each owner, the places of its keys, in order."""
    places, starts = np.empty(len(keys), np.uint32), np.zeros(owners + 2, np.uint32)
    _sort_by_owner(keys, starts, places)
    return np.split(places, starts[1:owners])


class KeyIndex:
    """Numbers keys from 0 in the order first seen, which keeps frequent features together."""

    def __init__(self, expected: int = 0) -> None:
        self.size = 0
        self._slots = np.zeros(4, np.uint64)  # key, id, key, id, ...; key 0 marks a free slot
        self._reserve(expected)

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Each key's id, and the places in `keys` of those that are new."""
        ids, fresh = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32)
        before = self.size
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            stop = min(start + _KEYS_AT_ONCE, len(keys))
            self._reserve(self.size + stop - start)
            new = fresh[self.size - before :]
            self.size = _insert(self._slots, self.size, keys[:stop], start, ids, new)
        return ids, fresh[: self.size - before]

    def find(self, keys: Array) -> Array:
        """Each key's id, or `size` where it has none."""
        ids = np.empty(len(keys), np.uint32)
        _find(self._slots, self.size, keys, ids)
        return ids

    def _reserve(self, count: int) -> None:
        """Keep the table under 60% full, where probes stay short."""
        if count > 0.6 * len(self._slots) / 2:
            old, self._slots = self._slots, np.zeros(2 * max(3 * count, 2), np.uint64)
            _move(old, self._slots)


@kernel
def _hash_names(offsets: Offsets, data: Bytes, keys: OutKeys) -> None:
    for i in range(len(keys)):
        start, stop = offsets[i], offsets[i + 1]
        key = uint64(stop - start)
        while start < stop:
            low, high = read_word(data, start, stop), read_word(data, start + 8, stop)
            key = fold_product(low ^ _SALTS[0], high ^ _SALTS[1]) + key * _SALTS[2]
            start += 16
        keys[i] = max(fold_product(key, _SALTS[2]), uint64(1))


@helper
def _home(slots: Array, key: int) -> int:
    """High bits choose the slot and low bits the owner, so an owner's keys still spread."""
    return uint64(2) * ((key >> uint64(32)) * uint64(len(slots) >> 1) >> uint64(32))


@helper
def _probe(slots: Array, key: int) -> int:
    """The slot that holds `key`, or the free one where it belongs."""
    slot = _home(slots, key)
    while slots[slot] != key and slots[slot] != 0:
        slot = slot + uint64(2) if slot + uint64(2) < uint64(len(slots)) else uint64(0)
    return slot


@helper
def _probe_nth(slots: Array, keys: Array, i: int) -> int:
    prefetch(slots, _home(slots, keys[uint64(min(i + _LOOKAHEAD, len(keys) - 1))]))
    return _probe(slots, keys[uint64(i)])


@kernel
def _insert(slots: OutKeys, size: int, keys: Keys, start: int, ids: OutIds, fresh: OutIds) -> int:
    added = 0
    for i in range(start, len(keys)):
        slot = _probe_nth(slots, keys, i)
        if slots[slot] == 0:
            slots[slot], slots[slot + uint64(1)] = keys[i], size + added
            fresh[added] = i
            added += 1
        ids[uint64(i)] = slots[slot + uint64(1)]
    return size + added


@kernel
def _find(slots: Keys, absent: int, keys: Keys, ids: OutIds) -> None:
    for i in range(len(keys)):
        slot = _probe_nth(slots, keys, i)
        ids[i] = slots[slot + uint64(1)] if slots[slot] else uint64(absent)


@kernel
def _move(old: Keys, slots: OutKeys) -> None:
    for i in range(0, len(old), 2):
        if old[i]:
            slot = _probe(slots, old[i])
            slots[slot], slots[slot + uint64(1)] = old[i], old[i + 1]


@helper
def _owner(key: int, owners: int) -> int:
    return np.int64((key & uint64(0xFFFFFFFF)) * uint64(owners) >> uint64(32))


@kernel
def _sort_by_owner(keys: Keys, starts: OutIds, places: OutIds) -> None:
    owners = len(starts) - 2
    for key in keys:
        starts[_owner(key, owners) + 2] += 1
    for owner in range(owners):
        starts[owner + 2] += starts[owner + 1]
    for i in range(len(keys)):
        cursor = _owner(keys[i], owners) + 1
        places[starts[cursor]] = i
        starts[cursor] += 1
