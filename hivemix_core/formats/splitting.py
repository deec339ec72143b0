"""Finding the rows of delimited text, and splitting any of them into columns.

Arrow's reader takes three times as long, and must parse a whole file before any row can be picked
from it. The text here is UTF-8 whose quotes `quotes.py` has checked. It is a mapped file, which has
no room after its end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core.features.terms import TEXT, starts_of
from hivemix_core.formats.dialect import Dialect
from hivemix_core.intrinsics import SLACK, byte_at, copy_bytes, count_bits, equal_bytes, lowest_bit
from hivemix_core.jit import Array, Bytes, Offsets, OutBytes, OutOffsets, helper, kernel

_TAB, _LF, _CR, _SPACE = b"\t\n\r "
_NO_MARK = 0xFF  # which UTF-8 never holds
_ROWS_FOR_A_GUESS, _GUESSED_FROM = 1000, 16  # one row in so many
_PLACES_AT_ONCE = 64  # a CPU cannot keep its place in many more columns


class OddRow(NamedTuple):
    start: int
    cells: int


class Splitter:
    def __init__(self, data: pa.Buffer, dialect: Dialect, width: int) -> None:
        self._text, self._width = np.frombuffer(data, np.uint8), width
        if len(data) < SLACK:
            self._text = np.pad(self._text, (0, SLACK), constant_values=_LF)
        quote = ord('"') if dialect.quoted else _NO_MARK
        self._marks = ord(dialect.separator), quote, ord(dialect.escape or chr(_NO_MARK))

    def rows(self, span: tuple[int, int], keep_empty: bool) -> Array | OddRow:
        """Where each starts; or the first that has text and is not of the right width."""
        starts = np.empty((span[1] - span[0]) // self._width + 2, np.int64)
        count, cells = _find_rows(self._text, *span, *self._marks, self._width, keep_empty, starts)
        return starts[:count].copy() if cells == self._width else OddRow(int(starts[count]), cells)

    def columns(self, starts: Array, places: Sequence[int]) -> list[pa.Array]:
        """The cells at these places of the rows that have these starts."""
        if not places:
            return []
        distinct = sorted(set(places))
        wanted = np.full(distinct[-1] + 1, -1)
        wanted[distinct] = np.arange(len(distinct))
        ends = np.empty((len(distinct), len(starts) + 1), np.int64)
        data = None
        if len(starts) > _ROWS_FOR_A_GUESS:  # measuring every row takes as long as splitting it
            some = self._sizes(starts[::_GUESSED_FROM].copy(), wanted)
            data = self._split(starts, wanted, 2 * _GUESSED_FROM * some + len(starts), ends)
        if data is None:
            data = self._split(starts, wanted, self._sizes(starts, wanted), ends)
        text = pa.py_buffer(data)
        return [
            pa.Array.from_buffers(TEXT, len(starts), [None, pa.py_buffer(each), text])
            for each in map(ends.__getitem__, wanted[places])
        ]

    def _sizes(self, starts: Array, wanted: Array) -> Array:
        sizes = np.zeros(len(wanted), np.int64)
        _measure(self._text, starts, *self._marks, sizes)
        return sizes[wanted >= 0]

    def _split(self, starts: Array, wanted: Array, sizes: Array, ends: Array) -> Array | None:
        """None if a column's text is longer than its size."""
        bounds = starts_of(sizes + SLACK)
        out, ends[:, 0] = np.empty(bounds[-1], np.uint8), bounds[:-1]
        limits, cursors = bounds[1:] - SLACK, starts.copy()
        for first in range(0, len(wanted), _PLACES_AT_ONCE):
            some = wanted[first : first + _PLACES_AT_ONCE]
            if not _split(self._text, cursors, *self._marks, some, limits, ends.ravel(), out):
                return None
        return out


@helper
def _places_of(text: Array, at: int, byte: int) -> int:
    """`equal_bytes`, which near the end looks at the last 32."""
    inside = min(at, len(text) - SLACK)
    return equal_bytes(text, inside, byte) >> (at - inside)


@helper
def _breaks(text: Array, at: int, byte: int) -> int:
    """A bit for each `byte`, each line end and the end of the text, among 32 places from `at`."""
    found = _places_of(text, at, byte) | _places_of(text, at, _LF) | _places_of(text, at, _CR)
    return found if at + SLACK <= len(text) else found | 1 << (len(text) - at)


@helper
def _byte(text: Array, at: int) -> int:
    return byte_at(text, at) if at < len(text) else _LF


@helper
def _pass_quotes(text: Array, opening: int, quote: int, escape: int) -> tuple[int, bool]:
    """The place after the closing quote, and whether anything before it is escaped."""
    at, escapes = opening + 1, False
    while at < len(text):
        marks = _places_of(text, at, quote) | _places_of(text, at, escape)
        at += lowest_bit(marks) if marks else SLACK
        if marks:
            if byte_at(text, at) == quote and _byte(text, at + 1) != quote:
                return at + 1, escapes
            at, escapes = at + 2, True
    return len(text), escapes


