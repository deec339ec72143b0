"""One table column at a time: its cells as numbers, or spelled as category values."""

import math
import re
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import BadValueError, HivemixError, quoted
from hivemix_core.features.numbers import (
    MINUS,
    POINT,
    ZERO,
    is_digit,
    read_exponent,
    read_number,
    read_sign,
    skip_digits,
    trim,
)
from hivemix_core.features.terms import LARGEST_VALUE, TEXT, buffers, from_buffers, room_for
from hivemix_core.intrinsics import SLACK, byte_at, copy_bytes
from hivemix_core.jit import Array, Bytes, Offsets, OutBytes, OutDoubles, OutOffsets, helper, kernel
from hivemix_core.layouts import single_array

MISSING, NUMBER, PADDED, WORD, INFINITE = range(5)  # PADDED is a number with leading zeros: 0042

# Only among numbers do these mean "missing". Among words, NA is Namibia.
NOT_AVAILABLE = ["na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?", "-"]
INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]
MOST_ZEROS = 40  # that writing out an exponent may add
_GAPS = "' \xa0\u202f"
# Numbers with a decimal comma or grouped thousands, and the way to have them read.
LOCAL_NUMBER = rf"^[-+]?(\d{{1,3}}([,.{_GAPS}]\d{{3}})+(\.\d+)?|[\d.{_GAPS}]*\d,\d+)$"
NAME_THE_MARK = (
    "could have a decimal comma or grouped thousands. Name the decimal mark with "
    "--decimal , or --decimal ."
)


class Numbers(NamedTuple):
    values: Array  # NaN where the cell is missing or a word
    kinds: Array


class Cells:
    """A column of a batch. Typed and text columns that say the same thing read the same."""

    def __init__(self, table: pa.Table, name: str) -> None:
        self.name = name
        self.array = single_array(table[name])
        self._text: pa.Array | None = None

    def text(self) -> pa.Array:
        """Every cell as it is written, with missing ones empty."""
        if self._text is None:
            array = self.array
            try:
                if pa.types.is_floating(array.type):
                    array = pc.if_else(pc.is_nan(array), None, array)
                array = array.cast(TEXT)
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                raise HivemixError(
                    f"column {self.name!r} holds {array.type}, which cannot be read as text or as "
                    "numbers. Leave it out with --ignore."
                ) from error
            self._text = array.fill_null("") if array.null_count else array
        return self._text

    def numbers(self) -> Numbers:
        if pa.types.is_float64(self.array.type):
            values = self.array.to_numpy(zero_copy_only=False)
            kinds = np.full(len(values), NUMBER, np.uint8)
            if not np.isfinite(values).all():
                kinds[np.isnan(values)], kinds[np.isinf(values)] = MISSING, INFINITE
            return Numbers(values, kinds)
        values, kinds = np.empty(len(self.array)), np.empty(len(self.array), np.uint8)
        _read_numbers(*buffers(self.text()), values, kinds)
        if len(rows := np.flatnonzero(kinds == WORD)):
            words = pc.ascii_lower(pc.ascii_trim_whitespace(self.text().take(rows)))
            for kind, spellings in ((MISSING, NOT_AVAILABLE), (INFINITE, INFINITIES)):
                found = pc.is_in(words, pa.array(spellings, TEXT))
                kinds[rows[found.to_numpy(zero_copy_only=False)]] = kind
        return Numbers(values, kinds)

    def checked_numbers(self, words_allowed: bool = False, advice: str = "") -> Numbers:
        numbers = self.numbers()
        if not words_allowed and (words := numbers.kinds == WORD).any():
            word = self.text()[row := int(words.argmax())].as_py()
            is_local = re.match(LOCAL_NUMBER, word.strip()[:100])
            self.refuse_row(
                row, NAME_THE_MARK if is_local else f"is not a number. {advice}".strip()
            )
        self.refuse(numbers.kinds == INFINITE, "is not a finite number.")
        return numbers

    def quantities(self, advice: str = "", limit: float = LARGEST_VALUE) -> Array:
        """Numbers to compute with, NaN where missing."""
        values = self.checked_numbers(advice=advice).values
        self.refuse(np.abs(values) > limit, f"is past the limit of {limit:g}.")
        return values

    def spelled(self, prefix: str = "", numbers: Numbers | None = None) -> pa.Array:
        """Each cell's one spelling, after `prefix`. With `numbers`, 1.5e3 is spelled 1500."""
        offsets, data = buffers(self.text())
        head = np.frombuffer(prefix.encode(), np.uint8)
        kinds = np.empty(0, np.uint8) if numbers is None else numbers.kinds
        room = offsets[-1] - offsets[0] + len(self.array) * len(head)
        room += len(kinds) * (MOST_ZEROS + 2)
        ends, out = np.zeros(len(offsets), np.int64), room_for(room)
        _spell(offsets, data, kinds, np.pad(head, (0, SLACK)), len(head), ends, out)
        return from_buffers(ends, out)

    def refuse(self, bad: Array, problem: str) -> None:
        if bad.any():
            self.refuse_row(int(bad.argmax()), problem)

    def refuse_row(self, row: int, problem: str) -> NoReturn:
        raise BadValueError(row, self.name, f"{quoted(self.array[row].as_py())} {problem}")


