"""Quotients and remainders, each with its own rounding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Array, Namespace, Op, Tensor, convert_to_tensor, name_scope
from headrace.ops.math.broadcasting import partials
from headrace.ops.math.casts import cast
from headrace.ops.math.complex_numbers import conj
from headrace.ops.math.elementwise import binary_function, binary_op, is_integer


def _division(name: str, types: str, integers: Callable[..., Array], floats: Any) -> Op:
    def kernel(xp: Namespace, x: Array, y: Array) -> Array:
        if not is_integer(x):
            return floats(xp, x, y)
        if x.size:
            xp.check((y != 0).all(), "Integer division by zero")
        return integers(xp, x, y)

    return binary_op(name, types, kernel)


def truncated_quotient(xp: Namespace, x: Array, y: Array) -> Array:
    """Integer division that rounds towards zero."""
    return xp.floor_divide(x - xp.fmod(x, y), y)


def _quotient(name: str) -> Op:
    return _division(name, "numbers", truncated_quotient, lambda xp, x, y: xp.divide(x, y))


def _floored(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.floor(x / y)


def _floor_remainder(xp: Namespace, x: Array, y: Array) -> Array:
    """NumPy's `mod` and JAX's differ in the sign that they give to zero."""
    rest = xp.fmod(x, y)
    return xp.where(y == 0, np.nan, xp.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest))


def _truncated_remainder(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.fmod(x, y)


RealDiv, Div = _quotient("RealDiv"), _quotient("Div")
TruncateDiv = _quotient("TruncateDiv").no_gradient()
FloorDiv = _division("FloorDiv", "reals", lambda xp, x, y: xp.floor_divide(x, y), _floored)
FloorDiv.no_gradient()
FloorMod = _division("FloorMod", "reals", lambda xp, x, y: xp.mod(x, y), _floor_remainder)
TruncateMod = _division("TruncateMod", "reals", _truncated_remainder, _truncated_remainder)
Mod = _division("Mod", "reals", _truncated_remainder, _truncated_remainder)
FloorMod.is_costly = TruncateMod.is_costly = Mod.is_costly = True
DivNoNan = binary_op("DivNoNan", "inexact", lambda xp, x, y: xp.where(y == 0, 0, x / y))

partials(FloorMod)(lambda grad, x, y, z: (grad, -grad * FloorDiv(x, y)))


def _register_quotient_gradient(op: Op) -> None:
    partials(op)(lambda grad, x, y, z: (op(grad, conj(y)), grad * conj(op(-z, y))))


for _op in (RealDiv, Div, DivNoNan):
    _register_quotient_gradient(_op)

realdiv = binary_function(RealDiv, "realdiv", "`x / y` in the dtype of the inputs.")
truncatediv = binary_function(TruncateDiv, "truncatediv", "`x / y`; integers round towards zero.")
floor_div = binary_function(FloorDiv, "floor_div", "`x / y`, rounded down.")
floordiv = binary_function(FloorDiv, "floordiv", "`x / y`, rounded down.", "floordiv")
mod = floormod = binary_function(FloorMod, "floormod", "The remainder, with the sign of `y`.")
truncatemod = binary_function(TruncateMod, "truncatemod", "The remainder, with the sign of `x`.")
divide_no_nan = div_no_nan = binary_function(
    DivNoNan, "div_no_nan", "`x / y`, but zero wherever `y` is.", "div_no_nan"
)


def _operands(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """Both as tensors of one dtype: a plain value takes that of the other."""
    if hasattr(y, "graph") and not hasattr(x, "graph"):
        x = convert_to_tensor(x, y.dtype.base_dtype, "x")
    x = convert_to_tensor(x, name="x")
    y = convert_to_tensor(y, None if hasattr(y, "graph") else x.dtype.base_dtype, "y")
    if x.dtype.base_dtype is not y.dtype.base_dtype:
        raise TypeError(
            f"x and y must have the same dtype, got {x.dtype.base_dtype!r} != "
            f"{y.dtype.base_dtype!r}. Convert one of them with tf.cast."
        )
    return x, y


def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y` as Python 3 has it: integers are first cast to a float that is wide enough."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = _operands(x, y)
        if x.dtype.is_integer:
            dtype = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            x, y = cast(x, dtype), cast(y, dtype)
        return RealDiv(x, y, name=scope)


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y` as Python 2 has it: integers are rounded down."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = _operands(x, y)
        return (FloorDiv if x.dtype.is_integer else RealDiv)(x, y, name=scope)


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`. Without a name or a tensor, that is plain Python division."""
    return x / y if name is None else truediv(x, y, name)


def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    """`1 / x`, but zero wherever `x` is."""
    with name_scope(name, "reciprocal_no_nan", [x]) as scope:
        return DivNoNan(1, convert_to_tensor(x, name="x"), name=scope)
