"""The 64-bit keys that stand for feature names, and the table that numbers them."""

import numpy as np
import pyarrow as pa
from numba import int64, uint64

from hivemix_core.features.growing import with_room
from hivemix_core.features.terms import BIAS, TEXT, Terms, buffers
from hivemix_core.intrinsics import fold_product, prefetch, read_words
from hivemix_core.jit import Array, Bytes, Keys, Offsets, OutIds, OutKeys, helper, kernel

# None is valid UTF-8, so no name can cancel one and make a factor zero.
_SALTS = np.array(
    [0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53, 0x9E3779B97F4A7CF5, 0xD6E8FEB86659FD93], np.uint64
)
_LOOKAHEAD = 128  # keys; enough to hide a cache miss behind the probes before it
_KEYS_AT_ONCE = 1 << 17
_FULLEST = 0.7


def keys_of(names: pa.Array) -> Array:
    keys = np.empty(len(names), np.uint64)
    hash_names(*buffers(names), keys)
    return keys


def term_keys(terms: Terms) -> Array:
    keys = keys_of(terms.names)
    return keys if terms.picks is None else keys.take(terms.picks)


def bias_key() -> Array:
    return keys_of(pa.array([BIAS], TEXT))


def number_integers(integers: Array) -> tuple[Array, Array]:
    """As `KeyIndex.add`, for those of 32 bits. Arrow's dictionaries take twice as long."""
    keys = integers.astype(np.uint64)
    keys *= _SALTS[2]  # which is odd, so no two agree even in their low bits
    return KeyIndex().add(keys)


def split_by_owner(keys: Array, owners: int) -> list[Array]:
    """For each owner, the places of its keys, in order."""
    places, starts = np.empty(len(keys), np.uint32), np.zeros(owners + 2, np.uint32)
    _sort_by_owner(keys, starts, places)
    return np.split(places, starts[1:owners])


class KeyIndex:
    """Numbers keys from 0 in the order first seen, which keeps frequent features together.

    It is a hash table of 2^bits words, probed in order. A key's top bits say where its probe
    starts, so its slot holds only the others, which leaves room for the id plus one.
    """

    def __init__(self, expected: int = 0) -> None:
        self.size = self.bits = 0
        self._keys = self.slots = np.empty(0, np.uint64)
        self._reserve(expected + 1)

    def keys(self) -> Array:
        return self._keys[: self.size]

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Each key's id, and the places in `keys` of those that are new."""
        ids, fresh = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint32)
        before = self.size
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            self._reserve(self.size + len(some))
            new = fresh[self.size - before :]
            new = new[: _insert(self.slots, self.bits, self.size, some, ids[start:], new)]
            self._keys[self.size : self.size + len(new)] = some[new]
            self.size += len(new)
            new += start
        return ids, fresh[: self.size - before]

    def find(self, keys: Array) -> Array:
        """Each key's id, or `size` where it has none."""
        ids = np.empty(len(keys), np.uint32)
        find_keys(self.slots, self.bits, self.size, keys, ids)
        return ids

    def _reserve(self, count: int) -> None:
        if count > _FULLEST * len(self.slots):
            leap = 2 if self.bits < 21 else 1  # a small table is cheaper to skip than to refill
            self.bits = max(int(count / _FULLEST).bit_length(), self.bits + leap)
            self.slots = np.zeros(1 << self.bits, np.uint64)
            self._keys = with_room(self._keys, self.size, len(self.slots), growth=4)
            unused = np.empty(self.size, np.uint32)
            _insert(self.slots, self.bits, 0, self.keys(), unused, unused)


@kernel
def hash_names(offsets: Offsets, data: Bytes, keys: OutKeys) -> None:
    for i in range(len(keys)):
        start, stop = offsets[i], offsets[i + 1]
        key = uint64(stop - start)
        while True:
            a, b, c, d = read_words(data, start, stop)
            key += fold_product(a ^ _SALTS[0], b ^ _SALTS[1])
            key = fold_product(key + fold_product(c ^ _SALTS[2], d ^ _SALTS[3]), _SALTS[2])
            start += 32
            if start >= stop:
                break
        keys[i] = key


@helper
def _probe(slots: Array, bits: int, keys: Array, i: int) -> int:
    """The slot that holds `keys[i]`, or the free one where it belongs."""
    shift, last = uint64(bits), uint64(len(slots) - 1)
    prefetch(slots, keys[uint64(min(i + _LOOKAHEAD, len(keys) - 1))] >> (uint64(64) - shift))
    key = keys[uint64(i)]
    slot = key >> (uint64(64) - shift)
    while slots[slot] ^ (key << shift) > last and slots[slot]:
        slot = (slot + uint64(1)) & last
    return slot


@kernel
def _insert(slots: OutKeys, bits: int, size: int, keys: Keys, ids: OutIds, fresh: OutIds) -> int:
    added = 0
    for i in range(len(keys)):
        slot = _probe(slots, bits, keys, i)
        if not slots[slot]:
            fresh[uint64(added)] = i
            added += 1
            slots[slot] = keys[i] << uint64(bits) | uint64(size + added)
        ids[i] = (slots[slot] & uint64(len(slots) - 1)) - uint64(1)
    return added


@kernel
def find_keys(slots: Keys, bits: int, absent: int, keys: Keys, ids: OutIds) -> None:
    for i in range(len(keys)):
        found = slots[_probe(slots, bits, keys, i)]
        ids[i] = (found & uint64(len(slots) - 1)) - uint64(1) if found else uint64(absent)


@helper
def _owner(key: int, owners: int) -> int:
    """From the low bits, so that an owner's keys still spread over its table."""
    return int64((key & uint64(0xFFFFFFFF)) * uint64(owners) >> uint64(32))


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
