"""Checking a CSV file's quotes, and cutting it between rows.

Arrow does neither. It lets a stray quote swallow the rows below it, and it reads a file with quoted
line breaks on only one thread.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hivemix_core import limits
from hivemix_core.errors import HivemixError
from hivemix_core.formats.contents import chunk_end, line_at, line_end, too_long
from hivemix_core.formats.dialect import Dialect
from hivemix_core.intrinsics import SLACK, byte_at, find_byte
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
def _find(data: Array, at: int, stop: int, at_most: int, one: int, other: int) -> int:
    """`find_byte` for a mapped file, which has no room after its end."""
    at = max(at, find_byte(data, at, min(stop, len(data) - SLACK), at_most, one, other))
    while at < stop and at_most < byte_at(data, at) != one and byte_at(data, at) != other:
        at += 1
    return at


@helper
def _is_between_cells(data: Array, at: int, separator: int) -> bool:
    return not 0 <= at < len(data) or byte_at(data, at) in (separator, _LF, _CR)


@kernel
def _pass_cells(
    data: Bytes, at: int, stop: int, separator: int, escape: int
) -> tuple[int, bool, int]:
    """Go on to `stop`, or past a quoted cell that holds it, or to one that is not closed properly.

    Returns that place, whether all were closed, and where the first with a line break starts.
    """
    size, broken = len(data), -1
    while at < stop:
        opening = _find(data, at, stop, 0, _QUOTE, _QUOTE)
        if opening == stop:
            return stop, True, broken
        at = opening + 1
        if byte_at(data, opening) != _QUOTE or not _is_between_cells(data, opening - 1, separator):
            continue
        while True:
            at = _find(data, at, size, _CR, _QUOTE, escape) + 1
            if at > size:
                return opening, False, broken
            byte, following = byte_at(data, at - 1), byte_at(data, at) if at < size else 0
            if byte == _QUOTE and following != _QUOTE:
                break
            at += byte in (_QUOTE, escape) and following in (_QUOTE, escape)
            if broken < 0 and byte in (_LF, _CR):
                broken = opening
        while at < size and byte_at(data, at) == _SPACE != separator:
            at += 1
        if not _is_between_cells(data, at, separator):
            return opening, False, broken
    return at, True, broken