@helper
def _pass_row(text: Array, start: int, separator: int, quote: int, escape: int) -> tuple[int, int]:
    """Where it ends, and its number of cells."""
    at, cells = start, 1
    while True:
        stops = _breaks(text, at, quote)
        cells += count_bits(_places_of(text, at, separator) & ((stops & -stops) - 1))
        if not stops:
            at += SLACK
            continue
        at += lowest_bit(stops)
        if _byte(text, at) != quote:
            return at, cells
        opens = at == start or byte_at(text, at - 1) == separator
        at = _pass_quotes(text, at, quote, escape)[0] if opens else at + 1


@helper
def _has_text(text: Array, start: int, stop: int, separator: int, quote: int) -> bool:
    """Spreadsheets save an empty row as bare separators."""
    inside, may_open = False, True
    for at in range(start, stop):
        byte = byte_at(text, at)
        if byte == quote and (inside or may_open):
            if inside and _byte(text, at + 1) == quote:
                return True
            inside = not inside
        elif (inside or byte != separator) and not (byte == _SPACE or _TAB <= byte <= _CR):
            return True
        may_open = byte == separator and not inside
    return False


@kernel
def _find_rows(
    text: Bytes,
    at: int,
    stop: int,
    separator: int,
    quote: int,
    escape: int,
    width: int,
    keep_empty: bool,
    starts: OutOffsets,
) -> tuple[int, int]:
    """Returns their number, and `width`; or else the width of the row that starts after them."""
    rows = 0
    while at < stop:
        starts[rows] = at
        end, cells = _pass_row(text, at, separator, quote, escape)
        if (keep_empty and cells == width) or _has_text(text, at, end, separator, quote):
            if cells != width:
                return rows, cells
            rows += 1
        at = end + 1 + (_byte(text, end) == _CR and _byte(text, end + 1) == _LF)
    return rows, width


@helper
def _next_break(text: Array, base: int, breaks: int, separator: int) -> tuple[int, int, int]:
    """Take the first of the `_breaks` from `base` on. Returns it, and the new base and breaks."""
    while not breaks:
        base += SLACK
        breaks = _breaks(text, base, separator)
    return base + lowest_bit(breaks), base, breaks & (breaks - 1)


@kernel
def _measure(
    text: Bytes, starts: Offsets, separator: int, quote: int, escape: int, sizes: OutOffsets
) -> None:
    """Add up the lengths of the first cells, as they are written."""
    for at in starts:
        base, breaks = at, _breaks(text, at, separator)
        for place in range(len(sizes)):
            if _byte(text, at) == quote:
                base = _pass_quotes(text, at, quote, escape)[0]
                breaks = _breaks(text, base, separator)
            end, base, breaks = _next_break(text, base, breaks, separator)
            sizes[place] += end - at
            at = end + 1


@helper
def _unescape(text: Array, at: int, stop: int, quote: int, escape: int, out: Array, to: int) -> int:
    """Only a quote or a backslash is escaped, so a null's `\\N` stays as it is."""
    inside = _byte(text, at) == quote
    at += inside
    while at < stop:
        byte, following = byte_at(text, at), _byte(text, at + 1)
        if (byte == escape and following in (quote, escape)) or (inside and byte == quote):
            at += 1
            if byte == quote and following != quote:
                inside = False
                continue
            byte = following
        out[uint64(to)] = byte
        at, to = at + 1, to + 1
    return to


@kernel
def _split(
    text: Bytes,
    starts: OutOffsets,
    separator: int,
    quote: int,
    escape: int,
    wanted: Offsets,
    limits: Offsets,
    ends: OutOffsets,
    out: OutBytes,
) -> bool:
    """`wanted` has each place's column, or -1. A column's text runs on from its first end.

    The `starts` move on to the cells after these.
    """
    stride = len(starts) + 1
    plain_until = len(text) - SLACK if escape == _NO_MARK else -1
    for row, at in enumerate(starts):
        base, breaks = at, _breaks(text, at, separator)
        for column in wanted:
            if _byte(text, at) == quote:
                closed, escapes = _pass_quotes(text, at, quote, escape)
                base, breaks = closed, _breaks(text, closed, separator)
                end, base, breaks = _next_break(text, base, breaks, separator)
                first, last, plain = at + 1, end - 1, end == closed and not escapes
            else:
                end, base, breaks = _next_break(text, base, breaks, separator)
                first, last, plain = at, end, True
            if column >= 0:
                cell = uint64(column * stride + row)
                to = ends[cell]
                if to + end - at > limits[uint64(column)]:
                    return False
                if plain and end <= plain_until:
                    ends[cell + uint64(1)] = copy_bytes(text, first, last, out, to)
                else:
                    ends[cell + uint64(1)] = _unescape(text, at, end, quote, escape, out, to)
            at = end + 1
        starts[row] = at
    return True
