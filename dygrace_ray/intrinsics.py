"""Vectors as single values inside Numba kernels. LLVM maps them to the widest registers that the processor has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    """`count` numbers of the Numba type `item`."""

    def __init__(self, item: types.Type, count: int) -> None:
        self.item, self.count = item, count
        super().__init__(f"Vector({item}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), kind.count))


def instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from kernels. An array arrives as a pointer, an integer as int64."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for index, kind in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], index)
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                values.append(value)
            return emit(builder, *values)

        def typed(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types([types.unliteral(kind) for kind in kinds])), generate

        typed.__name__ = typed.__qualname__ = emit.__name__
        return intrinsic(typed)

    return decorate


def address(builder: Any, array: Any, at: Any, kind: Any) -> Any:
    """Where item `at` is, as a pointer to the LLVM type `kind`."""
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """One of LLVM's own intrinsics."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values)


def splat(builder: Any, value: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(64)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), count)(None))
