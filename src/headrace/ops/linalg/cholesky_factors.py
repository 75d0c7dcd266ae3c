"""The Cholesky factorisation, and what is solved with it: log-determinants and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import logging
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
    is_tensor,
    lowerable,
    name_scope,
)
from headrace.native import lapack
from headrace.ops import array, control, math
from headrace.ops.common import widened
from headrace.ops.linalg.diagonals import (
    eye_like,
    matrix_band_part,
    matrix_diag_part,
    matrix_set_diag,
)
from headrace.ops.linalg.matrices import (
    TYPES,
    conjugate_transpose,
    cubic_cost,
    diagonal_of,
    square_shape,
)
from headrace.ops.linalg.solves import matrix_triangular_solve, solution_shape, solve_triangular
from headrace.ops.linalg.transposes import adjoint
from headrace.ops.natively import natively

_NOT_POSITIVE = (
    "Cholesky decomposition was not successful. A matrix is not positive definite; adding a small "
    "multiple of tf.eye, or working in float64, may help."
)

Cholesky = Op(f"Cholesky(input: T, *, T: {TYPES}) -> output: T", is_native=True)
Cholesky.shape(square_shape)
Cholesky.cost(cubic_cost)


@lowerable
def _factor_or_nan(xp: Namespace, input: Array) -> Array:
    if xp.traced:
        return xp.lax.linalg.cholesky(input, symmetrize_input=False)
    try:
        return np.linalg.cholesky(input)
    except np.linalg.LinAlgError:
        return np.tril(np.full_like(input, np.nan))


natively(_factor_or_nan)(lapack.cholesky)


@Cholesky.kernel
def _factor(xp: Namespace, input: Array) -> Array:
    factor = _factor_or_nan(xp, widened(input))
    # A NaN that was there already is passed on.
    xp.check(~xp.any(xp.isnan(diagonal_of(xp, factor))) | xp.any(xp.isnan(input)), _NOT_POSITIVE)
    return factor


def lower_half(matrix: Tensor) -> Tensor:
    """The lower triangle, with the diagonal halved."""
    return matrix_band_part(matrix_set_diag(matrix, 0.5 * matrix_diag_part(matrix)), -1, 0)


@Cholesky.gradient
def _factor_gradient(op: Operation, grad: Tensor) -> Tensor:
    factor = op.outputs[0]
    inner = lower_half(math.matmul(factor, grad, adjoint_a=True))
    left = matrix_triangular_solve(factor, inner, adjoint=True)
    both = matrix_triangular_solve(factor, adjoint(left), adjoint=True)
    return 0.5 * (both + adjoint(both))


def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular L with `L @ adjoint(L) == input`. Only the lower triangle is read."""
    return Cholesky(input, name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """`matrix_solve`, given the matrix's Cholesky factor."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The log of the determinant of each Hermitian positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        diagonal = math.real(matrix_diag_part(cholesky(matrix)))
        return 2.0 * math.reduce_sum(math.log(diagonal), [-1])


MatrixSolveLs = Op(
    f"MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64, *, T: {TYPES}, fast: bool = True)"
    " -> output: T",
    is_native=True,
)
MatrixSolveLs.cost(cubic_cost)


@MatrixSolveLs.shape
def _least_squares_shape(matrix: Fact, rhs: Fact, l2_regularizer: Fact) -> Dims:
    dims.with_rank(l2_regularizer.dims, 0, "l2_regularizer")
    return solution_shape(matrix, rhs)


@MatrixSolveLs.kernel
def _least_squares(xp: Namespace, matrix: Array, rhs: Array, l2: Array, *, fast: bool) -> Array:
    matrix, rhs = widened(matrix), widened(rhs)
    flipped, (rows, columns) = conjugate_transpose(matrix), matrix.shape[-2:]
    if not matrix.size:
        return flipped @ rhs
    if not fast:
        cutoff = np.finfo(matrix.dtype).eps * min(rows, columns)
        finite = xp.isfinite(matrix)
        solution = xp.linalg.pinv(xp.where(finite, matrix, 0), cutoff) @ rhs
        return xp.where(xp.all(finite, (-2, -1), keepdims=True), solution, np.nan)

    def solve(gram: Array, target: Array) -> Array:
        ridge = l2.astype(gram.dtype) * xp.eye(gram.shape[-1], dtype=gram.dtype)
        factor = _factor(xp, gram + ridge)
        return solve_triangular(xp, factor, solve_triangular(xp, factor, target), adjoint=True)

    if rows >= columns:
        return solve(flipped @ matrix, flipped @ rhs)
    return flipped @ solve(matrix @ flipped, rhs)


@MatrixSolveLs.gradient
def _least_squares_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor, None]:
    if not op.attrs["fast"]:
        raise ValueError("Gradient not defined for fast=False")
    (matrix, rhs, l2), solution = op.inputs, op.outputs[0]
    rhs_grad = MatrixSolveLs(adjoint(matrix), grad, l2)

    def solve(gram: Tensor, target: Tensor) -> Tensor:
        ridge = math.cast(l2, gram.dtype) * eye_like(gram)
        return cholesky_solve(cholesky(gram + ridge), target)

    def tall() -> Tensor:
        weights = solve(math.matmul(matrix, matrix, adjoint_a=True), grad)
        return math.matmul(rhs - math.matmul(matrix, solution), weights, adjoint_b=True)

    def wide() -> Tensor:
        weights = solve(math.matmul(matrix, matrix, adjoint_b=True), rhs)
        residual = grad - math.matmul(matrix, rhs_grad, adjoint_a=True)
        return math.matmul(weights, residual, adjoint_b=True)

    from_residual = control.smart_cond(
        array.size_along(matrix, -2) >= array.size_along(matrix, -1), tall, wide
    )
    return from_residual - math.matmul(rhs_grad, solution, adjoint_b=True), rhs_grad, None


def matrix_solve_ls(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """The least-squares solution, of least norm if there are many.

    `fast` solves the normal equations, which need full rank or an `l2_regularizer`. The slow way
    takes any matrix, but has no gradient and no regulariser.
    """
    if not fast and (is_tensor(l2_regularizer) or l2_regularizer):
        logging.warning("matrix_solve_ls does not use l2_regularizer when fast=False.")
    if is_tensor(l2_regularizer):
        l2_regularizer = math.cast(convert_to_tensor(l2_regularizer), "float64")
    return MatrixSolveLs(matrix, rhs, l2_regularizer, fast=fast, name=name)