@helper
def _content(offsets: Array, data: Array, row: int) -> tuple[int, int]:
    """A cell without the spaces around it. Hive's `\\N` is an empty cell."""
    start, stop = trim(data, offsets[row], offsets[row + 1])
    if stop - start == 2 and data[start] == ord("\\") and data[start + 1] == ord("N"):
        return start, start
    return start, stop


@kernel
def _read_numbers(offsets: Offsets, data: Bytes, values: OutDoubles, kinds: OutBytes) -> None:
    for row in range(len(values)):
        start, stop = _content(offsets, data, row)
        value, end = read_number(data, start, stop)
        if start == stop:
            kinds[row] = MISSING
        elif end < stop:
            value, kinds[row] = math.nan, WORD
        elif math.isinf(value):
            kinds[row] = INFINITE
        elif byte_at(data, start) == ZERO and is_digit(data, start + 1, stop):
            kinds[row] = PADDED
        else:
            kinds[row] = NUMBER
        values[row] = value


@kernel
def _spell(
    offsets: Offsets,
    data: Bytes,
    kinds: Bytes,
    prefix: Bytes,
    prefix_length: int,
    ends: OutOffsets,
    out: OutBytes,
) -> None:
    at = 0
    for row in range(len(ends) - 1):
        start, stop = _content(offsets, data, row)
        at = copy_bytes(prefix, 0, prefix_length, out, at)
        kind = kinds[row] if len(kinds) else WORD
        first = read_sign(data, start, stop)[1]
        point = skip_digits(data, first, stop)
        if kind == NUMBER and (first > start or point < stop):
            at = _write_plainly(data, start, stop, out, at)
        elif kind != MISSING:
            if first < point < stop - 1 and data[point] == POINT and _zeros(data, point + 1, stop):
                stop = point
            at = copy_bytes(data, start, stop, out, at)
        ends[row + 1] = at


@helper
def _zeros(data: Array, start: int, stop: int) -> bool:
    while start < stop and data[start] == ZERO:
        start += 1
    return start == stop


@helper
def _write_plainly(data: Array, start: int, stop: int, out: Array, at: int) -> int:
    """Write a number with no exponent and no spare zeros, moving digits so that none is lost."""
    sign, first = read_sign(data, start, stop)
    point = skip_digits(data, first, stop)
    last = skip_digits(data, point + 1, stop) if point < stop and data[point] == POINT else point
    exponent = read_exponent(data, last, stop)[0]
    if abs(exponent) > MOST_ZEROS:
        return copy_bytes(data, start, stop, out, at)
    while first < last and (data[first] == ZERO or first == point):
        first += 1
    while first < last and (data[last - 1] == ZERO or last - 1 == point):
        last -= 1
    if first == last:
        out[at] = ZERO
        return at + 1
    if sign < 0:
        out[at] = MINUS
        at += 1
    highest = exponent + point - first - (first < point)  # as powers of ten
    lowest = exponent + point - (last - 1) - (last - 1 < point)
    for power in range(max(highest, 0), min(lowest, 0) - 1, -1):
        if power == -1:
            out[at] = POINT
            at += 1
        place = point + exponent - power - (power >= exponent)
        out[at] = data[place] if lowest <= power <= highest else ZERO
        at += 1
    return at
