"""Examples as the text that a query pipes to a script, and the weights that come back.

    shard <TAB> row id <TAB> label <TAB> row weight <TAB> features <TAB> weights

Both lists hold `name` or `name:number`, with Hive's \\x02 between the items. NULL is `\\N`. A line
with weights and no label is not a row: it only says where learning starts. A character that would
break a line or a list travels as a stand-in, which is a Unicode noncharacter.
"""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BufferedIOBase
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import uint64

from hivemix_core.errors import HivemixError, quoted
from hivemix_core.features.block import Block
from hivemix_core.features.growing import Scratch, with_room
from hivemix_core.features.numbers import COLON, read_number, trim
from hivemix_core.features.terms import LARGEST_VALUE, TEXT, Terms, buffers, from_buffers
from hivemix_core.intrinsics import SLACK, byte_at, copy_bytes, find_byte
from hivemix_core.jit import (
    NO_FLOATS,
    Array,
    Bytes,
    OutBytes,
    OutFloats,
    OutOffsets,
    helper,
    kernel,
)

STAND_INS = dict(zip("\t\n\r\x02:\\", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5", strict=True))
_TAB, _LF, _ITEM, _BACKSLASH = b"\t\n\x02\\"
_CHUNK_BYTES = 2 << 20
_FINE, _BAD_LINE, _BAD_ORDER, _BAD_LABEL, _BAD_WEIGHT, _BAD_ITEM = range(6)
_PROBLEMS = {
    _BAD_LINE: "is not a shard, row id, label, weight, features and weights, with tabs between",
    _BAD_ORDER: "is repeated or out of order. Send the rows with SORT BY shard, row_id",
    _BAD_LABEL: "has a label that is neither -1 nor a number from 0 to 1",
    _BAD_WEIGHT: "has a row weight that is not a number from 0 up",
    _BAD_ITEM: "has a feature that is neither 'name' nor 'name:number'",
}


class Lines(NamedTuple):
    """Some lines of one shard. The arrays last until the next are read."""

    shard: int
    features: Terms
    positives: Array
    negatives: Array
    weights: Terms  # all the lists together


def with_stand_ins(names: pa.Array) -> pa.Array:
    if len(taken := names.filter(pc.match_substring_regex(names, "[\ufdd0-\ufdd5]"))):
        raise HivemixError(
            f"the feature {quoted(taken[0].as_py())} holds one of U+FDD0 to U+FDD5, which the "
            "relational plan keeps for its own use."
        )
    offsets, data = buffers(names)
    present = np.bincount(data[offsets[0] : offsets[-1]], minlength=128)
    for character, stand_in in STAND_INS.items():
        if present[ord(character)]:
            names = pc.replace_substring(names, character, stand_in)
    return names


def without_stand_ins(names: pa.ChunkedArray) -> pa.ChunkedArray:
    for character, stand_in in STAND_INS.items():
        names = pc.replace_substring(names, stand_in, character)
    return names


def feature_lists(block: Block, names: pa.Array, start: int, stop: int) -> pa.Array:
    """The `features` field of some of a block's rows."""
    starts = block.starts[start : stop + 1]
    span = slice(starts[0], starts[-1])
    items = names.take(block.ids[span])
    if len(values := block.values[span]):
        numbers = pa.array(values, mask=values == 1).cast(TEXT)
        items = pc.binary_join_element_wise(items, numbers, _text(":"), null_handling="skip")
    return pc.binary_join(pa.LargeListArray.from_arrays(starts - starts[0], items), _text("\x02"))


def weight_lines(names: pa.Array, weights: Array) -> memoryview:
    """`feature <TAB> weight` for each."""
    ends = pc.binary_join_element_wise(pa.array(weights).cast(TEXT), _text("\n"), _text(""))
    offsets, data = buffers(pc.binary_join_element_wise(names, ends, _text("\t")))
    return data[offsets[0] : offsets[-1]].data


def read_lines(stream: BufferedIOBase) -> Iterator[Lines]:
    """A thread reads and parses one batch ahead."""
    batches = _parsed(stream)
    with ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(next, batches, None)
        while lines := ahead.result():
            ahead = thread.submit(next, batches, None)
            yield lines


def _parsed(stream: BufferedIOBase) -> Iterator[Lines]:
    scratches, last = itertools.cycle([Scratch(), Scratch()]), np.full(2, -1)
    for data, size in _whole_lines(stream):
        at = 0
        while at < size:
            scratch = next(scratches)
            rows, items = size // 6 + 2, size + 2
            starts = scratch.get("starts", rows, np.int64)
            masses = scratch.get("masses", 2 * rows, np.float32)
            features, weights = (_room(scratch, name, items) for name in ("features", "weights"))
            counts = np.zeros(3, np.int64)
            status, at = _parse(data, at, size, last, counts, starts, masses, *features, *weights)
            if status != _FINE:
                line = data[at : min(at + 400, size)].tobytes().partition(b"\n")[0]
                raise HivemixError(
                    f"the line {quoted(line.decode(errors='replace'))} {_PROBLEMS[status]}."
                )
            rows, valued, listed = counts.tolist()
            terms = _terms(starts[: rows + 1], *features)
            terms = terms if valued else terms._replace(values=NO_FLOATS)
            start = _terms(np.array([0, listed]), *weights)
            positives, negatives = masses[: 2 * rows].reshape(-1, 2).T
            yield Lines(int(last[0]), terms, positives, negatives, start)


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


def _room(scratch: Scratch, name: str, size: int) -> tuple[Array, Array, Array]:
    kinds = (np.int64, np.uint8, np.float32)
    ends, names, values = (scratch.get(f"{name} {kind}", size + SLACK, kind) for kind in kinds)
    ends[0] = 0
    return ends, names, values


def _terms(starts: Array, ends: Array, names: Array, values: Array) -> Terms:
    return Terms(from_buffers(ends[: starts[-1] + 1], names), starts, values[: starts[-1]])


def _whole_lines(stream: BufferedIOBase) -> Iterator[tuple[Array, int]]:
    """One buffer, again and again, and how much of it is lines."""
    data, held = np.empty(0, np.uint8), 0
    while True:
        data = with_room(data, held, held + _CHUNK_BYTES + SLACK, 2)
        count = stream.readinto(data[held : held + _CHUNK_BYTES].data)
        if not count:
            data[held] = _LF
            yield data, held and held + 1
            return
        size, held = _after_last_break(data, held, held + count), held + count
        if size:
            yield data, size
            data[: held - size], held = data[size:held], held - size


@kernel
def _after_last_break(data: Bytes, start: int, stop: int) -> int:
    while stop > start and data[stop - 1] != _LF:
        stop -= 1
    return stop if stop > start else 0


@helper
def _is_null(data: Array, at: int, size: int) -> bool:
    return (
        byte_at(data, at) == _BACKSLASH
        and at + 2 < size
        and byte_at(data, at + 1) == ord("N")
        and byte_at(data, at + 2) in (_TAB, _LF)
    )


@helper
def _read_field(data: Array, at: int, size: int) -> tuple[float, int]:
    """A number, NaN for NULL, or infinity for anything else; and where the next field starts."""
    if _is_null(data, at, size):
        value, end = math.nan, at + 2
    else:
        value, end = read_number(data, at, size)
        if end == at or byte_at(data, end) != _TAB:
            value, end = math.inf, find_byte(data, at, size, 0, _TAB, _LF)
    return value, end + (byte_at(data, end) == _TAB)


@helper
def _read_list(
    data: Array, at: int, size: int, count: int, ends: Array, names: Array, values: Array
) -> tuple[int, int, bool]:
    """Append items. Returns the place after them, or -1; the new count; and if any has a value."""
    written, valued = ends[count], False
    if _is_null(data, at, size):
        return at + 2, count, valued
    while byte_at(data, at) != _TAB and byte_at(data, at) != _LF:
        end = find_byte(data, at, size, _LF, COLON, COLON)
        while byte_at(data, end) < _TAB and byte_at(data, end) != _ITEM:
            end = find_byte(data, end + 1, size, _LF, COLON, COLON)
        value, stop = 1.0, end
        if byte_at(data, end) == COLON:
            stop = find_byte(data, end, size, _LF, _LF, _LF)
            first, last = trim(data, end + 1, stop)
            value, after = read_number(data, first, last)
            if after < last or not abs(value) <= LARGEST_VALUE:
                return -1, count, valued
            valued = True
        if end == at:
            return -1, count, valued
        written = copy_bytes(data, at, end, names, written)
        values[uint64(count)], ends[uint64(count + 1)] = value, written
        at, count = stop + (byte_at(data, stop) == _ITEM), count + 1
    return at, count, valued


@kernel
def _parse(
    data: Bytes,
    at: int,
    size: int,
    last: OutOffsets,
    counts: OutOffsets,
    starts: OutOffsets,
    masses: OutFloats,
    ends: OutOffsets,
    names: OutBytes,
    values: OutFloats,
    weight_ends: OutOffsets,
    weight_names: OutBytes,
    weights: OutFloats,
) -> tuple[int, int]:
    """Read lines until the shard changes. Returns a status, and the line that it stopped at.

    `last` is the latest shard and row id. `counts` gets the rows, whether any feature has a value,
    and the listed weights.
    """
    first, rows, terms, listed = at, 0, 0, 0
    starts[0] = 0
    while at < size:
        line = at
        shard, at = _read_field(data, at, size)
        row_id, at = _read_field(data, at, size)
        label, at = _read_field(data, at, size)
        weight, at = _read_field(data, at, size)
        if not 0 <= shard < 2**31 or math.isinf(row_id) or byte_at(data, at) == _LF:
            return _BAD_LINE, line
        if shard < last[0] or (shard == last[0] and 0 <= row_id <= last[1]):
            return _BAD_ORDER, line
        if shard > last[0]:
            if line > first:
                return _FINE, line
            last[0], last[1] = shard, -1
        before = listed
        at, terms, valued = _read_list(data, at, size, terms, ends, names, values)
        if at >= 0:
            if byte_at(data, at) != _TAB:
                return _BAD_LINE, line
            at, listed, _ = _read_list(
                data, at + 1, size, listed, weight_ends, weight_names, weights
            )
        if at < 0 or byte_at(data, at) != _LF:
            return _BAD_ITEM if at < 0 else _BAD_LINE, line
        at += 1
        if not (math.isnan(label) and listed > before and terms == starts[rows]):
            if not (0 <= label <= 1 or label == -1):
                return _BAD_LABEL, line
            if not 0 <= weight <= LARGEST_VALUE**2:
                return _BAD_WEIGHT, line
            share = max(label, 0.0)
            masses[2 * rows], masses[2 * rows + 1] = weight * share, weight * (1 - share)
            rows += 1
            starts[rows] = terms
            last[1] = row_id if row_id >= 0 else last[1]
        counts[0], counts[1], counts[2] = rows, counts[1] | valued, listed
    return _FINE, at
