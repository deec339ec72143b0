"""One table column at a time: its cells as numbers, or spelled as category values."""

import math
import re
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.errors import BadValueError, HivemixError, quoted
from hivemix_core.features.numbers import (
    EXACT_DIGITS,
    MINUS,
    POINT,
    SPACE,
    ZERO,
    eight_digits,
    is_digit,
    leading_digits,
    number_between,
    read_exponent,
    read_sign,
    skip_digits,
    trim,
    write_integer,
)
from hivemix_core.features.terms import LARGEST_VALUE, TEXT, buffers, from_buffers, room_for
from hivemix_core.intrinsics import SLACK, byte_at, copy_bytes, lowest_bit, match_bytes
from hivemix_core.jit import Array, Bytes, Offsets, OutBytes, OutDoubles, OutOffsets, helper, kernel
from hivemix_core.layouts import single_array

MISSING, NUMBER, PADDED, WORD, INFINITE = range(5)  # PADDED is a number with leading zeros: 0042

# Only among numbers do these mean "missing". Among words, NA is Namibia.
NOT_AVAILABLE = ["na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?", "-"]
INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]
MOST_ZEROS = 40  # that writing out an exponent may add
_BACKSLASH = ord("\\")
_NAN_IF = np.array([0, math.nan])
_NO_KINDS = np.empty(0, np.uint8)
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
        self._buffers: tuple[Array, Array] | None = None
        kind = self.array.type
        self._is_integer = pa.types.is_integer(kind) and not pa.types.is_uint64(kind)

    def text(self) -> pa.Array:
        """Every cell as it is written, with missing ones empty."""
        if self._text is None:
            array = self.array
            try:
                if pa.types.is_floating(array.type):
                    array = pc.if_else(pc.is_nan(array), None, array)
                array = array if array.type == TEXT else array.cast(TEXT)
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                raise HivemixError(
                    f"column {self.name!r} holds {array.type}, which cannot be read as text or as "
                    "numbers. Leave it out with --ignore."
                ) from error
            self._text = array.fill_null("") if array.null_count else array
        return self._text

    def are_integers(self) -> bool:
        """True only if every cell is missing or a whole number that has no other spelling."""
        return self._is_integer or _are_digits(*self._bytes())

    def numbers(self) -> Numbers:
        if pa.types.is_float64(self.array.type):
            values = self.array.to_numpy(zero_copy_only=False)
            kinds = np.full(len(values), NUMBER, np.uint8)
            if not np.isfinite(values).all():
                kinds[np.isnan(values)], kinds[np.isinf(values)] = MISSING, INFINITE
            return Numbers(values, kinds)
        values, kinds = np.empty(len(self.array)), np.empty(len(self.array), np.uint8)
        if self._is_integer and _widen(*self._integers(), values, kinds):
            return Numbers(values, kinds)
        if _read_numbers(*self._bytes(), values, kinds):
            rows = np.flatnonzero(kinds == WORD)
            words = pc.ascii_lower(pc.ascii_trim_whitespace(self.text().take(rows)))
            found = pc.index_in(words, pa.array([*NOT_AVAILABLE, *INFINITIES], TEXT))
            if found.null_count < len(found):
                missing = found.drop_null().to_numpy() < len(NOT_AVAILABLE)
                rows = rows[found.is_valid().to_numpy(zero_copy_only=False)]
                kinds[rows] = np.where(missing, MISSING, INFINITE)
        return Numbers(values, kinds)

    def checked_numbers(self, words_allowed: bool = False, advice: str = "") -> Numbers:
        numbers = self.numbers()
        if numbers.kinds.max(initial=0) < WORD:
            return numbers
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
        head, rows = prefix.encode(), len(self.array)
        padded = np.frombuffer(head + bytes(SLACK), np.uint8)
        ends = np.empty(rows + 1, np.int64)
        if self._is_integer:
            out = room_for(rows * (len(head) + len(str(-(2**63)))))
            _spell_integers(*self._integers(), padded, len(head), ends, out)
        else:
            offsets, data = self._bytes()
            kinds = _NO_KINDS if numbers is None else numbers.kinds
            room = offsets[-1] - offsets[0] + rows * len(head) + len(kinds) * (MOST_ZEROS + 2)
            _spell(offsets, data, kinds, padded, len(head), ends, out := room_for(room))
        return from_buffers(ends, out)

    def refuse(self, bad: Array, problem: str) -> None:
        if bad.any():
            self.refuse_row(int(bad.argmax()), problem)

    def refuse_row(self, row: int, problem: str) -> NoReturn:
        raise BadValueError(row, self.name, f"{quoted(self.array[row].as_py())} {problem}")

    def _bytes(self) -> tuple[Array, Array]:
        self._buffers = self._buffers or buffers(self.text())
        return self._buffers

    def _integers(self) -> tuple[Array, Array]:
        """The cells, and 1 for each that is present; or nothing, if all are."""
        array, present = self.array, _NO_KINDS
        if array.null_count:
            present = array.is_valid().to_numpy(zero_copy_only=False).view(np.uint8)
            array = pa.Array.from_buffers(
                array.type, len(array), [None, array.buffers()[1]], offset=array.offset
            )
        return array.to_numpy().astype(np.int64, copy=False), present


