"""Arrays that grow in place. Gathering pieces and joining them would touch twice the memory."""

import numpy as np
import pyarrow as pa

from hivemix_core.features.terms import buffers, from_buffers
from hivemix_core.intrinsics import SLACK, copy_bytes
from hivemix_core.jit import Array, Bytes, Ids, Offsets, OutBytes, OutOffsets, kernel


def with_room(array: Array, used: int, needed: int, growth: float) -> Array:
    if needed <= len(array):
        return array
    larger = np.empty(int(needed * growth), array.dtype)  # pages cost nothing until written
    larger[:used] = array[:used]
    return larger


class Growing:
    def __init__(self, dtype: type, expected: int = 0) -> None:
        self._array: Array = np.empty(expected, dtype)
        self.size = 0

    def extend(self, more: Array, growth: float = 2) -> None:
        self.room(len(more), growth)[:] = more

    def room(self, count: int, growth: float = 2) -> Array:
        """That many more items, for the caller to fill."""
        self._array = with_room(self._array, self.size, self.size + count, growth)
        self.size += count
        return self._array[self.size - count : self.size]

    def array(self) -> Array:
        return self._array[: self.size]


class Scratch:
    """Arrays that serve batch after batch. The system would have to zero new ones each time."""

    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}

    def get(self, name: str, size: int, dtype: type) -> Array:
        """At least `size` items, holding anything."""
        self._arrays[name] = with_room(self._arrays.get(name, np.empty(0, dtype)), 0, size, 2)
        return self._arrays[name]


class GrowingNames:
    def __init__(self) -> None:
        self._ends, self._data, self._size = np.zeros(1, np.int64), np.empty(0, np.uint8), 0

    def extend(self, names: pa.Array, places: Array) -> "GrowingNames":
        """Append the names at `places`."""
        offsets, data = buffers(names)
        used = self._ends[self._size]
        needed = used + _total_length(offsets, places) + SLACK
        growth = 8 if self._size else 1  # many are filled only once
        self._ends = with_room(self._ends, self._size + 1, self._size + 1 + len(places), growth)
        self._data = with_room(self._data, used, needed, growth)
        _append_names(offsets, data, places, self._ends[self._size :], self._data)
        self._size += len(places)
        return self

    def array(self) -> pa.Array:
        ends = self._ends[: self._size + 1]
        return from_buffers(ends, self._data[: ends[-1] + SLACK])


@kernel
def _total_length(offsets: Offsets, places: Ids) -> int:
    length = 0
    for place in places:
        length += offsets[place + 1] - offsets[place]
    return length


@kernel
def _append_names(
    offsets: Offsets, data: Bytes, places: Ids, ends: OutOffsets, out: OutBytes
) -> None:
    at = ends[0]
    for i, place in enumerate(places):
        ends[i + 1] = at = copy_bytes(data, offsets[place], offsets[place + 1], out, at)
