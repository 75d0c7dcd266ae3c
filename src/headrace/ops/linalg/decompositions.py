"""QR, LU, singular value and Hermitian eigenvalue decompositions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.base import arithmetic, dtypes
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, lowerable
from headrace.native import lapack
from headrace.ops import array, math
from headrace.ops.common import widened
from headrace.ops.linalg.cholesky_factors import lower_half
from headrace.ops.linalg.diagonals import (
    matrix_band_part,
    matrix_diag,
    matrix_set_diag,
)
from headrace.ops.linalg.matrices import (
    TYPES,
    batched,
    conjugate_transpose,
    cubic_cost,
    smaller,
    split,
    split_square,
)
from headrace.ops.linalg.solves import NOT_INVERTIBLE, check_pivots, matrix_triangular_solve
from headrace.ops.linalg.transposes import adjoint
from headrace.ops.natively import natively

_ABSENT = np.zeros(0)  # an output that was not asked for


def _real_only(op: Operation) -> None:
    if op.inputs[0].dtype.is_complex:
        raise NotImplementedError(
            f"The gradient of {op.type} is not implemented for complex input."
        )


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], and zero on the diagonal."""
    gaps = array.expand_dims(values, -2) - array.expand_dims(values, -1)
    inverse = math.reciprocal(matrix_set_diag(gaps, array.ones_like(values)))
    return matrix_set_diag(inverse, array.zeros_like(values))


def _antisymmetric(matrix: Tensor) -> Tensor:
    return matrix - adjoint(matrix)


Qr = Op(f"Qr(input: T, *, full_matrices: bool = False, T: {TYPES}) -> q: T, r: T", is_native=True)
Qr.cost(cubic_cost)


@Qr.shape
def _qr_shape(input: Fact, *, full_matrices: bool) -> list[Dims]:
    batch, rows, columns = split(input)
    inner = rows if full_matrices else smaller(rows, columns)
    return [batched(batch, rows, inner), batched(batch, inner, columns)]


@lowerable
def _qr(xp: Namespace, input: Array, is_full: bool) -> tuple[Array, ...]:
    return tuple(xp.linalg.qr(input, "complete" if is_full else "reduced"))


natively(_qr)(lapack.qr)
Qr.kernel(lambda xp, input, *, full_matrices: _qr(xp, widened(input), full_matrices))


@Qr.gradient
def _qr_gradient(op: Operation, q_grad: Tensor, r_grad: Tensor) -> Tensor:
    _real_only(op)
    q, r = op.outputs
    _, rows, columns = split(r)
    if rows is None or rows != columns:
        raise NotImplementedError(
            "The gradient of Qr needs an r that is known to be square: a matrix of known size, "
            "no wider than it is tall, and full_matrices=False."
        )
    along_q = math.matmul(q, q_grad, adjoint_a=True)
    rotation = _antisymmetric(along_q + math.matmul(r, r_grad, adjoint_b=True))
    scaled = q_grad + math.matmul(q, matrix_band_part(rotation, -1, 0) - along_q)
    unscaled = adjoint(matrix_triangular_solve(r, adjoint(scaled), lower=False))
    return math.matmul(q, r_grad) + unscaled


class QrFactors(NamedTuple):
    q: Tensor
    r: Tensor


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> QrFactors:
    """An orthonormal q and an upper triangular r with `q @ r == input`."""
    return QrFactors(*Qr(input, full_matrices=full_matrices, name=name))


Lu = Op(
    f"Lu(input: T, *, T: {TYPES}, output_idx_type: indices = int32) -> lu: T, p: output_idx_type"
)
Lu.cost(cubic_cost)


@Lu.shape
def _lu_shape(input: Fact) -> list[Dims]:
    batch, size = split_square(input)
    return [batched(batch, size, size), batched(batch, size)]


@Lu.kernel
def _lu(xp: Namespace, input: Array) -> tuple[Array, Array]:
    if not input.size:
        return input, np.zeros(input.shape[:-1], np.int32)
    if xp.traced:
        factors, _, order = xp.lax.linalg.lu(widened(input))
    else:
        linalg = arithmetic.library("scipy.linalg")
        places, lower, upper = linalg.lu(widened(input), check_finite=False, p_indices=True)
        factors, order = np.tril(lower, -1) + upper, np.argsort(places).reshape(input.shape[:-1])
    check_pivots(xp, factors, NOT_INVERTIBLE)
    return factors, order


class LuFactors(NamedTuple):
    lu: Tensor
    p: Tensor


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> LuFactors:
    """L (without its unit diagonal) and U in one matrix, and the row order with L U = input[p]."""
    return LuFactors(*Lu(input, output_idx_type=output_idx_type, name=name))


Svd = Op(
    f"Svd(input: T, *, compute_uv: bool = True, full_matrices: bool = False, T: {TYPES})"
    " -> s: T, u: T, v: T",
    is_native=True,
)
Svd.cost(lambda input: 10 * cubic_cost(input))


@Svd.shape
def _svd_shape(input: Fact, *, compute_uv: bool, full_matrices: bool) -> list[Dims]:
    batch, rows, columns = split(input)
    inner = smaller(rows, columns)
    vectors = [batched(batch, size, size if full_matrices else inner) for size in (rows, columns)]
    return [batched(batch, inner), *(vectors if compute_uv else [(0,), (0,)])]


_singular = lowerable(lambda xp, *arguments: xp.linalg.svd(*arguments))
natively(_singular)(lapack.singular)


