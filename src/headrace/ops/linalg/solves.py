"""Inverses, determinants, and square and triangular systems."""

from __future__ import annotations

import functools
import math as pymath
from typing import Any, NamedTuple

import numpy as np

from headrace.base import arithmetic, errors
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, dims, lowerable
from headrace.native import lapack
from headrace.ops import array, math
from headrace.ops.common import widened
from headrace.ops.linalg.diagonals import matrix_band_part
from headrace.ops.linalg.matrices import (
    TYPES,
    batched,
    conjugate_transpose,
    cubic_cost,
    diagonal_of,
    for_each,
    split,
    split_square,
    square_shape,
)
from headrace.ops.natively import natively

_WHY = "A matrix is singular or holds a NaN; adding a small multiple of tf.eye may help."
NOT_INVERTIBLE = f"Input is not invertible. {_WHY}"
NOT_SOLVABLE = f"Input matrix is not invertible. {_WHY}"


def check_pivots(xp: Namespace, triangular: Array, problem: str) -> None:
    xp.check(xp.all(xp.abs(diagonal_of(xp, triangular)) > 0), problem)


def _solve(xp: Namespace, matrix: Array, rhs: Array, adjoint: bool, problem: str) -> Array:
    if not rhs.size:
        return rhs
    matrix, rhs = widened(conjugate_transpose(matrix) if adjoint else matrix), widened(rhs)
    if xp.traced:
        factors, _, order = xp.lax.linalg.lu(matrix)
        check_pivots(xp, factors, problem)
        substitute = functools.partial(xp.lax.linalg.triangular_solve, factors, left_side=True)
        rhs = xp.take_along_axis(rhs, order[..., None], axis=-2)
        return substitute(substitute(rhs, lower=True, unit_diagonal=True), lower=False)
    xp.check(not np.isnan(matrix).any(), problem)
    try:
        return _solution(xp, matrix, rhs)
    except np.linalg.LinAlgError:
        raise errors.InvalidArgumentError.of(problem) from None


_solution = lowerable(lambda xp, matrix, rhs: np.linalg.solve(matrix, rhs))
natively(_solution)(lapack.solve)


MatrixInverse = Op(
    f"MatrixInverse(input: T, *, adjoint: bool = False, T: {TYPES}) -> output: T", is_native=True
)
MatrixInverse.shape(square_shape)
MatrixInverse.cost(cubic_cost)


@MatrixInverse.kernel
def _invert(xp: Namespace, input: Array, *, adjoint: bool) -> Array:
    identity = xp.broadcast_to(xp.eye(input.shape[-1], dtype=input.dtype), input.shape)
    return _solve(xp, input, identity, adjoint, NOT_INVERTIBLE)


@MatrixInverse.gradient
def _inverse_gradient(op: Operation, grad: Tensor) -> Tensor:
    inverse = op.outputs[0]
    if op.attrs["adjoint"]:
        return -math.matmul(inverse, math.matmul(grad, inverse, adjoint_a=True))
    return -math.matmul(inverse, math.matmul(grad, inverse, adjoint_b=True), adjoint_a=True)


