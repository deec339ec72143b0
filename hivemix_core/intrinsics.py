"""The few machine operations that numba has no name for, as portable LLVM instructions.

Text is handled `SLACK` bytes at a time, so every byte array needs that much room after its text.
The `byte_at` calls whose result goes unused compile to nothing, but let NUMBA_BOUNDSCHECK=1 check
that room.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from hivemix_core.jit import Array, helper

SLACK = 32
LANES = 16  # of float32, a cache line
_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_BYTES = ir.VectorType(_I8, SLACK)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _everywhere(builder: Any, value: Any, lanes: int = SLACK) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))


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
def add_four(_: Any, target: Any, at: Any, factor: Any, source: Any, start: Any) -> Any:
    """`target[at : at + 4] += factor * source[start : start + 4]`, for doubles."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        address = _address(context, builder, target, args[0], args[1], four)
        amounts = builder.load(_address(context, builder, source, args[3], args[4], four), align=8)
        amounts = builder.fmul(amounts, _everywhere(builder, args[2], 4))
        builder.store(builder.fadd(builder.load(address, align=8), amounts), address, align=8)

    return types.void(target, types.int64, types.float64, source, types.int64), generate


class _Lanes(types.Type):
    """`LANES` numbers that stay in vector registers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes of {dtype}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


@intrinsic
def load_lanes(_: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, source, args[0], args[1], lanes), align=4)

    return _Lanes(source.dtype)(source, types.int64), generate


@intrinsic
def store_lanes(_: Any, target: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, target, args[0], args[1], args[2].type)
        builder.store(args[2], address, align=4)

    return types.void(target, types.int64, lanes), generate


@intrinsic
def plus_multiple(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[2], _everywhere(builder, args[1], LANES), flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return total(total, total.dtype, lanes), generate


@intrinsic
def zero_lanes(_: Any) -> Any:
    """Of float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Lanes(types.float32)(), generate


@intrinsic
def times(_: Any, factor: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fmul(args[1], _everywhere(builder, args[0], LANES), flags=["contract"])

    return lanes(lanes.dtype, lanes), generate


@intrinsic
def plus_squares(_: Any, total: Any, lanes: Any) -> Any:
    """`total + lanes * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        squares = builder.fmul(args[1], args[1], flags=["contract"])
        return builder.fadd(args[0], squares, flags=["contract"])

    return total(total, lanes), generate


@intrinsic
def sum_of_lanes(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        for distance in (8, 4, 2, 1):
            partners = ir.VectorType(_I32, LANES)([lane ^ distance for lane in range(LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, _I32(0))

    return lanes.dtype(lanes), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def power_of_two(_: Any, exponent: Any, like: Any) -> Any:
    """2.0 ** exponent as a number of the type of `like`, which must be able to hold it."""
    whole, bias, digits = (_I64, 1023, 52) if like == types.float64 else (_I32, 127, 23)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.shl(builder.sext(builder.add(args[0], _I32(bias)), whole), whole(digits))
        return builder.bitcast(bits, args[1].type)

    return like(types.int32, like), generate


@intrinsic
def _load_words(_: Any, data: Any, index: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, data, args[0], args[1], _BYTES), align=1)
        places = _BYTES(list(range(SLACK)))
        wanted = builder.icmp_signed("<", places, _everywhere(builder, args[2]))
        kept = builder.bitcast(builder.select(wanted, vector, _BYTES(None)), ir.VectorType(_I64, 4))
        words = [builder.extract_element(kept, _I32(i)) for i in range(4)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.uint64, 4)(data, types.int64, types.uint8), generate


@intrinsic
def _store_word(_: Any, target: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, target, args[0], args[1], _I64), align=1)

    return types.void(target, types.int64, types.uint64), generate


@intrinsic
def _load_word(_: Any, data: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, data, args[0], args[1], _I64), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def _compare_vector(_: Any, data: Any, index: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, data, args[0], args[1], _BYTES), align=1)
        matches = builder.icmp_unsigned("==", vector, _everywhere(builder, args[2]))
        return builder.zext(builder.bitcast(matches, ir.IntType(SLACK)), _I64)

    return types.int64(data, types.int64, types.uint8), generate


@intrinsic
def _copy_vector(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = builder.load(_address(context, builder, source, args[0], args[1], _BYTES), align=1)
        builder.store(vector, _address(context, builder, target, args[2], args[3], _BYTES), align=1)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def _search_vector(_: Any, data: Any, index: Any, at_most: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, data, args[0], args[1], _BYTES), align=1)
        found = ir.IntType(SLACK)(0)
        for test, byte in zip(("<=", "==", "=="), args[2:], strict=True):
            matches = builder.icmp_unsigned(test, vector, _everywhere(builder, byte))
            found = builder.or_(found, builder.bitcast(matches, found.type))
        return builder.zext(found, _I64)

    return types.int64(data, types.int64, types.uint8, types.uint8, types.uint8), generate


@helper
def byte_at(data: Array, index: int) -> int:
    """`data[index]`, without the test for a negative index."""
    return types.int64(data[types.uint64(index)])


@helper
def read_word(data: Array, start: int) -> int:
    """Eight bytes as a little-endian word."""
    byte_at(data, start + 7)
    return _load_word(data, start)


@helper
def write_word(target: Array, at: int, word: int) -> None:
    byte_at(target, at + 7)
    _store_word(target, at, word)


@helper
def equal_bytes(data: Array, start: int, byte: int) -> int:
    """A bit for each of the 32 bytes from `start`: is it `byte`?"""
    byte_at(data, start + SLACK - 1)
    return _compare_vector(data, start, byte)


@helper
def read_words(data: Array, start: int, stop: int) -> tuple[int, int, int, int]:
    """The first 32 bytes of `data[start:stop]`, as little-endian words padded with zeros."""
    byte_at(data, start + SLACK - 1)
    return _load_words(data, start, min(stop - start, SLACK))


@helper
def match_bytes(data: Array, start: int, at_most: int, one: int, other: int) -> int:
    """A bit for each of the 32 bytes from `start`: is it up to `at_most`, `one` or `other`?"""
    byte_at(data, start + SLACK - 1)
    return _search_vector(data, start, at_most, one, other)


@helper
def find_byte(data: Array, start: int, stop: int, at_most: int, one: int, other: int) -> int:
    """The first place from `start` with a byte that `match_bytes` would mark; else `stop`."""
    while start < stop:
        found = match_bytes(data, start, at_most, one, other)
        if found and start + lowest_bit(found) < stop:
            return start + lowest_bit(found)
        start += SLACK
    return stop


@helper
def copy_bytes(source: Array, start: int, stop: int, target: Array, at: int) -> int:
    """Append `source[start:stop]` at `target[at]`, spoiling what follows. Returns the new end."""
    done = 0
    while True:
        byte_at(source, start + done + SLACK - 1)
        byte_at(target, at + done + SLACK - 1)
        _copy_vector(source, start + done, target, at + done)
        done += SLACK
        if start + done >= stop:
            return at + stop - start
