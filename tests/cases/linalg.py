"""Diagonals, norms, factorisations, solves and einsum."""

import numpy as np
from oracle import case, complexes, floats, ints


def f64(*shape):
    return floats(*shape, dtype="float64")


def c128(*shape):
    return complexes(*shape, dtype="complex128")


def dominant(matrices):
    """Far from singular, so that results agree to many places."""
    return matrices + 5 * np.eye(*matrices.shape[-2:], dtype=matrices.dtype)


def positive_definite(matrices):
    return dominant(matrices @ matrices.conj().swapaxes(-1, -2))


def einsums(equations):
    return lambda tf, *inputs: {each: tf.einsum(each, *inputs) for each in equations.split()}


case("einsum/one", einsums("ijk->kji ijk->j ijk kij ijk-> ...k->k... i...->..."), floats(2, 3, 4))
# The ops that a product is made of are not TensorFlow's, so neither are their names.
case("einsum/trace", einsums("ii"), floats(3, 3), names=False)
case(
    "einsum/matrices",
    einsums("ij,jk ij,jk->ki ij,jk->ijk ij,kl->il"),
    floats(2, 3),
    floats(3, 4),
    names=False,
)
case("einsum/vectors", einsums("i,i i,i->i i,j i,j->ji"), floats(3), floats(3), order=2)
case(
    "einsum/attention",
    einsums("bihd,bjhd->bhij ...hd,...hd->...h bihd,bjkd->bijhk"),
    floats(2, 3, 2, 2),
    floats(2, 3, 2, 2),
    fed_as="batch",
    names=False,
)
case(
    "einsum/dense",
    einsums("abc,cd->abd ...c,cd->...d"),
    floats(2, 3, 4),
    floats(4, 2),
    fed_as="dims",
    names=False,
)
case("einsum/three", einsums("bi,ijk,bj->bk"), floats(2, 3), floats(3, 2, 2), floats(2, 2))
case("einsum/integers", einsums("ij,j->i"), ints(2, 3), ints(3))
case("einsum/bad_equation", einsums("i->>j"), floats(2), raises=True)
case("einsum/bad_output", einsums("i->j"), floats(2), raises=True)
case("einsum/wrong_count", einsums("i,i"), floats(2), raises=True)
case("einsum/wrong_rank", einsums("ij,jk"), floats(2), floats(2, 2), raises=True)
case("einsum/misfit", einsums("ij,jk"), floats(2, 3), floats(2, 2), raises=True)


@case("diagonals", floats(2, 3), floats(2, 3, 4), order=2)
def _(tf, rows, x):
    whole = tf.diag(rows[0]), tf.diag_part(tf.diag(rows * rows))
    batched = tf.matrix_diag(rows), tf.matrix_diag_part(x), tf.matrix_set_diag(x, rows), tf.trace(x)
    bands = [tf.matrix_band_part(x, *band) for band in [(-1, 0), (0, -1), (1, 1)]]
    return whole, batched, bands


case("band_part/wide", lambda tf, x: tf.matrix_band_part(x, 3, 0), floats(2, 2), raises=True)
case("diag_part/odd", lambda tf, x: tf.diag_part(x), floats(2), raises=True)


@case("eye", 2, [2, 1])
def _(tf, n, batch):
    known = [tf.eye(2), tf.eye(2, 3, dtype=tf.int32), tf.eye(2, batch_shape=[2]), tf.eye(0)]
    return known, tf.eye(n), tf.eye(3, n, batch), tf.eye(2, dtype=tf.bool)


@case("transposes", complexes(2, 2, 3))
def _(tf, x):
    return tf.matrix_transpose(x), tf.linalg.transpose(x, conjugate=True), tf.linalg.adjoint(x)


@case("norm/vectors", f64(2, 3), order=2)
def _(tf, x):
    along = [tf.norm(x, order, 1) for order in (1, 2, 3, np.inf)]
    return tf.norm(x), along, tf.norm(x, axis=0, keep_dims=True), tf.linalg.normalize(x, axis=-1)


@case("norm/matrices", f64(2, 3, 2))
def _(tf, x):
    return [tf.norm(x, order, (0, -2)) for order in ("fro", 1, 2, np.inf)]


case("norm/complex", lambda tf, x: [tf.norm(x), tf.norm(x, 1)], complexes(3))
case("norm/bad_order", lambda tf, x: tf.norm(x, "fro"), floats(2), raises=True)


def solves(tf, a, b):
    inverses = [tf.matrix_inverse(a), tf.matrix_solve(a, b), tf.matrix_solve(a, b, adjoint=True)]
    forms = [(True, False), (False, True)]
    return inverses, [tf.matrix_triangular_solve(a, b, *form) for form in forms]