def matrix_inverse(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each matrix, or of its adjoint."""
    return MatrixInverse(input, adjoint=adjoint, name=name)


MatrixSolve = Op(
    f"MatrixSolve(matrix: T, rhs: T, *, adjoint: bool = False, T: {TYPES}) -> output: T",
    is_native=True,
)
MatrixSolve.kernel(lambda xp, a, b, *, adjoint: _solve(xp, a, b, adjoint, NOT_SOLVABLE))
MatrixTriangularSolve = Op(
    "MatrixTriangularSolve(matrix: T, rhs: T, *, lower: bool = True, adjoint: bool = False,"
    f" T: {TYPES}) -> output: T",
    is_native=True,
)


def solution_shape(matrix: Fact, rhs: Fact) -> Dims:
    (batch, rows, columns), (rhs_batch, rhs_rows, count) = split(matrix), split(rhs)
    dims.merge_sizes(rows, rhs_rows)
    return batched(dims.merge(batch, rhs_batch), columns, count)


def _square_solution_shape(matrix: Fact, rhs: Fact) -> Dims:
    shape = solution_shape(matrix, rhs)
    size = dims.merge_sizes(split_square(matrix)[1], split(rhs)[1])
    return None if shape is None else (*shape[:-2], size, shape[-1])


for _op in (MatrixSolve, MatrixTriangularSolve):
    _op.shape(_square_solution_shape)
    _op.cost(cubic_cost)


@MatrixTriangularSolve.kernel
def solve_triangular(
    xp: Namespace, matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False
) -> Array:
    if not rhs.size:
        return rhs
    xp.check(xp.all(diagonal_of(xp, matrix) != 0), NOT_SOLVABLE)
    matrix, rhs = widened(conjugate_transpose(matrix) if adjoint else matrix), widened(rhs)
    return _substituted(xp, matrix, rhs, lower != adjoint)


@lowerable
def _substituted(xp: Namespace, matrix: Array, rhs: Array, lower: bool) -> Array:
    size = matrix.shape[-1]
    if xp.traced:
        return xp.lax.linalg.triangular_solve(matrix, rhs, left_side=True, lower=lower)
    if pymath.prod(matrix.shape[:-2]) < size:
        linalg = arithmetic.library("scipy.linalg")
        solve = functools.partial(linalg.solve_triangular, lower=lower, check_finite=False)
        return for_each(solve, matrix, rhs)
    solution = np.empty_like(rhs)  # many small systems: substitute in all of them at once
    for row in range(size) if lower else reversed(range(size)):
        solved = slice(row) if lower else slice(row + 1, None)
        known = (matrix[..., row, None, solved] @ solution[..., solved, :])[..., 0, :]
        solution[..., row, :] = (rhs[..., row, :] - known) / matrix[..., row, row, None]
    return solution


natively(_substituted)(lapack.solve_triangular)


def _matrix_gradient(op: Operation, rhs_grad: Tensor) -> Tensor:
    pair = (op.outputs[0], rhs_grad) if op.attrs["adjoint"] else (rhs_grad, op.outputs[0])
    return -math.matmul(*pair, adjoint_b=True)


@MatrixSolve.gradient
def _solve_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
    rhs_grad = matrix_solve(op.inputs[0], grad, not op.attrs["adjoint"])
    return _matrix_gradient(op, rhs_grad), rhs_grad


@MatrixTriangularSolve.gradient
def _triangular_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
    lower = op.attrs["lower"]
    rhs_grad = matrix_triangular_solve(op.inputs[0], grad, lower, not op.attrs["adjoint"])
    below, above = (-1, 0) if lower else (0, -1)
    return matrix_band_part(_matrix_gradient(op, rhs_grad), below, above), rhs_grad


def matrix_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The x with `matrix @ x == rhs`, for each square matrix or its adjoint."""
    return MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def matrix_triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_solve` that reads only the lower or the upper triangle."""
    return MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


MatrixDeterminant = Op(f"MatrixDeterminant(input: T, *, T: {TYPES}) -> output: T")
MatrixDeterminant.shape(lambda input: split_square(input)[0])
MatrixDeterminant.kernel(lambda xp, input: xp.linalg.det(widened(input)))
MatrixDeterminant.cost(cubic_cost)
LogMatrixDeterminant = Op(
    f"LogMatrixDeterminant(input: T, *, T: {TYPES}) -> sign: T, log_abs_determinant: T"
)
LogMatrixDeterminant.shape(lambda input: [split_square(input)[0]] * 2)
LogMatrixDeterminant.kernel(lambda xp, input: tuple(xp.linalg.slogdet(widened(input))))
LogMatrixDeterminant.cost(cubic_cost)


@LogMatrixDeterminant.gradient
def _log_determinant_gradient(op: Operation, sign_grad: Tensor | None, grad: Tensor) -> Tensor:
    scale = array.expand_dims(array.expand_dims(grad, -1), -1)
    return scale * matrix_inverse(op.inputs[0], adjoint=True)


@MatrixDeterminant.gradient
def _determinant_gradient(op: Operation, grad: Tensor) -> Tensor:
    return _log_determinant_gradient(op, None, grad * math.conj(op.outputs[0]))


def matrix_determinant(input: Any, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return MatrixDeterminant(input, name=name)


class SignedLog(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


def slogdet(input: Any, name: str | None = None) -> SignedLog:
    """The sign of each determinant, and the log of its magnitude."""
    return SignedLog(*LogMatrixDeterminant(input, name=name))
