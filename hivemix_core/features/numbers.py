"""Reading numbers from text inside kernels."""

import math

import numpy as np

from hivemix_core.intrinsics import byte_at, find_byte
from hivemix_core.jit import Array, helper

SPACE, PLUS, MINUS, POINT, ZERO, COLON = b" +-.0:"
_POWERS = np.array([float(f"1e{power}") for power in range(310)])  # the last is infinite
_EXACT_DIGITS = 10**17


@helper
def is_digit(data: Array, at: int, stop: int) -> bool:
    return at < stop and ZERO <= byte_at(data, at) <= ZERO + 9


@helper
def skip_digits(data: Array, at: int, stop: int) -> int:
    while is_digit(data, at, stop):
        at += 1
    return at


@helper
def read_sign(data: Array, at: int, stop: int) -> tuple[int, int]:
    """1 or -1, and the place after the sign if one is written."""
    byte = byte_at(data, at) if at < stop else 0
    return -1 if byte == MINUS else 1, at + (byte in (PLUS, MINUS))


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
def read_number(data: Array, start: int, stop: int) -> tuple[float, int]:
    """The decimal number that `data[start:stop]` begins with, or NaN, and the place after it."""
    sign, at = read_sign(data, start, stop)
    mantissa = power = digits = 0
    in_fraction = False
    while at < stop:
        if is_digit(data, at, stop):
            digits += 1
            if mantissa < _EXACT_DIGITS:
                mantissa = 10 * mantissa + byte_at(data, at) - ZERO
                power -= in_fraction
            else:
                power += not in_fraction
        elif byte_at(data, at) == POINT and not in_fraction:
            in_fraction = True
        else:
            break
        at += 1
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
