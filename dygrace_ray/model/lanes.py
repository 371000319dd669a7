"""A row of 32 floats as one value in a Numba kernel.

Numba's own vectoriser keeps running sums in memory, which is several times slower. Arrays here are
contiguous float32, indexed as if flat, and nothing is bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types

from dygrace_ray.intrinsics import Vector, address, call, instruction, splat

WIDTH = 32

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_row = instruction(Vector(types.float32, WIDTH))


@_row
def full(builder: Any, whole_number: Any) -> Any:
    return splat(builder, builder.sitofp(whole_number, ir.FloatType()), WIDTH)


@_row
def repeat(builder: Any, array: Any, at: Any) -> Any:
    """One item of the array in every lane."""
    return splat(builder, builder.load(builder.gep(array, [at])), WIDTH)


@_row
def load(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(address(builder, array, at, _VECTOR), align=4)


@_row
def store(builder: Any, array: Any, at: Any, row: Any) -> Any:
    builder.store(row, address(builder, array, at, _VECTOR), align=4)
    return row


@_row
def add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second)


@_row
def add_product(builder: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first × second."""
    return call(builder, f"llvm.fmuladd.v{WIDTH}f32", _VECTOR, first, second, total)


@_row
def where_positive(builder: Any, test: Any, row: Any) -> Any:
    """`row` in the lanes where `test` is above 0, and 0 in the rest."""
    return builder.select(builder.fcmp_ordered(">", test, _VECTOR(None)), row, _VECTOR(None))
