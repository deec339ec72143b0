"""Checking a CSV file's quotes, lest a stray one swallow rows, and cutting it between rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import uint64

from hivemix_core import limits
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import chunk_end, line_at, line_end, too_long
from hivemix_core.formats.dialect import Dialect
from hivemix_core.intrinsics import SLACK, byte_at, lowest_bit, match_bytes
from hivemix_core.jit import Array, Bytes, helper, kernel

IF_QUOTES_ARE_TEXT = "If quotes are ordinary text there, give --format unquoted, or use Parquet."
_QUOTE, _SPACE, _LF, _CR = b'" \n\r'


class StrayQuoteError(HivemixError):
    pass


class Chunks(NamedTuple):
    spans: list[tuple[int, int]]  # a few megabytes of whole rows each
    broken_cell: int | None  # where the first cell with a line break in it starts


def row_chunks(name: str, data: pa.Buffer, start: int, dialect: Dialect) -> Chunks:
    text = np.frombuffer(data, np.uint8)
    marks = ord(dialect.separator), ord(dialect.escape or '"')
    spans, broken_cell = [], None
    while start < len(data):
        at = start
        stop = least = chunk_end(name, data, start)
        while dialect.quoted and at < stop:
            at, closed, broken = _pass_cells(text, at, stop, *marks)
            if not closed:
                raise StrayQuoteError(
                    f"{name}, line {line_at(data, at)}: a quote here is never closed properly. "
                    f"{IF_QUOTES_ARE_TEXT}"
                )
            if broken_cell is None and broken >= 0:
                broken_cell = broken
            if at > stop:
                stop = line_end(name, data, at)
            if stop - least > limits.LONGEST_LINE:
                raise too_long(name, data, least - 1)
        spans.append((start, stop))
        start = stop
    return Chunks(spans, broken_cell)


@helper
def _match(data: Array, start: int, one: int, other: int) -> int:
    """`match_bytes` for a mapped file, which has no room after its end. It may mark NULs."""
    if start + SLACK <= len(data):
        return match_bytes(data, start, 0, one, other)
    found = 0
    for nth in range(len(data) - start):
        found |= (byte_at(data, start + nth) in (one, other)) << nth
    return found


@helper
def _byte_or_line_end(data: Array, at: int) -> int:
    return byte_at(data, at) if uint64(at) < len(data) else _LF


@helper
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LF) | (byte == _CR)


@kernel
def _pass_cells(
    data: Bytes, start: int, stop: int, separator: int, escape: int
) -> tuple[int, bool, int]:
    """Go on to `stop`, or past a quoted cell that holds it, or to one that is not closed properly.

    Returns that place, whether all were closed, and where the first with a line break starts.
    """
    opening = escaped = broken = -1
    while start < stop or (opening >= 0 and start < len(data)):
        marks = _match(data, start, _QUOTE, escape)
        if broken < 0 and (marks or opening >= 0):
            marks |= _match(data, start, _LF, _CR)
        while marks:
            at, marks = start + lowest_bit(marks), marks & (marks - 1)
            byte, following = byte_at(data, at), _byte_or_line_end(data, at + 1)
            if opening < 0:
                if at >= stop:
                    break
                if byte == _QUOTE and _ends_cell(_byte_or_line_end(data, at - 1), separator):
                    opening = at
            elif at == escaped:
                continue
            elif byte == _QUOTE and following != _QUOTE:
                while following == _SPACE != separator:
                    at += 1
                    following = _byte_or_line_end(data, at + 1)
                if not _ends_cell(following, separator):
                    return opening, False, broken
                if at >= stop:
                    return at + 1, True, broken
                opening = -1
            elif byte in (_QUOTE, escape):
                escaped = at + 1
            elif byte and broken < 0:
                broken = opening
        start += SLACK
    return stop if opening < 0 else opening, opening < 0, broken