@kernel
def _are_digits(offsets: Offsets, data: Bytes) -> bool:
    for row in range(len(offsets) - 1):
        if leading_digits(data, offsets[row]) < offsets[row + 1] - offsets[row]:
            return False
    return True


@kernel
def _widen(integers: Offsets, present: Bytes, values: OutDoubles, kinds: OutBytes) -> bool:
    """False if any is so long that its text would be rounded in another way."""
    exact = True
    for row in range(len(integers)):
        is_present = not len(present) or present[row] != 0
        values[row] = integers[row] if is_present else math.nan
        kinds[row] = NUMBER if is_present else MISSING
        exact &= not abs(values[row]) >= EXACT_DIGITS
    return exact


@kernel
def _spell_integers(
    integers: Offsets,
    present: Bytes,
    prefix: Bytes,
    prefix_length: int,
    ends: OutOffsets,
    out: OutBytes,
) -> None:
    at = ends[0] = 0
    for row in range(len(integers)):
        at = copy_bytes(prefix, 0, prefix_length, out, at)
        digits = write_integer(integers[row], out, at) - at
        at += digits * present[row] if len(present) else digits
        ends[row + 1] = at


@helper
def _content(offsets: Array, data: Array, row: int) -> tuple[int, int]:
    """A cell without the spaces around it. Hive's `\\N` is an empty cell."""
    start, stop = trim(data, offsets[row], offsets[row + 1])
    if byte_at(data, start) == _BACKSLASH and stop - start == 2 and data[start + 1] == ord("N"):
        return start, start
    return start, stop


@kernel
def _read_numbers(offsets: Offsets, data: Bytes, values: OutDoubles, kinds: OutBytes) -> bool:
    """Returns whether there are words."""
    has_words = False
    for row in range(len(values)):
        start, stop = offsets[row], offsets[row + 1]
        digits, whole = eight_digits(data, start, stop)
        if digits == stop - start:  # the usual cell of a log, which needs no other branch
            padded = (byte_at(data, start) == ZERO) & (digits > 1)
            kinds[row] = NUMBER * (digits > 0) + (PADDED - NUMBER) * padded
            values[row] = whole + _NAN_IF[np.uint64(digits == 0)]
            continue
        start, stop = _content(offsets, data, row)
        value = number_between(data, start, stop)
        if start == stop:
            kinds[row] = MISSING
        elif math.isnan(value):
            kinds[row], has_words = WORD, True
        elif math.isinf(value):
            kinds[row] = INFINITE
        else:
            padded = (byte_at(data, start) == ZERO) & is_digit(data, start + 1, stop)
            kinds[row] = NUMBER + (PADDED - NUMBER) * padded
        values[row] = value
    return has_words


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
    at = ends[0] = 0
    for row in range(len(ends) - 1):
        at = copy_bytes(prefix, 0, prefix_length, out, at)
        start, stop = offsets[row], offsets[row + 1]
        if len(kinds):
            ordinary = leading_digits(data, start)
        else:
            ordinary = lowest_bit(match_bytes(data, start, SPACE, POINT, _BACKSLASH) | 1 << SLACK)
        if ordinary >= stop - start:  # most cells have only one spelling
            ends[row + 1] = at = copy_bytes(data, start, stop, out, at)
            continue
        start, stop = _content(offsets, data, row)
        kind = kinds[row] if len(kinds) else WORD
        first = read_sign(data, start, stop)[1]
        point = skip_digits(data, first, stop)
        if kind == NUMBER and (first > start or point < stop):
            at = _write_plainly(data, start, stop, out, at)
        elif kind != MISSING:
            if data[point] == POINT and first < point < stop - 1 and _zeros(data, point + 1, stop):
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
