"""Functions of one number: signs, rounding, powers, exponentials and trigonometry."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import (
    Array,
    Namespace,
    Op,
    Operation,
    SparseTensor,
    Tensor,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.ops import array
from headrace.ops.common import widened
from headrace.ops.math.complex_numbers import ComplexAbs, conj
from headrace.ops.math.elementwise import (
    SIGNED,
    Kernel,
    Unary,
    is_integer,
    on_values,
    unary_function,
    unary_op,
)

Slope = Callable[[Tensor, Tensor], Tensor]


def smooth(
    op_name: str,
    name: str,
    doc: str,
    slope: Slope,
    kernel: Kernel | None = None,
    types: str = "inexact",
    sparse: bool = False,
) -> Unary:
    """Define an op and its function. `slope(x, y)` is the derivative at `x`, where it is `y`."""
    op = unary_op(op_name, types, kernel or name)
    op.is_costly = name != "square"
    op.gradient(lambda op, grad: grad * conj(slope(op.inputs[0], op.outputs[0])))
    return unary_function(op, name, doc, sparse)


exp = smooth("Exp", "exp", "e to the power of `x`.", lambda x, y: y)
expm1 = smooth("Expm1", "expm1", "`exp(x) - 1`, precise near zero.", lambda x, y: exp(x))
log = smooth("Log", "log", "The natural logarithm.", lambda x, y: reciprocal(x))
log1p = smooth("Log1p", "log1p", "`log(1 + x)`, precise near zero.", lambda x, y: reciprocal(1 + x))
square = smooth("Square", "square", "`x * x`.", lambda x, y: x * 2, types=SIGNED, sparse=True)
sin = smooth("Sin", "sin", "The sine.", lambda x, y: cos(x))
cos: Unary = smooth("Cos", "cos", "The cosine.", lambda x, y: -sin(x))
tan = smooth("Tan", "tan", "The tangent.", lambda x, y: 1 + square(y))
asin = smooth("Asin", "asin", "The inverse sine.", lambda x, y: rsqrt(1 - square(x)))
acos = smooth("Acos", "acos", "The inverse cosine.", lambda x, y: -rsqrt(1 - square(x)))
atan = smooth("Atan", "atan", "The inverse tangent.", lambda x, y: reciprocal(1 + square(x)))
sinh = smooth("Sinh", "sinh", "The hyperbolic sine.", lambda x, y: cosh(x))
cosh: Unary = smooth("Cosh", "cosh", "The hyperbolic cosine.", lambda x, y: sinh(x))
asinh = smooth("Asinh", "asinh", "The inverse of `sinh`.", lambda x, y: reciprocal(cosh(y)))
acosh = smooth("Acosh", "acosh", "The inverse of `cosh`.", lambda x, y: reciprocal(sinh(y)))
atanh = smooth("Atanh", "atanh", "The inverse of `tanh`.", lambda x, y: reciprocal(1 - square(x)))


def _with_gradient_op(
    name: str, kernel: Kernel, backward: Callable[..., Array], curvature: Slope
) -> Op:
    """An op whose gradient is a single op, `<name>Grad(y, dy)`, of its result.

    `curvature(y, dy)` is the derivative of that op's result with respect to `y`.
    """
    gradient_op = Op(f"{name}Grad(y: T, dy: T, *, T: inexact) -> z: T")
    gradient_op.shape(lambda y, dy: dims.merge(y.dims, dy.dims))
    # TensorFlow conjugates `y` in the graph for these two, and in the kernel for the others.
    is_bounded = name in ("Tanh", "Sigmoid")
    prepare = conj if is_bounded else convert_to_tensor

    @gradient_op.kernel
    def first(xp: Namespace, y: Array, dy: Array) -> Array:
        # A result that nothing uses has no gradient, even at a pole.
        return backward(xp, y, dy) if is_bounded else xp.where(dy == 0, dy, backward(xp, y, dy))

    @gradient_op.gradient
    def second(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
        y, dy = op.inputs
        if is_bounded:
            return grad * conj(curvature(y, dy)), gradient_op(conj(y), grad)
        return conj(grad) * curvature(conj(y), dy), gradient_op(conj(y), grad)

    op = unary_op(name, "inexact", kernel)
    op.gradient(lambda op, grad: gradient_op(prepare(op.outputs[0]), grad))
    return op


def _conjugate(y: Array) -> Array:
    return y.conj() if y.dtype.kind == "c" else y


def _inverse(name: str) -> Op:
    return _with_gradient_op(
        name,
        lambda xp, x: 1 / x,
        lambda xp, y, dy: -dy * _conjugate(y * y),
        lambda y, dy: -2 * dy * y,
    )


@lowerable
def _inverse_root(xp: Namespace, x: Array) -> Array:
    return 1 / xp.sqrt(widened(x))


_inverse_root.on("cpu", "gpu", "tpu")(lambda xp, x: xp.lax.rsqrt(x))

Tanh = _with_gradient_op(
    "Tanh", "tanh", lambda xp, y, dy: dy * (1 - y * y), lambda y, dy: -2 * dy * y
)
Sigmoid = _with_gradient_op(
    "Sigmoid",
    lambda xp, x: 1 / (1 + xp.exp(-widened(x))),
    lambda xp, y, dy: dy * y * (1 - y),
    lambda y, dy: dy * (1 - 2 * y),
)
Sqrt = _with_gradient_op(
    "Sqrt", "sqrt", lambda xp, y, dy: 0.5 * dy / _conjugate(y), lambda y, dy: -0.5 * dy / square(y)
)
Rsqrt = _with_gradient_op(
    "Rsqrt",
    _inverse_root,
    lambda xp, y, dy: -0.5 * dy * _conjugate(y) * _conjugate(y * y),
    lambda y, dy: -1.5 * dy * square(y),
)
Tanh.is_costly = Sigmoid.is_costly = True
Reciprocal, Inv = _inverse("Reciprocal"), _inverse("Inv")

tanh = unary_function(Tanh, "tanh", "The hyperbolic tangent.", sparse=True)
sigmoid = unary_function(Sigmoid, "sigmoid", "`1 / (1 + exp(-x))`.")
sqrt = unary_function(Sqrt, "sqrt", "The square root.", sparse=True)
rsqrt: Unary = unary_function(Rsqrt, "rsqrt", "`1 / sqrt(x)`.")
reciprocal: Unary = unary_function(Reciprocal, "reciprocal", "`1 / x`.")

Neg = unary_op("Neg", f"{SIGNED} | int8 | int16", "negative")
Neg.gradient(lambda op, grad: -grad)
negative = unary_function(Neg, "negative", "`-x`.", sparse=True)


def _sign(xp: Namespace, x: Array) -> Array:
    return xp.sign(x) if is_integer(x) else xp.where(xp.isnan(x), xp.zeros_like(x), xp.sign(x))


Sign = unary_op("Sign", f"{SIGNED} | int8 | int16", _sign)
Sign.gradient(lambda op, grad: array.zeros_like(op.inputs[0]))
sign = unary_function(Sign, "sign", "`x / abs(x)`; zero for zero and NaN.", sparse=True)

Abs = unary_op("Abs", "floats | int8 | int16 | int32 | int64", "abs")
Abs.gradient(lambda op, grad: grad * sign(op.inputs[0]))


def abs(x: Any, name: str | None = None) -> Tensor:
    """The absolute value, or the magnitude of a complex number."""
    if isinstance(x, SparseTensor):
        return on_values(abs, x, name, "Abs")
    with name_scope(name, "Abs", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        if x.dtype.is_complex:
            return ComplexAbs(x, Tout=x.dtype.real_dtype, name=scope)
        return Abs(x, name=scope)


def _rounding(op_name: str, name: str, doc: str) -> Unary:
    return unary_function(unary_op(op_name, "floats", name).no_gradient(), name, doc)


floor = _rounding("Floor", "floor", "The greatest whole number that is at most `x`.")
ceil = _rounding("Ceil", "ceil", "The least whole number that is at least `x`.")
rint = _rounding("Rint", "rint", "The nearest whole number; halves go to the even one.")
Round = unary_op("Round", SIGNED, lambda xp, x: x if is_integer(x) else xp.rint(x)).no_gradient()


def round(x: Any, name: str | None = None) -> Tensor:
    """The nearest whole number; halves go to the even one."""
    x = convert_to_tensor(x, name="x")
    return x if x.dtype.is_integer else Round(x, name=name)
