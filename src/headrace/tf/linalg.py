"""Linear algebra."""

from headrace.lib.linear_operators import (
    LinearOperator,
    LinearOperatorDiag,
    LinearOperatorFullMatrix,
    LinearOperatorLowerTriangular,
)
from headrace.ops import linalg as _linalg
from headrace.ops.linalg import (
    adjoint,
    cholesky,
    cholesky_solve,
    einsum,
    expm,
    eye,
    logdet,
    logm,
    lu,
    matrix_rank,
    matrix_transpose,
    norm,
    normalize,
    pinv,
    qr,
    slogdet,
    svd,
    trace,
    tridiagonal_matmul,
    tridiagonal_solve,
)
from headrace.ops.math import cross, global_norm, l2_normalize, matmul, matvec, tensordot
from headrace.tf._lazy import public_module

band_part = _linalg.matrix_band_part
det = _linalg.matrix_determinant
diag = _linalg.matrix_diag
diag_part = _linalg.matrix_diag_part
eigh = _linalg.self_adjoint_eig
eigvalsh = _linalg.self_adjoint_eigvals
inv = _linalg.matrix_inverse
lstsq = _linalg.matrix_solve_ls
set_diag = _linalg.matrix_set_diag
solve = _linalg.matrix_solve
sqrtm = _linalg.matrix_square_root
tensor_diag = _linalg.diag
tensor_diag_part = _linalg.diag_part
transpose = _linalg.matrix_transpose
triangular_solve = _linalg.matrix_triangular_solve

__getattr__ = public_module(__name__)
