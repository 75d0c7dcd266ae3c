"""Linear algebra on batches of matrices, norms, and `einsum`."""

from headrace.ops.linalg.cholesky_factors import cholesky, cholesky_solve, logdet, matrix_solve_ls
from headrace.ops.linalg.contraction import einsum
from headrace.ops.linalg.decompositions import lu, qr, self_adjoint_eig, self_adjoint_eigvals, svd
from headrace.ops.linalg.diagonals import (
    diag,
    diag_part,
    eye,
    matrix_band_part,
    matrix_diag,
    matrix_diag_part,
    matrix_set_diag,
    trace,
)
from headrace.ops.linalg.functions import expm, logm, matrix_square_root
from headrace.ops.linalg.norms import matrix_rank, norm, normalize, pinv
from headrace.ops.linalg.solves import (
    matrix_determinant,
    matrix_inverse,
    matrix_solve,
    matrix_triangular_solve,
    slogdet,
)
from headrace.ops.linalg.transposes import adjoint, matrix_transpose
from headrace.ops.linalg.tridiagonal import tridiagonal_matmul, tridiagonal_solve