case("solve", solves, dominant(f64(2, 3, 3)), f64(2, 3, 2), order=2)
case("solve/complex", solves, dominant(complexes(2, 2)), complexes(2, 1))
case("solve/empty", solves, f64(0, 2, 2), f64(0, 2, 1), order=0)
case("inverse/adjoint", lambda tf, a: tf.matrix_inverse(a, True), dominant(f64(2, 2)), order=0)
case(
    "inverse/singular", lambda tf, a: tf.linalg.inv(a), np.ones((2, 2)), raises="is not invertible"
)
case("inverse/not_square", lambda tf, a: tf.linalg.inv(a), f64(2, 3), raises=True)
case(
    "solve/singular", lambda tf, a: tf.linalg.solve(a, a), np.ones((2, 2)), raises="not invertible"
)
# TensorFlow's second derivative is wrong. tests/ops/test_corrected_gradients.py checks ours.
case("det", lambda tf, a: tf.matrix_determinant(a), f64(2, 3, 3))
case("det/signed_log", lambda tf, a: tf.linalg.slogdet(a), f64(2, 3, 3), order=0)
case(
    "det/singular", lambda tf, a: [tf.linalg.det(a), tf.linalg.slogdet(a)], np.ones((2, 2)), order=0
)


@case("cholesky", positive_definite(f64(2, 3, 3)), f64(2, 3, 1), order=2)
def _(tf, a, b):
    factor = tf.cholesky(a)
    return factor, tf.cholesky_solve(factor, b), tf.linalg.logdet(a)


case("cholesky/complex", lambda tf, a: tf.cholesky(a), positive_definite(c128(2, 2)))
case("cholesky/indefinite", lambda tf, a: tf.cholesky(a), -np.eye(2), raises="was not successful")


def least_squares(tf, a, b):
    return tf.matrix_solve_ls(a, b), tf.linalg.lstsq(a, b, 0.5)


case("lstsq/tall", least_squares, dominant(f64(3, 2)), f64(3, 2), names=False)
case("lstsq/wide", least_squares, dominant(f64(2, 3)), f64(2, 1), fed_as="dims", names=False)
case(
    "lstsq/slow",
    lambda tf, *x: tf.linalg.lstsq(*x, fast=False),
    np.ones((3, 2)),
    f64(3, 1),
    order=0,
)

# The sign of each vector of a factorisation is free, so these cases square it away.
case("qr", lambda tf, a: [x * x for x in tf.qr(a)], f64(2, 3, 2))
case("qr/full", lambda tf, a: [x * x for x in tf.qr(a, True)], f64(3, 2), order=0)
case("qr/signs", lambda tf, a: tf.qr(a), f64(3, 2), order=0)
case("lu", lambda tf, a: tf.linalg.lu(a), f64(2, 3, 3), order=0)
case("svd/values", lambda tf, a: tf.svd(a, compute_uv=False), f64(2, 3, 2))
case("svd/tall", lambda tf, a: [x * x for x in tf.svd(a)], f64(2, 4, 2))
case("svd/wide", lambda tf, a: [x * x for x in tf.svd(a)], f64(2, 3))
case("svd/full", lambda tf, a: [x * x for x in tf.svd(a, True)[:2]], f64(2, 3))
case("svd/complex", lambda tf, a: [abs(x) for x in tf.svd(a)], c128(2, 3), order=0)
case("eigh", lambda tf, a: [x * x for x in tf.self_adjoint_eig(a)], f64(2, 3, 3))
case("eigvalsh", lambda tf, a: tf.self_adjoint_eigvals(a), f64(3, 3))


@case("pinv", f64(3, 2), np.ones((2, 3, 3)), order=0)
def _(tf, a, flat):
    ranks = [tf.linalg.matrix_rank(a), tf.linalg.matrix_rank(flat), tf.linalg.matrix_rank(a, 99.0)]
    return tf.linalg.pinv(a), tf.linalg.pinv(flat), ranks


case("expm", lambda tf, a: tf.linalg.expm(a), f64(2, 2, 2), names=False)
case("sqrtm", lambda tf, a: tf.linalg.sqrtm(a), dominant(f64(2, 2, 2)))
case("logm", lambda tf, a: tf.linalg.logm(a), dominant(c128(2, 2)), order=0)


@case("tridiagonal", f64(2, 3, 4) + np.array([[0], [5], [0]]), f64(2, 4, 2))
def _(tf, diagonals, b):
    solve, multiply = tf.linalg.tridiagonal_solve, tf.linalg.tridiagonal_matmul
    return solve(diagonals, b), multiply(diagonals, b), solve(diagonals, b[..., 0])


@case("tridiagonal/formats", dominant(f64(3, 3)), f64(3, 1), order=0)
def _(tf, a, b):
    solve, multiply = tf.linalg.tridiagonal_solve, tf.linalg.tridiagonal_matmul
    sequence = a[0, :2], tf.diag_part(a), a[2, :2]
    return solve(a, b, "matrix"), multiply(a, b, "matrix"), solve(sequence, b, "sequence")
