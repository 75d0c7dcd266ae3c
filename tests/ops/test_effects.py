"""Ops whose results cannot be recorded: printing, calls to Python, and unseeded draws."""

import numpy as np
import pytest
from scipy import stats

from headrace import tf


def test_print_writes_a_summary_on_its_first_runs(capfd, executor):
    x = tf.placeholder(tf.int32, [4])
    printed = tf.Print(x, [x, tf.reduce_sum(x)], "seen ", first_n=2) * 2
    with tf.Session() as session:
        results = [session.run(printed, {x: [n, 2, 3, 4]})[0] for n in (1, 5, 7)]
    assert results == [2, 10, 14]
    assert capfd.readouterr().err.splitlines() == ["seen [1 2 3...][10]", "seen [5 2 3...][14]"]


def test_a_failed_assertion_stops_the_update_that_waits_for_it(executor):
    total, x = tf.Variable(0), tf.placeholder(tf.int32, [])
    with tf.control_dependencies([tf.assert_positive(x, message="no refunds")]):
        update = total.assign_add(x)
    with tf.Session() as session:
        session.run(total.initializer)
        session.run(update, {x: 3})
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"no refunds.*-8"):
            session.run(update, {x: -8})
        assert session.run(total) == 3


def test_a_py_func_may_change_its_argument(executor):
    def clear(values):
        values[:] = 0
        return values

    weights = tf.Variable([1.0, 2.0])
    cleared = tf.py_func(clear, [weights], tf.float32)
    with tf.Session() as session:
        session.run(weights.initializer)
        assert session.run(cleared).tolist() == [0, 0]
        assert session.run(weights).tolist() == [1, 2]


@pytest.mark.parametrize(("graph_seed", "distinct"), [(None, 8), (7, 4)])
def test_only_a_seed_makes_sessions_repeat_each_other(graph_seed, distinct, executor):
    tf.set_random_seed(graph_seed)
    pair = [tf.random_uniform([], dtype=tf.float64) for _ in range(2)]
    draws = []
    for _ in range(2):
        with tf.Session() as session:
            draws += session.run(pair) + session.run(pair)
    assert len(set(draws)) == distinct


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda shape: tf.truncated_normal(shape, 1.0, 2.0), stats.truncnorm(-2, 2, 1, 2)),
        (lambda shape: tf.random_gamma(shape, 0.3), stats.gamma(0.3)),
        (lambda shape: tf.random_gamma(shape, 7.0, 2.0), stats.gamma(7, scale=0.5)),
    ],
    ids=["truncated_normal", "small_gamma", "large_gamma"],
)
def test_rejection_samplers_follow_their_distribution(draw, distribution):
    tf.set_random_seed(1)
    with tf.Session() as session:
        values = session.run(draw([20_000]))
    assert stats.kstest(values.astype(np.float64), distribution.cdf).pvalue > 1e-3
