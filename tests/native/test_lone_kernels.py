"""Kernels that NumPy's forms of ops call, between guard pages."""

import guarded
import numpy as np
import pytest

from headrace import tf


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    monkeypatch.setattr("headrace.native.demand.is_met", True)
    return lambda fetches, feeds: tf.Session().run(fetches, feeds)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("transposes", [(a, b) for a in (False, True) for b in (False, True)])
def test_a_large_product(run, dtype, transposes):
    rng = np.random.default_rng(transposes)
    a, b = tf.placeholder(dtype), tf.placeholder(dtype)
    for m, k, n in [(67, 71, 69), (5, 900, 131), (1201, 4, 77), (300, 301, 5)]:
        left, right = (rng.integers(-9, 9, size).astype(dtype) for size in ((m, k), (k, n)))
        given = [x.T if flips else x for x, flips in zip((left, right), transposes, strict=True)]
        fenced = [guarded.fenced(np.ascontiguousarray(x), True) for x in given]
        found = run(tf.matmul(a, b, *transposes), {a: fenced[0], b: fenced[1]})
        np.testing.assert_array_equal(found, left.astype(int) @ right.astype(int))


@pytest.mark.parametrize("size", [1025, 1088, 4999])
@pytest.mark.parametrize("share", [0, 0.1, 0.9, 1])
def test_the_places_of_a_long_mask(run, size, share):
    mask, flags = tf.placeholder(tf.bool, [None]), np.random.default_rng(size).random(size) < share
    found = run(tf.where(mask), {mask: guarded.fenced(flags, True)})
    np.testing.assert_array_equal(found, np.argwhere(flags), strict=True)


@pytest.mark.parametrize(("count", "classes"), [(1, 5), (20, 500), (64, 50_000), (90, 100)])
@pytest.mark.parametrize("sampler", ["uniform", "log_uniform"])
def test_a_fused_sampler_draws_as_the_plain_one(monkeypatch, sampler, count, classes):
    draw = getattr(tf.random, f"{sampler}_candidate_sampler")
    drawn, runs = list(draw([[1], [3]], 1, count, True, classes, seed=5)), []
    for executor in ("numpy", "native"):
        monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
        with tf.Session() as session:
            runs.append([np.concatenate(session.run(drawn), None) for _ in range(20)])
    np.testing.assert_allclose(*runs, 1e-6)
