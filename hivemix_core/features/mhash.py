"""Hivemall's `mhash`: MurmurHash3 (x86, 32 bits) of a name's UTF-8 bytes, as a number from 1."""

from numbers import Integral

import numpy as np
import pyarrow as pa

from hivemix_core.errors import HivemixError
from hivemix_core.features.terms import buffers
from hivemix_core.jit import Array, Bytes, Offsets, OutIds, kernel

DEFAULT_SLOTS = 1 << 24
_MOST_SLOTS = 2**31 - 1  # a Java int
_SEED, _WORD = 0x9747B28C, 0xFFFFFFFF


def checked_slots(slots: object) -> int:
    if isinstance(slots, bool) or not isinstance(slots, Integral):
        raise HivemixError(f"the number of hashed features must be whole, not {slots!r}.")
    if not 1 <= int(slots) <= _MOST_SLOTS:
        raise HivemixError(f"the number of hashed features is from 1 to {_MOST_SLOTS}.")
    return int(slots)


def slots_of(names: pa.Array, slots: int) -> Array:
    """From 1 to `slots`. The hash is signed, which matters unless `slots` is a power of two."""
    hashes = np.empty(len(names), np.uint32)
    _murmur3(*buffers(names), hashes)
    return hashes.view(np.int32).astype(np.int64) % slots + 1


@kernel
def _murmur3(offsets: Offsets, data: Bytes, hashes: OutIds) -> None:
    """In 64-bit integers, masked to 32 bits before any shift to the right."""
    for i in range(len(hashes)):
        start, stop, state = offsets[i], offsets[i + 1], _SEED
        for at in range(start, stop, 4):
            word = 0
            for nth in range(min(4, stop - at)):
                word |= data[at + nth] << 8 * nth
            word = word * 0xCC9E2D51 & _WORD
            state ^= (word << 15 | word >> 17) * 0x1B873593 & _WORD
            if at + 4 <= stop:
                state = (state << 13 | state >> 19) * 5 + 0xE6546B64 & _WORD
        state ^= stop - start
        state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
        state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
        hashes[i] = state ^ state >> 16
