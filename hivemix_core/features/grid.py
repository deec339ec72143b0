"""Turning columns that have at most one term in a row into rows, all in one pass."""

import numpy as np
from numba import uint64

from hivemix_core.features.growing import Growing
from hivemix_core.features.terms import Terms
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

_ABSENT = 0xFFFFFFFF


class Grid:
    """Its memory serves batch after batch."""

    def __init__(self) -> None:
        self._ids, self._values = Growing(np.uint32), Growing(np.float32)
        self._values_at: list[int] = []  # for each column; -1 where all are 1
        self._rows = 0

    @property
    def columns(self) -> int:
        return len(self._values_at)

    def add(self, terms: Terms, ids: Array) -> None:
        """`ids` are those of the names of `terms`, which are `single`."""
        self._rows = rows = len(terms.starts) - 1
        self._values_at.append(self._values.size if len(terms.values) else -1)
        ids = ids if terms.picks is None else ids.take(terms.picks)
        _spread(terms.starts, ids, _ABSENT, self._ids.room(rows))
        if len(terms.values):
            bits = terms.values.view(np.uint32)
            _spread(terms.starts, bits, 0, self._values.room(rows).view(np.uint32))

    def take_rows(self) -> tuple[Array, Array, Array]:
        """The starts, ids and values of the columns that have been added since the last time."""
        starts, ids = np.empty(self._rows + 1, np.int64), np.empty(self._ids.size, np.uint32)
        values = np.empty(len(ids), np.float32) if self._values.size else NO_FLOATS
        columns = self._ids.array(), self._values.array(), np.array(self._values_at)
        _transpose(*columns, starts, ids, values)
        self._ids.size, self._values.size, self._values_at = 0, 0, []
        return starts, ids[: starts[-1]], values[: starts[-1]]


@kernel
def _spread(starts: Offsets, items: Ids, absent: int, out: OutIds) -> None:
    if len(items) == len(out):
        for row in range(len(out)):
            out[row] = items[row]
    elif not len(items):
        out[:] = absent
    else:
        for row in range(len(out)):
            item = items[uint64(min(starts[row], len(items) - 1))]
            out[row] = absent + (item - absent) * (starts[row + 1] - starts[row])


@kernel
def _transpose(
    ids: Ids,
    values: Floats,
    values_at: Offsets,
    out_starts: OutOffsets,
    out_ids: OutIds,
    out_values: OutFloats,
) -> None:
    rows, at = len(out_starts) - 1, uint64(0)
    out_starts[0] = 0
    for row in range(rows):
        for column in range(len(values_at)):
            out_ids[at] = feature = ids[uint64(column * rows + row)]
            if len(values):
                first = values_at[column]
                out_values[at] = values[uint64(first + row)] if first >= 0 else np.float32(1)
            at += uint64(feature != _ABSENT)
        out_starts[row + 1] = at
