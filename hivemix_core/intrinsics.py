"""The few machine operations that numba has no name for, as portable LLVM instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hivemix_core.jit import Array, helper

_VECTOR = 32  # bytes
_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BYTES = ir.VectorType(_I8, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Harmless past the end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], _I8)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.int64), generate


@intrinsic
def fold_product(_: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, xor-ed: the mixing step of our hashes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(*(builder.zext(factor, _I128) for factor in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def _load_word(_: Any, data: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args[0], args[1], _I64), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def _copy_vector(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = builder.load(_address(context, builder, source, *args[:2], _BYTES), align=1)
        builder.store(vector, _address(context, builder, target, *args[2:], _BYTES), align=1)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def _search_vector(_: Any, data: Any, index: Any, at_most: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, data, *args[:2], _BYTES), align=1)
        found = ir.IntType(_VECTOR)(0)
        for test, byte in zip(("<=", "==", "=="), args[2:], strict=True):
            first = builder.insert_element(_BYTES(None), byte, _I32(0))
            everywhere = builder.shuffle_vector(first, first, ir.VectorType(_I32, _VECTOR)(None))
            matches = builder.icmp_unsigned(test, vector, everywhere)
            found = builder.or_(found, builder.bitcast(matches, found.type))
        return builder.zext(builder.cttz(found, cgutils.false_bit), _I64)

    return types.int64(data, types.int64, types.uint8, types.uint8, types.uint8), generate


@helper
def byte_at(data: Array, index: int) -> int:
    """`data[index]`, without the test for a negative index."""
    return types.int64(data[types.uint64(index)])


@helper
def read_word(data: Array, start: int, stop: int) -> int:
    """The first eight bytes of `data[start:stop]`, little-endian and padded with zeros."""
    count = min(max(stop - start, 0), 8)
    word = types.uint64(0)
    if start + 8 <= len(data):
        half = types.uint64(4 * count)  # two shifts, because one of 64 bits is undefined
        word = _load_word(data, start) & ~(~word << half << half)
    else:
        for i in range(count):
            word |= types.uint64(byte_at(data, start + i)) << types.uint64(8 * i)
    return word


@helper
def find_byte(data: Array, start: int, stop: int, at_most: int, one: int, other: int) -> int:
    """The first place from `start` with a byte up to `at_most`, `one` or `other`; else `stop`."""
    while start < stop and start + _VECTOR <= len(data):
        distance = _search_vector(data, start, at_most, one, other)
        start += distance
        if distance < _VECTOR:
            return min(start, stop)
    while start < stop:
        byte = byte_at(data, start)
        if byte <= at_most or byte in (one, other):
            break
        start += 1
    return min(start, stop)


@helper
def copy_bytes(source: Array, start: int, stop: int, target: Array, at: int) -> int:
    """Append `source[start:stop]` at `target[at]`, spoiling what follows. Returns the new end."""
    count = stop - start
    if count <= _VECTOR and start + _VECTOR <= len(source) and at + _VECTOR <= len(target):
        _copy_vector(source, start, target, at)
    else:
        for i in range(count):
            target[types.uint64(at + i)] = byte_at(source, start + i)
    return at + count
