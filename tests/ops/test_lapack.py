"""Stacks of matrices that threads share give what NumPy's functions do."""

import contextlib

import guarded
import numpy as np
import pytest
import threadpoolctl

from headrace import tf
from headrace.native import demand, lapack


@pytest.fixture(autouse=True)
def on_lapack(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    monkeypatch.setattr(demand, "add", lambda elements: False)
    monkeypatch.setattr(lapack, "_LEAST_WORK", 0)


def everything(x, square, targets):
    definite = tf.matmul(square, square, adjoint_b=True) + tf.eye(
        tf.shape(square)[-1], dtype=x.dtype
    )
    factor, (values, vectors) = tf.cholesky(definite), tf.linalg.eigh(definite)
    results = [
        factor,
        values,
        tf.abs(vectors),
        tf.linalg.eigvalsh(definite),
        tf.linalg.inv(definite),
    ]
    for is_set in (False, True):
        s, u, v = tf.svd(x, is_set)
        inner = tf.shape(s)[-1]
        results += [tf.matmul(u[..., :inner] * s[..., None, :], v[..., :inner], adjoint_b=True)]
        results += [tf.matmul(side, side, adjoint_a=True) for side in (u, v)]
        results += [*tf.qr(x, is_set), tf.matrix_solve(definite + square / 9, targets, is_set)]
        for is_lower in (False, True):
            results += [
                tf.matrix_triangular_solve(definite + square / 9, targets, is_lower, is_set)
            ]
    return [*results, tf.svd(x, compute_uv=False)]


@pytest.mark.parametrize(
    ("batch", "rows", "columns", "dtype", "is_guarded"),
    [
        ((), 1, 1, "f4", True),
        ((3,), 5, 2, "f4", True),
        ((2, 5), 3, 7, "f8", True),
        ((0,), 3, 3, "f4", True),
        ((2,), 3, 0, "f8", True),
        ((21,), 33, 40, "f8", False),
    ],
)
def test_lapack_agrees_with_numpy(batch, rows, columns, dtype, is_guarded, monkeypatch):
    rng = np.random.default_rng(rows)
    arrays = [rng.normal(size=(*batch, rows, n)).astype(dtype) for n in (columns, rows, columns)]
    inputs = [tf.placeholder(x.dtype, [None] * x.ndim) for x in arrays]
    results, feeds = everything(*inputs), dict(zip(inputs, arrays, strict=True))
    monkeypatch.setattr(demand, "is_met", False)
    expected = tf.Session().run(results, feeds)
    monkeypatch.setattr(demand, "is_met", True)
    threads = {each["filepath"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}
    with guarded.guarding() if is_guarded else contextlib.nullcontext():
        found = tf.Session().run(results, feeds)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 if dtype == "f4" else 1e-8, strict=True)
    after = {each["filepath"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}
    assert threads.items() <= after.items()


@pytest.mark.parametrize("function", [tf.cholesky, tf.matrix_inverse])
def test_one_bad_matrix_fails_the_run(function, monkeypatch):
    monkeypatch.setattr(demand, "is_met", True)
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"not (successful|invertible)"):
        tf.Session().run(function(x), {x: np.eye(3) * np.arange(5, -1, -1)[:, None, None]})
