"""Making complex numbers and taking them apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import Array, Namespace, Op, Operation, Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math
from headrace.ops.common import same_shape
from headrace.ops.math.broadcasting import partials
from headrace.ops.math.elementwise import broadcast_shape

Complex = Op(
    "Complex(real: T, imag: T, *, T: float32 | float64 = float32, Tout: complexes = complex64)"
    " -> out: Tout",
    elementwise=True,
)
Complex.shape(broadcast_shape)
Complex.xla(lambda xp, real, imag: xp.lax.complex(*xp.broadcast_arrays(real, imag)))
partials(Complex)(lambda grad, x, y, z: (real(grad), imag(grad)))


@Complex.numpy
def _join(xp: Namespace, real: Array, imag: Array, *, Tout: DType) -> Array:
    # `real + 1j * imag` would spread an infinity or NaN to the other part.
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), Tout.numpy)
    result.real, result.imag = real, imag
    return result


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """The complex numbers with these parts, which are both float32 or both float64."""
    real, imag = convert_to_tensor(real, name="real"), convert_to_tensor(imag, name="imag")
    double = real.dtype.base_dtype is dtypes.float64
    return Complex(real, imag, Tout=dtypes.complex128 if double else dtypes.complex64, name=name)


def _to_real(name: str, function: str, input: str = "input", output: str = "output") -> Op:
    op = Op(
        f"{name}({input}: T, *, T: complexes = complex64, Tout: float32 | float64 = float32)"
        f" -> {output}: Tout",
        elementwise=True,
    )
    op.shape(same_shape)
    op.kernel(lambda xp, x: getattr(xp, function)(x))
    return op


def _on_real_axis(x: Any) -> Tensor:
    return complex(x, array.zeros_like(x))


Real = _to_real("Real", "real")
Real.gradient(lambda op, grad: _on_real_axis(grad))
Imag = _to_real("Imag", "imag")
Imag.gradient(lambda op, grad: complex(array.zeros_like(grad), grad))
Angle = _to_real("Angle", "angle")
Angle.gradient(lambda op, grad: complex(array.zeros_like(grad), grad) / conj(op.inputs[0]))
ComplexAbs = _to_real("ComplexAbs", "abs", "x", "y")


@ComplexAbs.gradient
def _magnitude_gradient(op: Operation, grad: Tensor) -> Tensor:
    return math.div_no_nan(_on_real_axis(grad) * op.inputs[0], _on_real_axis(op.outputs[0]))


def _part(op: Op, input: Any, name: str | None, of_real: Callable[[Tensor], Tensor]) -> Tensor:
    with name_scope(name, op.name, [input]) as scope:
        input = convert_to_tensor(input, name="input")
        if input.dtype.is_complex:
            return op(input, Tout=input.dtype.real_dtype, name=scope)
        return of_real(input)


def real(input: Any, name: str | None = None) -> Tensor:
    """The real part."""
    return _part(Real, input, name, lambda x: x)


def imag(input: Any, name: str | None = None) -> Tensor:
    """The imaginary part."""
    return _part(Imag, input, name, array.zeros_like)


def angle(input: Any, name: str | None = None) -> Tensor:
    """The argument in radians; zero for a tensor that is not complex."""
    return _part(Angle, input, name, array.zeros_like)


Conj = Op("Conj(input: T, *, T: complexes = complex64) -> output: T", elementwise=True)
Conj.shape(same_shape)
Conj.kernel(lambda xp, input: xp.conj(input))
Conj.gradient(lambda op, grad: conj(grad))


def conj(x: Any, name: str | None = None) -> Tensor:
    """The complex conjugate. A real tensor is returned as it is."""
    if isinstance(x, Tensor) and (x.dtype.is_floating or x.dtype.is_integer):
        return x
    with name_scope(name, "Conj", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.is_floating or x.dtype.is_integer else Conj(x, name=scope)
