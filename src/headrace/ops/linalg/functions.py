"""The exponential, logarithm and square root of matrices."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from headrace.base import arithmetic, dtypes
from headrace.base.shapes import TensorShape
from headrace.graph import Array, Namespace, Op, Operation, Tensor
from headrace.ops import array, control, math
from headrace.ops.basics import stop_gradient
from headrace.ops.common import widened
from headrace.ops.linalg.matrices import TYPES, cubic_cost, for_each, square_shape
from headrace.ops.linalg.transposes import adjoint

_SERIES_TERMS = 18  # 1/18! is below the rounding of a float64

MatrixExponential = Op(f"MatrixExponential(input: T, *, T: {TYPES}) -> output: T")
MatrixLogarithm = Op("MatrixLogarithm(input: T, *, T: complexes) -> output: T")
MatrixSquareRoot = Op(f"MatrixSquareRoot(input: T, *, T: {TYPES}) -> output: T")


def _by_scipy(name: str, input: np.ndarray) -> np.ndarray:
    """NaN where the input is not finite, or is real and has no real result."""
    function = getattr(arithmetic.library("scipy.linalg"), name)

    def apply(matrix: np.ndarray) -> Any:
        if not np.isfinite(matrix).all():
            return np.nan
        result = function(matrix)
        if np.iscomplexobj(matrix) or not np.iscomplexobj(result):
            return result
        rounding = np.sqrt(np.finfo(matrix.dtype).eps) * np.abs(result).max()
        return result.real if np.abs(result.imag).max() <= rounding else np.nan

    with warnings.catch_warnings(action="ignore"):
        return for_each(apply, widened(input))


for _op, _name in (
    (MatrixExponential, "expm"),
    (MatrixLogarithm, "logm"),
    (MatrixSquareRoot, "sqrtm"),
):
    _op.shape(square_shape)
    _op.numpy(lambda xp, input, name=_name: _by_scipy(name, input))
    _op.cost(lambda input: 10 * cubic_cost(input))


@MatrixExponential.xla
def _exponential(xp: Namespace, input: Array) -> Array:
    import jax.scipy.linalg

    return jax.scipy.linalg.expm(widened(input), max_squarings=32) if input.size else input


@MatrixExponential.portable
def _by_series(op: Operation, input: Tensor) -> Tensor:
    """Halve each matrix until its series converges quickly, and square as often."""
    matrix = math.cast(input, dtypes.complex128 if input.dtype.is_complex else dtypes.float64)
    norm = math.reduce_sum(math.abs(matrix), [-2, -1], keepdims=True)
    halvings = math.ceil(math.log(math.maximum(norm, 1.0)) / np.log(2))
    halvings = array.where(math.is_finite(halvings), halvings, array.zeros_like(halvings))
    matrix *= math.cast(math.exp(-np.log(2) * halvings), matrix.dtype)
    diagonal = math.range(array.shape(input)[-1])
    identity = math.cast(math.equal(diagonal[:, None], diagonal), matrix.dtype)
    result = identity + array.zeros_like(matrix)
    for order in range(_SERIES_TERMS, 0, -1):
        result = identity + math.matmul(matrix, result) / order

    def square(done: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
        return done + 1, array.where_v2(done < halvings, math.matmul(result, result), result)

    start = math.reduce_sum(array.zeros_like(halvings)), result
    loose = TensorShape(None), TensorShape(None)
    _, result = control.while_loop(lambda n, _: math.reduce_any(n < halvings), square, start, loose)
    return math.cast(result, input.dtype)


@MatrixExponential.gradient
@MatrixSquareRoot.gradient
def _frechet_derivative(op: Operation, grad: Tensor) -> Tensor:
    """The upper right block of f([[A, G], [0, A]]) is the derivative of f at A along G."""
    matrix = adjoint(op.inputs[0])
    # The derivative is linear in G, and a large G would cost the result its accuracy.
    largest = math.reduce_max(math.abs(grad), [-2, -1], keepdims=True)
    scale = math.cast(stop_gradient(math.maximum(largest, 1.0)), grad.dtype)
    rows = [matrix, grad / scale], [array.zeros_like(matrix), matrix]
    block = op.definition(array.concat([array.concat(row, -1) for row in rows], -2))
    size = array.size_along(matrix, -1)
    return block[..., :size, size:] * scale


def expm(input: Any, name: str | None = None) -> Tensor:
    """The exponential of each matrix."""
    return MatrixExponential(input, name=name or "matrix_exponential")


def logm(input: Any, name: str | None = None) -> Tensor:
    """The principal logarithm of each complex matrix."""
    return MatrixLogarithm(input, name=name)


def matrix_square_root(input: Any, name: str | None = None) -> Tensor:
    """The principal square root of each matrix; NaN for a real one that has no real root."""
    return MatrixSquareRoot(input, name=name)