@Svd.kernel
def _svd(xp: Namespace, input: Array, *, compute_uv: bool, full_matrices: bool) -> tuple[Any, ...]:
    # LAPACK may never return from an infinity, so such a matrix is only marked as NaN.
    finite = xp.all(xp.isfinite(input), (-2, -1))[..., None]
    result = _singular(
        xp, xp.where(finite[..., None], widened(input), 0), full_matrices, compute_uv
    )
    if not compute_uv:
        return xp.where(finite, result, np.nan), _ABSENT, _ABSENT
    u, s, v_adjoint = result
    return xp.where(finite, s, np.nan), u, conjugate_transpose(v_adjoint)


@Svd.gradient
def _svd_gradient(op: Operation, s_grad: Tensor, u_grad: Tensor, v_grad: Tensor) -> Tensor:
    if not op.attrs["compute_uv"]:
        _, u, v = Svd(op.inputs[0])
        return math.matmul(u * array.expand_dims(s_grad, -2), v, adjoint_b=True)
    _real_only(op)
    s, u, v = op.outputs
    _, rows, columns = split(op.inputs[0])
    if op.attrs["full_matrices"]:
        if rows is None or columns is None or abs(rows - columns) > 1:
            raise NotImplementedError(
                "The gradient of Svd with full_matrices=True needs sizes that are known and differ "
                "by at most one. Use full_matrices=False."
            )
        u, u_grad = _thinned(u, u_grad, rows - columns)
        v, v_grad = _thinned(v, v_grad, columns - rows)
    along_u, along_v = (math.matmul(*pair, adjoint_a=True) for pair in ((u, u_grad), (v, v_grad)))
    by_column, by_row = array.expand_dims(s, -2), array.expand_dims(s, -1)
    rotation = _antisymmetric(along_u) * by_column + by_row * _antisymmetric(along_v)
    left = math.matmul(u, matrix_diag(s_grad) + _inverse_gaps(math.square(s)) * rotation)
    # The vectors of the longer side can also turn out of the space that they span.
    if rows is None or columns is None or rows > columns:
        left += (u_grad - math.matmul(u, along_u)) / by_column
    result = math.matmul(left, v, adjoint_b=True)
    if rows is None or columns is None or rows < columns:
        result += math.matmul(u / by_column, v_grad - math.matmul(v, along_v), adjoint_b=True)
    return result


def _thinned(vectors: Tensor, grad: Tensor, surplus: int) -> tuple[Tensor, Tensor]:
    """Drops a surplus vector. It is fixed by the others, so they take over its gradient."""
    if surplus <= 0:
        return vectors, grad
    kept, last = vectors[..., :-1], vectors[..., -1:]
    pull = math.matmul(grad[..., -1:], kept, adjoint_a=True)
    return kept, grad[..., :-1] - math.matmul(last, pull)


def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """`(s, u, v)` with `u @ diag(s) @ adjoint(v) == tensor`, or only s. It is in falling order."""
    s, u, v = Svd(tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name)
    return (math.real(s), u, v) if compute_uv else math.real(s)


SelfAdjointEigV2 = Op(
    f"SelfAdjointEigV2(input: T, *, compute_v: bool = True, T: {TYPES}) -> e: T, v: T",
    is_native=True,
)
SelfAdjointEigV2.cost(lambda input: 10 * cubic_cost(input))


@SelfAdjointEigV2.shape
def _eigen_shape(input: Fact, *, compute_v: bool) -> list[Dims]:
    batch, size = split_square(input)
    return [batched(batch, size), batched(batch, size, size) if compute_v else (0,)]


@SelfAdjointEigV2.kernel
def _eigen(xp: Namespace, input: Array, *, compute_v: bool) -> tuple[Array, Array]:
    lower = xp.tril(widened(input))
    finite = xp.all(xp.isfinite(lower))
    xp.check(
        finite, "Self-adjoint eigen decomposition was not successful. The input holds a NaN or Inf."
    )
    if xp.traced:
        values, vectors = xp.linalg.eigh(xp.where(finite, lower, 0), "L", symmetrize_input=False)
        return values, vectors if compute_v else _ABSENT
    values, vectors = _eigenpairs(xp, lower, compute_v)
    return values, vectors if compute_v else _ABSENT


@lowerable
def _eigenpairs(xp: Namespace, lower: Array, compute_v: bool) -> tuple[Array, Array]:
    return np.linalg.eigh(lower) if compute_v else (np.linalg.eigvalsh(lower), _ABSENT)


natively(_eigenpairs)(lapack.eigen)


@SelfAdjointEigV2.gradient
def _eigen_gradient(op: Operation, e_grad: Tensor, v_grad: Tensor) -> Tensor:
    inner = matrix_diag(e_grad)
    if op.attrs["compute_v"]:
        e, v = op.outputs
        inner += _inverse_gaps(e) * math.matmul(v, v_grad, adjoint_a=True)
    else:
        _, v = SelfAdjointEigV2(op.inputs[0])
    full = math.matmul(v, math.matmul(inner, v, adjoint_b=True))
    return lower_half(full + adjoint(full))  # only the lower triangle was read


def self_adjoint_eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues of each Hermitian matrix, and its eigenvectors as columns."""
    values, vectors = SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def self_adjoint_eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """The rising eigenvalues of each Hermitian matrix."""
    return SelfAdjointEigV2(tensor, compute_v=False, name=name)[0]
