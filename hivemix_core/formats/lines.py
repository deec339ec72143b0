"""LIBSVM and VW files as a column of lines that points into the mapped file."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hivemix_core.features.numbers import find_either
from hivemix_core.features.terms import from_buffers
from hivemix_core.formats.contents import check_utf8, line_at, line_chunks
from hivemix_core.formats.source import Mapper, Reader
from hivemix_core.intrinsics import SLACK, byte_at
from hivemix_core.jit import Array, Bytes, OutOffsets, kernel
from hivemix_core.layouts import LINE, Layout

_LF, _CR, _SPACE, _HASH = b"\n\r #"


class LinesReader(Reader):
    """Blank lines and comments are not rows: each stays at the tail of the row above it."""

    def __init__(self, name: str, data: pa.Buffer, layout: Layout) -> None:
        super().__init__(name)
        self.data, self.layout = data, layout

    def batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        return mapper(self._batch, line_chunks(self.name, self.data))

    def place(self, row: int) -> str:
        for span in line_chunks(self.name, self.data):
            offsets = self._index(span)[0]
            if row < len(offsets) - 1:
                break
            row -= len(offsets) - 1
        return f"{self.name}, line {line_at(self.data, span[0] + int(offsets[row]))}"

    def _batch(self, span: tuple[int, int]) -> pa.Table:
        check_utf8(self.name, self.data, span)
        return pa.table([from_buffers(*self._index(span))], [LINE])

    def _index(self, span: tuple[int, int]) -> tuple[Array, Array]:
        start, stop = span
        chunk = np.frombuffer(self.data[start : stop + SLACK], np.uint8)
        if stop + SLACK > len(self.data):
            chunk = np.pad(chunk, (0, SLACK))
        offsets = np.empty((stop - start) // 2 + 2, np.int64)
        return offsets[: _find_rows(chunk, stop - start, offsets) + 1].copy(), chunk


@kernel
def _find_rows(data: Bytes, size: int, offsets: OutOffsets) -> int:
    rows = start = at = 0
    while at < size:
        byte = byte_at(data, at)
        if byte > _SPACE:
            if byte != _HASH:
                offsets[rows] = start
                rows += 1
            at = find_either(data, at, size, _LF, _CR)
        else:
            at += 1
            start = at if byte in (_LF, _CR) else start
    offsets[rows] = size
    return rows
