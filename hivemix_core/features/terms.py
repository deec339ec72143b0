"""The features of a batch of rows, by name: what every reader's rows become."""

import functools
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from hivemix_core.intrinsics import SLACK
from hivemix_core.jit import NO_FLOATS, Array, Bytes, Ids, OutIds, OutOffsets, kernel

TEXT = pa.large_string()
BIAS = "(bias)"
LARGEST_VALUE = 1e15  # of a raw feature value, weight or count; squares must add up in float32
_ROOM = np.zeros(SLACK, np.uint8)


class Terms(NamedTuple):
    """Row `i` holds the terms `starts[i]` to `starts[i + 1]`."""

    names: pa.Array
    starts: Array
    values: Array = NO_FLOATS  # float32 for each term; empty when all are 1
    picks: Array | None = None  # each term's place in `names`; None when there is a name a term
    repeats: Literal["add up", "count once", "stay"] = "add up"  # of a feature within a row
    column: str = ""  # of the table that they are from, unless they are a cross
    single: bool = False  # whether it is known that no row has more than one

    def rows(self, wanted: Array) -> "Terms":
        """Those that a mask marks."""
        if self.single and self.starts[-1] == len(wanted):
            kept, starts = wanted, _counting(np.count_nonzero(wanted))
        else:
            sizes = np.diff(self.starts)
            kept, starts = np.repeat(wanted, sizes), starts_of(sizes[wanted])
        values = self.values[kept] if len(self.values) else self.values
        if self.picks is None:
            return self._replace(names=self.names.filter(kept), starts=starts, values=values)
        return self._replace(starts=starts, values=values, picks=self.picks[kept])


def one_per_row(names: pa.Array, picks: Array | None = None) -> Terms:
    starts = _counting(len(names if picks is None else picks))
    return Terms(names, starts, picks=picks, single=True)


def where_present(present: Array, names: list[str], picks: Array) -> Terms:
    """One term, `names[picks[row]]`, in each row that `present` marks."""
    if present.all():
        return one_per_row(pa.array(names, TEXT), picks)
    starts, kept = np.empty(len(picks) + 1, np.int64), np.empty(len(picks), np.uint32)
    _keep_present(present.view(np.uint8), picks.astype(np.uint32, copy=False), starts, kept)
    return Terms(pa.array(names, TEXT), starts, picks=kept[: starts[-1]], single=True)


@functools.lru_cache(maxsize=4)
def _counting(rows: int) -> Array:
    """Every column of a batch shares these starts."""
    starts = np.arange(rows + 1)
    starts.flags.writeable = False
    return starts


@kernel
def _keep_present(present: Bytes, picks: Ids, starts: OutOffsets, kept: OutIds) -> None:
    count = starts[0] = 0
    for row in range(len(picks)):
        kept[np.uint64(count)] = picks[row]
        starts[row + 1] = count = count + present[row]


def starts_of(counts: Array) -> Array:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=starts[1:])
    return starts


def row_of(starts: Array, term: int) -> int:
    return int(np.searchsorted(starts, term, side="right")) - 1


def buffers(text: pa.Array) -> tuple[Array, Array]:
    """The offsets and bytes of a `TEXT` array, as kernels take them: with room after the end."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    content = np.frombuffer(data or b"", np.uint8)
    if len(content) < ends[-1] + SLACK:
        content = np.concatenate([content[ends[0] : ends[-1]], _ROOM])
        ends = ends - ends[0] if ends[0] else ends
    return ends, content


def room_for(size: int) -> Array:
    """Where a kernel can write `size` bytes of text."""
    return np.empty(size + SLACK, np.uint8)


def from_buffers(offsets: Array, data: Array) -> pa.Array:
    return pa.Array.from_buffers(
        TEXT, len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, data))]
    )
