"""Products and systems with tridiagonal matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import arithmetic
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
)
from headrace.ops import array, math
from headrace.ops.linalg.diagonals import matrix_diag_part
from headrace.ops.linalg.matrices import batched, for_each, split, split_square
from headrace.ops.linalg.solves import NOT_SOLVABLE
from headrace.ops.linalg.transposes import matrix_transpose

# Entry i of each diagonal is in row i: the upper one's last and the lower one's first are unused.
_TYPES = "float32 | float64 | complexes"

TridiagonalMatMul = Op(
    f"TridiagonalMatMul(superdiag: T, maindiag: T, subdiag: T, rhs: T, *, T: {_TYPES}) -> output: T"
)
TridiagonalSolve = Op(
    f"TridiagonalSolve(diagonals: T, rhs: T, *, partial_pivoting: bool = True, T: {_TYPES})"
    " -> output: T"
)


def _system_shape(diagonals: Fact, count: int, rhs: Fact) -> Dims:
    (batch, found, size), (rhs_batch, rows, columns) = split(diagonals), split(rhs)
    dims.merge_sizes(found, count)
    return batched(dims.merge(batch, rhs_batch), dims.merge_sizes(size, rows), columns)


TridiagonalSolve.shape(lambda diagonals, rhs: _system_shape(diagonals, 3, rhs))


@TridiagonalMatMul.shape
def _product_shape(upper: Fact, main: Fact, lower: Fact, rhs: Fact) -> Dims:
    return dims.merge(*(_system_shape(diagonal, 1, rhs) for diagonal in (upper, main, lower)))


@TridiagonalMatMul.kernel
def _multiply(xp: Namespace, upper: Array, main: Array, lower: Array, rhs: Array) -> Array:
    upper, main, lower = (diagonal.swapaxes(-1, -2) for diagonal in (upper, main, lower))
    blank = xp.zeros_like(rhs[..., :1, :])
    from_below = xp.concatenate([upper[..., :-1, :] * rhs[..., 1:, :], blank], -2)
    from_above = xp.concatenate([blank, lower[..., 1:, :] * rhs[..., :-1, :]], -2)
    return main * rhs + from_below + from_above


def _solve_one(diagonals: np.ndarray, rhs: np.ndarray) -> Any:
    linalg = arithmetic.library("scipy.linalg")
    by_column = [np.roll(diagonals[0], 1), diagonals[1], np.roll(diagonals[2], -1)]
    try:
        return linalg.solve_banded((1, 1), np.stack(by_column), rhs, check_finite=False)
    except np.linalg.LinAlgError:
        return np.nan


@TridiagonalSolve.kernel
def _solve(xp: Namespace, diagonals: Array, rhs: Array) -> Array:
    """It always pivots: going without is only a way to save time."""
    if not rhs.size:
        return rhs
    if xp.traced:
        upper, main, lower = xp.moveaxis(diagonals, -2, 0)
        upper, lower = upper.at[..., -1].set(0), lower.at[..., 0].set(0)
        solution = xp.lax.linalg.tridiagonal_solve(lower, main, upper, rhs)
    else:
        solution = for_each(_solve_one, diagonals, rhs)
    sound = xp.all(xp.isfinite(diagonals)) & xp.all(xp.isfinite(rhs))
    xp.check(xp.all(xp.isfinite(solution)) | ~sound, NOT_SOLVABLE)
    return solution


def _shifted(x: Tensor, by: int) -> Tensor:
    """`x[..., i + by]`, for `by` of 1 or -1, and zero past the end."""
    blank = array.zeros_like(x[..., :1])
    return array.concat([x[..., 1:], blank] if by > 0 else [blank, x[..., :-1]], -1)


def _adjoint_diagonals(upper: Tensor, main: Tensor, lower: Tensor) -> list[Tensor]:
    return [math.conj(x) for x in (_shifted(lower, 1), main, _shifted(upper, -1))]


def _diagonals_of_outer(left: Tensor, right: Tensor) -> list[Tensor]:
    """The three diagonals of `left @ adjoint(right)`, each as a row."""
    left, right = matrix_transpose(left), matrix_transpose(right, conjugate=True)
    neighbours = _shifted(right, 1), right, _shifted(right, -1)
    return [math.reduce_sum(left * x, -2, keepdims=True) for x in neighbours]


@TridiagonalMatMul.gradient
def _product_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    *diagonals, rhs = op.inputs
    rhs_grad = TridiagonalMatMul(*_adjoint_diagonals(*diagonals), grad)
    return [*_diagonals_of_outer(grad, rhs), rhs_grad]


@TridiagonalSolve.gradient
def _solve_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
    diagonals = _adjoint_diagonals(*array.unstack(op.inputs[0], 3, -2))
    rhs_grad = TridiagonalSolve(array.stack(diagonals, -2), grad)
    return -array.concat(_diagonals_of_outer(rhs_grad, op.outputs[0]), -2), rhs_grad


def _three_diagonals(diagonals: Any, diagonals_format: str) -> list[Tensor]:
    """The upper, main and lower diagonals, all of one length."""
    if diagonals_format == "compact":
        return array.unstack(diagonals, 3, -2)
    if diagonals_format == "matrix":
        matrix = convert_to_tensor(diagonals)
        split_square(matrix)
        upper, lower = matrix_diag_part(matrix[..., 1:]), matrix_diag_part(matrix[..., 1:, :])
        main = matrix_diag_part(matrix)
        short = True, True
    elif diagonals_format == "sequence":
        if not isinstance(diagonals, tuple | list) or len(diagonals) != 3:
            raise ValueError("Expected diagonals to be a sequence of length 3.")
        upper, main, lower = map(convert_to_tensor, diagonals)
        short = _is_shorter(upper, main), _is_shorter(lower, main)
    else:
        raise ValueError(
            f"Unrecognized diagonals_format: {diagonals_format}. Use 'compact', 'sequence' or "
            "'matrix'."
        )
    blank = array.zeros_like(main[..., :1])
    upper = array.concat([upper, blank], -1) if short[0] else upper
    return [upper, main, array.concat([blank, lower], -1) if short[1] else lower]


def _is_shorter(diagonal: Tensor, main: Tensor) -> bool:
    size, full = (x.dims[-1] if x.dims else None for x in (diagonal, main))
    return size is not None and size + 1 == full


def tridiagonal_matmul(
    diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """The product of a tridiagonal matrix and `rhs`. See `tridiagonal_solve` for the formats."""
    rows = [array.expand_dims(x, -2) for x in _three_diagonals(diagonals, diagonals_format)]
    return TridiagonalMatMul(*rows, rhs, name=name)


def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """Solve tridiagonal systems, for a vector or a matrix `rhs`.

    The upper, main and lower diagonals come as the rows of one tensor ("compact"), as a
    "sequence" of three, or within a "matrix".
    """
    if diagonals_format != "compact":
        diagonals = array.stack(_three_diagonals(diagonals, diagonals_format), -2)
    diagonals = convert_to_tensor(diagonals)
    rhs = convert_to_tensor(rhs, diagonals.dtype.base_dtype)
    rhs = math.conj(rhs) if conjugate_rhs else rhs
    is_vector = bool(diagonals.dims and rhs.dims and len(rhs.dims) < len(diagonals.dims))
    if is_vector:
        rhs = array.expand_dims(rhs, -1)
    elif transpose_rhs:
        rhs = matrix_transpose(rhs)
    solution = TridiagonalSolve(diagonals, rhs, partial_pivoting=partial_pivoting, name=name)
    return array.squeeze(solution, [-1]) if is_vector else solution
