"""A row of 32 floats as one value in a Numba kernel, which LLVM maps to the processor's vector registers.

Numba's own vectoriser keeps running sums in memory, which is several times slower. Arrays here are
contiguous float32, indexed as if flat, and nothing is bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 32

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_ZERO = ir.Constant(_VECTOR, None)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("dygrace_lanes")


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
_LANES = _Lanes()


def _emit(result: Any, kinds: tuple, emit: Callable[..., Any]) -> tuple:
    """An intrinsic's signature and code. `emit` gets the builder, then each argument, arrays as pointers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(kinds, values, strict=True)
        ]
        made = emit(builder, *plain)
        return context.get_dummy_value() if result is types.void else made

    return result(*kinds), generate


def _address(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _repeat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_ZERO, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, _ZERO, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None))


@intrinsic
def full(_: Any, number: Any) -> tuple:
    return _emit(_LANES, (types.float32,), _repeat)


@intrinsic
def repeat(_: Any, array: Any, at: Any) -> tuple:
    """One item of the array in every lane."""
    return _emit(_LANES, (array, types.int64), lambda b, data, i: _repeat(b, b.load(b.gep(data, [i]))))


@intrinsic
def load(_: Any, array: Any, at: Any) -> tuple:
    return _emit(_LANES, (array, types.int64), lambda b, data, i: b.load(_address(b, data, i), align=4))


@intrinsic
def store(_: Any, array: Any, at: Any, row: Any) -> tuple:
    kinds = array, types.int64, row
    return _emit(types.void, kinds, lambda b, data, i, value: b.store(value, _address(b, data, i), align=4))


@intrinsic
def add(_: Any, first: Any, second: Any) -> tuple:
    return _emit(_LANES, (first, second), lambda b, x, y: b.fadd(x, y))


@intrinsic
def add_product(_: Any, total: Any, first: Any, second: Any) -> tuple:
    """total + first × second."""

    def emit(builder: Any, z: Any, x: Any, y: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
        return builder.call(function, [x, y, z])

    return _emit(_LANES, (total, first, second), emit)


@intrinsic
def where_positive(_: Any, test: Any, row: Any) -> tuple:
    """`row` in the lanes where `test` is above 0, and 0 in the rest."""
    return _emit(_LANES, (test, row), lambda b, x, y: b.select(b.fcmp_ordered(">", x, _ZERO), y, _ZERO))
