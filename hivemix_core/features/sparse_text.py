"""Parsers for lines of LIBSVM and Vowpal Wabbit text.

    LIBSVM  label [qid:n] index:value ... [# comment]
    VW      [label [importance]] ['tag]|namespace[:scale] feature[:value] ... |namespace ...

A LIBSVM feature is named by its index as written; a VW one is `namespace^feature`, or `feature`.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import uint64

from hivemix_core.errors import BadValueError, quoted
from hivemix_core.features.growing import Scratch
from hivemix_core.features.numbers import COLON, SPACE, find_either, number_between, skip_digits
from hivemix_core.features.terms import LARGEST_VALUE, Terms, buffers, from_buffers
from hivemix_core.intrinsics import (
    SLACK,
    byte_at,
    copy_bytes,
    find_byte,
    lowest_bit,
    match_bytes,
    read_words,
)
from hivemix_core.jit import (
    NO_FLOATS,
    Array,
    Bytes,
    Offsets,
    OutBytes,
    OutDoubles,
    OutFloats,
    OutOffsets,
    helper,
    kernel,
)
from hivemix_core.limits import LONGEST_NAME, check_row_sizes

_BAR, _HASH, _QUOTE, _CARET, _LF, _CR = b"|#'^\n\r"
_QID = int.from_bytes(b"qid:", "little")

DONE, _NO_ROOM, _BAD_VW, _BAD_LIBSVM, _BAD_IMPORTANCE, _BAD_HEAD, _NO_BAR, _LONG_NAME = range(8)
_LIMIT = f"a finite number up to {LARGEST_VALUE:g}"
_PROBLEMS = {
    _BAD_VW: f"is not a feature. Write 'name' or 'name:value', where the value is {_LIMIT}.",
    _BAD_LIBSVM: f"is not a feature. Write 'index:value', where the value is {_LIMIT}.",
    _BAD_IMPORTANCE: "is not an importance weight, which is a number from 0 up.",
    _BAD_HEAD: "is one field too many before the '|': a label, an importance and a tag may stand "
    "there. A tag starts with a quote or touches the '|'. Initial predictions are not supported.",
    _NO_BAR: "starts a line with no '|' before its features.",
    _LONG_NAME: f"is past the limit of {LONGEST_NAME:,} bytes for a namespace.",
}


class ParsedLines(NamedTuple):
    terms: Terms
    labels: pa.Array  # as written; empty where a line has none
    importances: Array


def parse_lines(lines: pa.Array, dialect: str, scratch: Scratch | None = None) -> ParsedLines:
    """The result lasts until `scratch` is used again."""
    scratch = scratch or Scratch()
    offsets, data = buffers(lines)
    rows, size = len(lines), int(offsets[-1] - offsets[0])
    starts, importances = np.zeros(rows + 1, np.int64), np.ones(rows)
    label_ends, labels = np.zeros(rows + 1, np.int64), scratch.get("labels", size + SLACK, np.uint8)
    ends = scratch.get("ends", size // 2 + 2, np.int64)
    values = scratch.get("values", size // 2 + 1, np.float32)
    parse = parse_vw if dialect == "vw" else parse_libsvm
    status, room = _NO_ROOM, size
    while status == _NO_ROOM:  # repeating the namespace can make the names longer than the text
        room *= 2
        names = scratch.get("names", room + SLACK, np.uint8)
        outputs = (label_ends, labels, importances, starts, ends, names, values)
        status, row, at = parse(offsets, data, *outputs)
    if status != DONE:
        line = data[offsets[row] : offsets[row + 1]].tobytes()
        before, after = line[: at - offsets[row]].decode(), line[at - offsets[row] :].decode()
        word = re.split(r"\s", after, maxsplit=1)[0]
        raise BadValueError(row, len(before) + 1, f"{quoted(word)} {_PROBLEMS[status]}")
    check_row_sizes(np.diff(starts), 1)
    values = values[: starts[-1]]
    values = values if at else NO_FLOATS
    terms = Terms(from_buffers(ends[: starts[-1] + 1], names), starts, values)
    return ParsedLines(terms, from_buffers(label_ends, labels), importances)


def vw_tags(lines: pa.ChunkedArray) -> pa.ChunkedArray:
    tag = r"^(?:[^|]*?\s)??(?:'(?P<quoted>[^|\s]*)\s*|(?P<touching>[^|\s]*))\|"
    found = pc.extract_regex(lines, tag)
    quoted_tag, touching = pc.struct_field(found, 0), pc.struct_field(found, 1)
    return pc.if_else(pc.equal(quoted_tag, ""), touching, quoted_tag)


@helper
def _next_word(data: Array, at: int, stop: int) -> int:
    """Skip spaces. What follows a line break is blank lines and comments, so it is skipped too."""
    while at < stop:
        byte = byte_at(data, at)
        if byte > SPACE:
            break
        at = stop if byte in (_LF, _CR) else at + 1
    return at


@helper
def _read_value(data: Array, at: int, stop: int, closer: int) -> tuple[float, int]:
    """A number that fills the rest of its word, or NaN, and the place after it."""
    end = find_byte(data, at, stop, SPACE, closer, closer)
    return number_between(data, at, end), end


@helper
def _read_vw_word(data: Array, start: int, stop: int) -> tuple[int, float, int]:
    """For `name[:value]`: where the name ends, the value, and where the word ends."""
    colon = find_byte(data, start, stop, SPACE, COLON, _BAR)
    if colon == stop or byte_at(data, colon) != COLON:
        return colon, 1.0, colon
    value, end = _read_value(data, colon + 1, stop, _BAR)
    return colon, value, end


@helper
def _is_pair(data: Array, colon: int, end: int) -> bool:
    return byte_at(data, colon) == COLON and byte_at(data, end) == SPACE


@helper
def _write_name(
    data: Array, space: int, space_end: int, start: int, stop: int, names: Array, at: int
) -> int:
    if space_end > space:
        at = copy_bytes(data, space, space_end, names, at) + 1
        names[uint64(at - 1)] = _CARET
    return copy_bytes(data, start, stop, names, at)


@helper
def _read_namespace(
    data: Array,
    at: int,
    stop: int,
    space: int,
    space_end: int,
    scale: float,
    count: int,
    ends: Array,
    names: Array,
    values: Array,
) -> tuple[int, int, bool]:
    """Append features up to the next bar or bad word. Returns its place and the new count."""
    written, valued = ends[count], scale != 1
    while True:
        at = _next_word(data, at, stop)
        if at == stop:
            break
        # Features with a space after each are the common case, and are found 64 bytes at once.
        base = at
        breaks = match_bytes(data, at, SPACE, COLON, _BAR)
        if at + SLACK < stop:
            breaks |= match_bytes(data, at + SLACK, SPACE, COLON, _BAR) << SLACK
        while breaks:
            name_end = end = base + lowest_bit(breaks)
            value, breaks = scale, breaks & (breaks - 1)
            if end == at or end >= stop:
                break
            if byte_at(data, end) != SPACE:
                end = base + lowest_bit(breaks)
                if not (breaks and end < stop and _is_pair(data, name_end, end)):
                    break
                value, breaks = (
                    scale * number_between(data, name_end + 1, end),
                    breaks & (breaks - 1),
                )
                if not abs(value) <= LARGEST_VALUE:
                    break
                valued |= value != 1
            written = _write_name(data, space, space_end, at, name_end, names, written)
            values[uint64(count)], ends[uint64(count + 1)] = value, written
            at, count = end + 1, count + 1
        if at > base:
            continue
        name_end, value, end = _read_vw_word(data, at, stop)
        if name_end == at or not abs(value * scale) <= LARGEST_VALUE:
            break
        written = _write_name(data, space, space_end, at, name_end, names, written)
        values[uint64(count)], ends[uint64(count + 1)] = value * scale, written
        at, count, valued = end, count + 1, valued or value != 1
    return at, count, valued


@kernel
def parse_vw(
    offsets: Offsets,
    data: Bytes,
    label_ends: OutOffsets,
    labels: OutBytes,
    importances: OutDoubles,
    starts: OutOffsets,
    ends: OutOffsets,
    names: OutBytes,
    values: OutFloats,
) -> tuple[int, int, int]:
    """Returns a status, the row that failed, and the place in `data` where it did.

    On success the place is not needed, and the last number says whether any value is not 1.
    """
    count = valued = ends[0] = 0
    for row in range(len(importances)):
        stop = offsets[row + 1]
        at = first = _next_word(data, offsets[row], stop)
        label_ends[row + 1] = label_ends[row]
        fields = 0
        while at < stop and byte_at(data, at) != _BAR:
            end = find_byte(data, at, stop, SPACE, _BAR, _BAR)
            if byte_at(data, at) == _QUOTE or (end < stop and byte_at(data, end) == _BAR):
                fields = 2  # a tag, which nothing may follow
            elif fields == 0:
                label_ends[row + 1] = copy_bytes(data, at, end, labels, label_ends[row])
            elif fields == 1:
                importances[row] = _read_value(data, at, end, _BAR)[0]
                if not 0 <= importances[row] <= LARGEST_VALUE:
                    if find_either(data, at, stop, _BAR, _BAR) == stop:
                        return _NO_BAR, row, first
                    return _BAD_IMPORTANCE, row, at
            else:
                return _BAD_HEAD, row, at
            fields += 1
            at = _next_word(data, end, stop)
        if at == stop:
            return _NO_BAR, row, first

        while at < stop:  # at a bar
            space = at + 1
            space_end, scale, end = _read_vw_word(data, space, stop)
            if not abs(scale) <= LARGEST_VALUE:
                return _BAD_VW, row, space
            if space_end - space > LONGEST_NAME:
                return _LONG_NAME, row, space
            most_words = (find_either(data, end, stop, _BAR, _BAR) - end) // 2 + 1
            if ends[count] + (stop - end) + most_words * (space_end - at) + SLACK > len(names):
                return _NO_ROOM, row, at
            at, count, has_values = _read_namespace(
                data, end, stop, space, space_end, scale, count, ends, names, values
            )
            valued |= has_values
            if at < stop and byte_at(data, at) != _BAR:
                return _BAD_VW, row, at
        starts[row + 1] = count
    return DONE, 0, valued


@kernel
def parse_libsvm(
    offsets: Offsets,
    data: Bytes,
    label_ends: OutOffsets,
    labels: OutBytes,
    importances: OutDoubles,
    starts: OutOffsets,
    ends: OutOffsets,
    names: OutBytes,
    values: OutFloats,
) -> tuple[int, int, int]:
    """Takes and returns what `parse_vw` does."""
    count = written = valued = ends[0] = 0
    for row in range(len(importances)):
        stop = offsets[row + 1]
        at = _next_word(data, offsets[row], stop)
        end = find_byte(data, at, stop, SPACE, COLON, _HASH)
        if end < stop and byte_at(data, end) == COLON:
            end = at  # no label, as in a file to score
        label_ends[row + 1] = copy_bytes(data, at, end, labels, label_ends[row])
        at = _next_word(data, end, stop)
        while at < stop and byte_at(data, at) != _HASH:
            colon = skip_digits(data, at, stop)
            if colon == at and read_words(data, at, min(at + 4, stop))[0] == _QID:
                end = find_byte(data, at, stop, SPACE, _HASH, _HASH)
            elif at < colon < stop and byte_at(data, colon) == COLON:
                end = find_byte(data, at, stop, SPACE, _HASH, _HASH)  # need not wait for `colon`
                value = number_between(data, colon + 1, end)
                if not abs(value) <= LARGEST_VALUE:
                    return _BAD_LIBSVM, row, at
                written = copy_bytes(data, at, colon, names, written)
                values[uint64(count)] = value
                valued |= value != 1
                count += 1
                ends[uint64(count)] = written
            else:
                return _BAD_LIBSVM, row, at
            at = _next_word(data, end, stop)
        starts[row + 1] = count
    return DONE, 0, valued
