"""Eight single-precision numbers that Numba keeps in one vector register.

Numba vectorises whole loops, but cannot be asked to hold a block of running sums in registers. These
operations exist only inside kernels, take a C-ordered float32 array of (rows, LANES), and check no bounds.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

# Callers omit the first parameter of an intrinsic, which type checkers cannot know.
intrinsic: Any = extending.intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """`array[row]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=4)

    return _LANES(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """`array[row] = value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def pack(typing: Any, values: Any) -> Any:
    """A tuple of `LANES` floats, rounded to single precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(ir.VectorType(context.get_value_type(values.dtype), LANES), ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(
                vector, builder.extract_value(arguments[0], lane), ir.IntType(32)(lane)
            )
        return builder.fptrunc(vector, _VECTOR)

    return _LANES(values), generate


@intrinsic
def zero(typing: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def add_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`, fused where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _LANES(_LANES, _LANES, _LANES), generate
