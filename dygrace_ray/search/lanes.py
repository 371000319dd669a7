"""512 bits as one value inside kernels. LLVM maps it to the widest registers that the processor has."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

LANES = 512
WORDS = LANES // 64

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def aligned_words(count: int) -> np.ndarray:
    """Zeroed int64 words that start on a cache line, since a load across two lines costs twice."""
    spare = np.zeros(count + WORDS, np.int64)
    return spare[-spare.ctypes.data % 64 // 8 :][:count]


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from kernels. An array arrives as a pointer to its data."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for index, kind in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], index)
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                values.append(value)
            return emit(builder, *values)

        def typed(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types([types.unliteral(kind) for kind in kinds])), generate

        typed.__name__ = typed.__qualname__ = emit.__name__
        return intrinsic(typed)

    return decorate


def _address(builder: Any, array: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values)


def _repeat(builder: Any, value: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, _WORD(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), count)(None))


def _nonzero(builder: Any, vector: Any) -> Any:
    flags = builder.icmp_unsigned("!=", vector, vector.type(None))
    return builder.zext(builder.bitcast(flags, ir.IntType(vector.type.count)), _WORD)


@_instruction(Lanes())
def load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load(_address(builder, words, at, _VECTOR), align=8)


@_instruction(Lanes())
def store(builder: Any, words: Any, at: Any, lanes: Any) -> Any:
    builder.store(lanes, _address(builder, words, at, _VECTOR), align=8)
    return lanes


@_instruction(types.int64)
def prefetch(builder: Any, array: Any, at: Any) -> Any:
    """Start to bring an item into the cache. `at` may be out of range."""
    address, number = _address(builder, array, at, ir.IntType(8)), ir.IntType(32)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, number(0), number(3), number(1))
    return at


@_instruction(Lanes())
def every_lane(builder: Any, bit: Any) -> Any:
    return _repeat(builder, builder.neg(bit), WORDS)


@_instruction(types.UniTuple(Lanes(), 2))
def add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """The sum bit and the carry bit of a + b + c in each lane: two instructions with AVX-512."""
    if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]:  # LLVM alone would take four.
        tables = map(ir.IntType(32), (0b10010110, 0b11101000))
        total, carry = (_call(builder, "llvm.x86.avx512.pternlog.q.512", _VECTOR, a, b, c, t) for t in tables)
    else:
        odd = builder.xor(a, b)
        total, carry = builder.xor(odd, c), builder.or_(builder.and_(a, b), builder.and_(odd, c))
    return builder.insert_value(builder.insert_value(ir.ArrayType(_VECTOR, 2)(None), total, 0), carry, 1)


@_instruction(types.int64)
def popcount(builder: Any, lanes: Any) -> Any:
    counts = _call(builder, "llvm.ctpop.v8i64", _VECTOR, lanes)
    return _call(builder, "llvm.vector.reduce.add.v8i64", _WORD, counts)


@_instruction(types.int64)
def nonzero_words(builder: Any, lanes: Any) -> Any:
    """Bit i says whether word i has any lane set."""
    return _nonzero(builder, lanes)


@_instruction(types.int64)
def word_of(builder: Any, lanes: Any, index: Any) -> Any:
    return builder.extract_element(lanes, index)


@_instruction(types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@_instruction(types.int64)
def bit_of_bytes(builder: Any, array: Any, at: Any, bit: Any) -> Any:
    """One word, made of bit number `bit` of each of 64 bytes."""
    byte = ir.IntType(8)
    values = builder.load(_address(builder, array, at, ir.VectorType(byte, 64)), align=1)
    mask = _repeat(builder, builder.trunc(builder.shl(_WORD(1), bit), byte), 64)
    return _nonzero(builder, builder.and_(values, mask))
