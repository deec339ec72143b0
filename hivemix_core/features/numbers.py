"""Reading and writing numbers as text inside kernels.

Digits go eight at a time, as the bytes of a word, so that a number's length causes no branch.
"""

import math
from typing import Any

import numpy as np
from numba import int64, uint64

from hivemix_core.intrinsics import (
    SLACK,
    byte_at,
    find_byte,
    lowest_bit,
    match_bytes,
    read_word,
    write_word,
)
from hivemix_core.jit import Array, helper

SPACE, PLUS, MINUS, POINT, ZERO, COLON = b" +-.0:"
EXACT_DIGITS = 10**17  # of a longer number, the later digits are not read
_POWERS = np.array([float(f"1e{power}") for power in range(310)])  # the last is infinite
_TENS = 10 ** np.arange(9)
_BY_POINT = np.array([*_POWERS[7::-1], 1])  # divisors, by the place of the point in a word
_EIGHT_DIGITS = 10**8
_ZEROS = np.uint64(0x3030303030303030)
_SPELLED = (ZERO + np.arange(10_000)[:, None] // _TENS[3::-1] % 10).astype(np.uint8)
_FOUR_DIGITS = _SPELLED.view(np.uint32).ravel()


@helper
def is_digit(data: Array, at: int, stop: int) -> bool:
    return (at < stop) & (uint64(byte_at(data, at) - ZERO) <= uint64(9))


@helper
def leading_digits(data: Array, at: int) -> int:
    """How many of the next 32 bytes are digits, before any other."""
    below = match_bytes(data, at, ZERO - 1, 0, 0)
    return lowest_bit(below | ~match_bytes(data, at, ZERO + 9, 0, 0))


@helper
def skip_digits(data: Array, at: int, stop: int) -> int:
    while True:
        count = leading_digits(data, at)
        if count < SLACK or at + count >= stop:
            return min(at + count, stop)
        at += count


@helper
def read_sign(data: Array, at: int, stop: int) -> tuple[int, int]:
    """1 or -1, and the place after the sign if one is written."""
    byte = byte_at(data, at) * (at < stop)
    return 1 - 2 * (byte == MINUS), at + ((byte == PLUS) | (byte == MINUS))


@helper
def read_exponent(data: Array, at: int, stop: int) -> tuple[int, int]:
    """The value of an `e-7` that starts at `at`, or 0, and the place after it."""
    if at < stop and byte_at(data, at) | 32 == ord("e"):
        sign, end = read_sign(data, at + 1, stop)
        if is_digit(data, end, stop):
            power = 0
            while is_digit(data, end, stop):
                power = min(10 * power + byte_at(data, end) - ZERO, 1_000_000)
                end += 1
            return sign * power, end
    return 0, at


@helper
def _other_than_digits(word: Any) -> int:
    """Of a word xor `_ZEROS`, a 1 in each byte that was no digit; reliable up to the first."""
    return (word + uint64(0x7676767676767676) | word) >> uint64(7) & uint64(0x0101010101010101)


@helper
def _value_of(word: int) -> int:
    """Of a word with a digit's value in each byte."""
    word = (word * uint64(10 << 8 | 1) >> uint64(8)) & uint64(0x00FF00FF00FF00FF)
    word = (word * uint64(100 << 16 | 1) >> uint64(16)) & uint64(0x0000FFFF0000FFFF)
    return int64(word * uint64(10_000 << 32 | 1) >> uint64(32))


@helper
def eight_digits(data: Array, at: int, stop: int) -> tuple[int, int]:
    """How many digits come next, up to eight, and their value."""
    word = read_word(data, at) ^ _ZEROS
    count = min(lowest_bit(int64(_other_than_digits(word))) >> 3, stop - at)
    return count, _value_of(word << uint64(32 - 4 * count) << uint64(32 - 4 * count))


@helper
def _read_digits(data: Array, at: int, stop: int, mantissa: int) -> tuple[int, int, int]:
    """Append digits to a mantissa. Returns it, how many it had no room for, and their end."""
    while mantissa < EXACT_DIGITS // _EIGHT_DIGITS:
        count, value = eight_digits(data, at, stop)
        mantissa, at = mantissa * _TENS[uint64(count)] + value, at + count
        if count < 8:
            return mantissa, 0, at
    while mantissa < EXACT_DIGITS and is_digit(data, at, stop):
        mantissa, at = 10 * mantissa + byte_at(data, at) - ZERO, at + 1
    end = skip_digits(data, at, stop)
    return mantissa, end - at, end


@helper
def read_number(data: Array, start: int, stop: int) -> tuple[float, int]:
    """The decimal number that `data[start:stop]` begins with, or NaN, and the place after it."""
    sign, first = read_sign(data, start, stop)
    mantissa, power, at = _read_digits(data, first, stop, 0)
    digits = at - first
    if at < stop and byte_at(data, at) == POINT:
        mantissa, left_out, end = _read_digits(data, at + 1, stop, mantissa)
        places = end - at - 1
        digits, power, at = digits + places, power - places + left_out, end
    if not digits:
        return math.nan, start
    exponent, at = read_exponent(data, at, stop)
    power += exponent
    value = float(sign * mantissa)
    if power and mantissa:
        scale = _POWERS[min(abs(power), len(_POWERS) - 1)]
        value = value * scale if power > 0 else value / scale
    return value, at


@helper
def number_between(data: Array, start: int, stop: int) -> float:
    """The number that fills `data[start:stop]`, or NaN. Most fit in a word, point and all."""
    minus = int64(byte_at(data, start) == MINUS)
    size = stop - start - minus
    if 0 < size <= 8:
        word = (read_word(data, start + minus) ^ _ZEROS) << uint64(64 - 8 * size)
        point = _other_than_digits(word)
        word ^= point * uint64(POINT ^ ZERO)
        before = point - uint64(point != 0)
        if not (point & before | word & point * uint64(255)) and size > (point != 0):
            whole = _value_of((word & before) << uint64(8) | word & ~before)
            return ((whole ^ -minus) + minus) / _BY_POINT[uint64(lowest_bit(int64(point)) >> 3)]
    value, end = read_number(data, start, stop)
    return value if end == stop else math.nan


@helper
def _digits_of(number: int) -> int:
    """A number below 10^8 as a word of eight characters."""
    high = uint64(number) // uint64(10_000)
    low = uint64(number) - high * uint64(10_000)
    return uint64(_FOUR_DIGITS[high]) | uint64(_FOUR_DIGITS[low]) << uint64(32)


@helper
def write_integer(number: int, out: Array, at: int) -> int:
    """Append it at `out[at]`, spoiling what follows. Returns the new end."""
    out[uint64(at)] = MINUS
    at, size = at + (number < 0), uint64(number)
    size = uint64(0) - size if number < 0 else size
    eight, unit, top = uint64(_EIGHT_DIGITS), uint64(1), size
    while top >= eight:
        top, unit = top // eight, unit * eight
    digits = _digits_of(top)
    zeros = lowest_bit(int64(digits ^ _ZEROS | uint64(1 << 56))) >> 3
    write_word(out, at, digits >> uint64(8 * zeros))
    at += 8 - zeros
    while unit > uint64(1):
        size, unit = size - top * unit, unit // eight
        top = size // unit if unit > uint64(1) else size
        write_word(out, at, _digits_of(top))
        at += 8
    return at


@helper
def find_either(data: Array, start: int, stop: int, one: int, other: int) -> int:
    """The first place with one of two bytes, or else `stop`. `find_byte` also stops at a NUL."""
    at = find_byte(data, start, stop, 0, one, other)
    while at < stop and byte_at(data, at) == 0:
        at = find_byte(data, at + 1, stop, 0, one, other)
    return at


@helper
def trim(data: Array, start: int, stop: int) -> tuple[int, int]:
    while start < stop and byte_at(data, start) == SPACE:
        start += 1
    while start < stop and byte_at(data, stop - 1) == SPACE:
        stop -= 1
    return start, stop
