"""512 bits as one value inside kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target

from dygrace_ray.intrinsics import Vector, address, call, instruction, splat

LANES = 512
WORDS = LANES // 64

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)
_LANES = Vector(types.int64, WORDS)


def aligned_words(count: int) -> np.ndarray:
    """Zeroed int64 words that start on a cache line, since a load across two lines costs twice."""
    spare = np.zeros(count + WORDS, np.int64)
    return spare[-spare.ctypes.data % 64 // 8 :][:count]


def _nonzero(builder: Any, vector: Any) -> Any:
    flags = builder.icmp_unsigned("!=", vector, vector.type(None))
    return builder.zext(builder.bitcast(flags, ir.IntType(vector.type.count)), _WORD)


@instruction(_LANES)
def load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(address(builder, words, at, _VECTOR), align=8)


@instruction(_LANES)
def store(builder: Any, words: Any, at: Any, lanes: Any) -> Any:
    builder.store(lanes, address(builder, words, at, _VECTOR), align=8)
    return lanes


@instruction(types.int64)
def prefetch(builder: Any, array: Any, at: Any) -> Any:
    """Start to bring an item into the cache. `at` may be out of range."""
    place, number = address(builder, array, at, ir.IntType(8)), ir.IntType(32)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), place, number(0), number(3), number(1))
    return at


@instruction(_LANES)
def every_lane(builder: Any, bit: Any) -> Any:
    return splat(builder, builder.neg(bit), WORDS)


@instruction(types.UniTuple(_LANES, 2))
def add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """The sum bit and the carry bit of a + b + c in each lane: two instructions with AVX-512."""
    if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]:  # LLVM alone would take four.
        tables = map(ir.IntType(32), (0b10010110, 0b11101000))
        total, carry = (call(builder, "llvm.x86.avx512.pternlog.q.512", _VECTOR, a, b, c, t) for t in tables)
    else:
        odd = builder.xor(a, b)
        total, carry = builder.xor(odd, c), builder.or_(builder.and_(a, b), builder.and_(odd, c))
    return builder.insert_value(builder.insert_value(ir.ArrayType(_VECTOR, 2)(None), total, 0), carry, 1)


@instruction(types.int64)
def popcount(builder: Any, lanes: Any) -> Any:
    counts = call(builder, "llvm.ctpop.v8i64", _VECTOR, lanes)
    return call(builder, "llvm.vector.reduce.add.v8i64", _WORD, counts)


@instruction(types.int64)
def nonzero_words(builder: Any, lanes: Any) -> Any:
    """Bit i says whether word i has any lane set."""
    return _nonzero(builder, lanes)


@instruction(types.int64)
def word_of(builder: Any, lanes: Any, index: Any) -> Any:
    return builder.extract_element(lanes, index)


@instruction(types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@instruction(types.int64)
def bit_of_bytes(builder: Any, array: Any, at: Any, bit: Any) -> Any:
    """One word, made of bit number `bit` of each of 64 bytes."""
    byte = ir.IntType(8)
    values = builder.load(address(builder, array, at, ir.VectorType(byte, 64)), align=1)
    mask = splat(builder, builder.trunc(builder.shl(_WORD(1), bit), byte), 64)
    return _nonzero(builder, builder.and_(values, mask))
