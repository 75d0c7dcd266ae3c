"""The top-level names of 0.x, and those of 1.15 that take its calls too."""

from headrace.lib.early import classes as _classes
from headrace.lib.early.arrays import (
    batch_matmul,
    batch_svd,
    complex_abs,
    concat,
    concat_v2,
    inv,
    list_diff,
    listdiff,
    mul,
    neg,
    pack,
    reverse,
    select,
    sparse_split,
    split,
    split_v,
    sub,
    unpack,
)
from headrace.lib.early.parsing import parse_example, parse_single_example
from headrace.lib.early.shape_functions import RegisterShape
from headrace.ops.linalg import cholesky as batch_cholesky
from headrace.ops.linalg import cholesky_solve as batch_cholesky_solve
from headrace.ops.linalg import matrix_band_part as batch_matrix_band_part
from headrace.ops.linalg import matrix_determinant as batch_matrix_determinant
from headrace.ops.linalg import matrix_diag as batch_matrix_diag
from headrace.ops.linalg import matrix_diag_part as batch_matrix_diag_part
from headrace.ops.linalg import matrix_inverse as batch_matrix_inverse
from headrace.ops.linalg import matrix_set_diag as batch_matrix_set_diag
from headrace.ops.linalg import matrix_solve as batch_matrix_solve
from headrace.ops.linalg import matrix_solve_ls as batch_matrix_solve_ls
from headrace.ops.linalg import matrix_transpose as batch_matrix_transpose
from headrace.ops.linalg import matrix_triangular_solve as batch_matrix_triangular_solve
from headrace.ops.linalg import self_adjoint_eig as batch_self_adjoint_eig
from headrace.ops.linalg import self_adjoint_eigvals as batch_self_adjoint_eigvals
