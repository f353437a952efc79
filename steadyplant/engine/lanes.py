"""A vector type for numba: 16 numbers that LLVM keeps in AVX-512, AVX2 or NEON registers.

Everything here takes vectors and plain numbers alike, so one kernel compiles both for 16 sequences
in float32 and for a single sequence in float64.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial

from steadyplant.base.arrays import Array

LANES = 16
_ALIGNMENT = LANES * 8
FUSED = ("contract",)
"""The only liberty that LLVM may take with arithmetic: fused multiply-add."""


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def aligned(count: int, dtype: Any = np.float32) -> Array:
    """(count, LANES) zeros, at an address from which vectors can be loaded."""
    size = count * LANES * np.dtype(dtype).itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(count, LANES)


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """To the numbers of a flat array, or to the vectors of one from `aligned`. Nothing checks bounds."""
    result = types.CPointer(Vector(array.dtype) if array.ndim == 2 else array.dtype)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(result))

    return result(array), emit


@type_callable(operator.add)
def _type_of_advance(_: Any) -> Any:
    return lambda start, count: start if isinstance(start, types.CPointer) else None


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def splat(builder: Any, number: Any, count: int) -> Any:
    """LLVM code for a vector with `number` in every lane."""
    lane = ir.IntType(32)
    vector = builder.insert_element(ir.Constant(ir.VectorType(number.type, count), None), number, lane(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(lane, count), None))


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """Signature and code of an intrinsic whose operands are first widened to a common type."""
    common = next((operand for operand in operands if isinstance(operand, Vector)), types.float64)

    def widen(context: Any, builder: Any, value: Any, source: Any) -> Any:
        if isinstance(common, Vector) and source != common:
            return splat(builder, context.cast(builder, value, source, common.dtype), LANES)
        return context.cast(builder, value, source, common)

    def emit_widened(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit(builder, *(widen(context, builder, *x) for x in zip(arguments, operands, strict=True)))

    return common(*operands), emit_widened


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    """Typed and lowered by hand: `overload` would compile a function for each pair of types."""

    def type_of(a: Any, b: Any) -> Any:
        return next((operand for operand in (a, b) if isinstance(operand, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, emit = _lanewise(lambda _, x, y: getattr(builder, instruction)(x, y, flags=FUSED), *signature.args)
        return emit(context, builder, signature, arguments)

    for symbol in operators:
        type_callable(symbol)(lambda _: type_of)
        for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(symbol, *operands)(lower)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub,), "fsub")
_define((operator.mul,), "fmul")
_define((operator.truediv,), "fdiv")


@intrinsic
def fill(_: Any, like: Any, number: Any) -> Any:
    """`number` in every lane of the type of `like`."""
    return _lanewise(lambda _, __, x: x, like, number)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, and `otherwise` elsewhere, which includes wherever a or b is NaN."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise(emit, a, b, then, otherwise)


@intrinsic
def exp_parts(_: Any, x: Any) -> Any:
    """(s, p) with exp(x) = s (1 + p) to the precision of x, for |x| <= 80. s is a power of two.

    With x = n ln 2 + r and |r| <= ln(2)/2, s = 2^n is written straight into the exponent bits and
    p = exp(r) - 1 is a polynomial. Keeping them apart lets tanh stay exact near zero.
    """
    info = np.finfo(str(x.dtype if isinstance(x, Vector) else x))
    # Adding this rounds to a whole number and leaves it, with the exponent's bias, in the low bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 1
    # A long Taylor series of p / r, cut short in the Chebyshev basis, which spreads the error evenly.
    taylor = Polynomial([1 / math.factorial(power) for power in range(1, 20)])
    economised = taylor.convert([-0.35, 0.35], Chebyshev).truncate(5 if info.bits == 32 else 12)
    *terms, highest = economised.convert(kind=Polynomial).coef.tolist()

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real = arguments[0].type
        whole = ir.VectorType(ir.IntType(info.bits), LANES) if isinstance(x, Vector) else ir.IntType(64)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=FUSED), c, flags=FUSED)

        rounded = multiply_add(arguments[0], real(1 / math.log(2)), real(rounder))
        r = multiply_add(builder.fsub(rounded, real(rounder)), real(-math.log(2)), arguments[0])
        series = real(highest)
        for term in reversed(terms):
            series = multiply_add(series, r, real(term))
        scale = builder.bitcast(builder.shl(builder.bitcast(rounded, whole), whole(int(info.nmant))), real)
        return cgutils.pack_array(builder, [scale, builder.fmul(series, r)])

    return types.UniTuple(x, 2)(x), emit
