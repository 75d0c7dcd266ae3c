"""Elementwise work follows a product block by block, and overwrites what is no longer needed."""

from contextlib import nullcontext

import numpy as np
import pytest
from guarded import guarding_programs

from headrace import tf


def random_step(rng, rows, width):
    """Products and other ops on any earlier values, and updates of variables that those read."""

    def variable(*shape):
        return tf.Variable(rng.normal(size=shape).astype("f") / np.sqrt(shape[0]).astype("f"))

    weights, states = [variable(width, width) for _ in "ab"], [variable(rows, width) for _ in "ab"]
    x = tf.placeholder(tf.float32, [None, width])
    values = [x, *states]

    def pick(among=values):
        return among[-1 - min(int(rng.exponential(2)), len(among) - 1)]

    forms = [
        lambda: tf.matmul(pick(), pick(weights), transpose_b=bool(rng.integers(2))),
        lambda: tf.matmul(pick(), pick(weights)) + pick()[0],
        lambda: tf.matmul(pick(), pick(weights)) * tf.matmul(pick(), pick(weights)),
        lambda: tf.matmul(pick(), tf.matmul(pick(), pick(), transpose_a=True) / rows / width),
        lambda: tf.tanh(pick()) + pick(),
        lambda: tf.where(pick() > 99, pick(), tf.sin(pick())),
        lambda: pick()[::-1] - pick(),
        lambda: pick()[:, ::-1] * tf.sigmoid(pick()),
        lambda: pick() - tf.reduce_mean(pick(), int(rng.integers(2)), keepdims=True),
        lambda: tf.reshape(tf.nn.relu(tf.reshape(pick(), [-1])), [-1, width]),
        lambda: tf.concat([pick()[:, :5], tf.cos(pick()[:, 5:])], 1),
        lambda: tf.cast(tf.cast(pick(), tf.float64) / 3, tf.float32),
    ]
    for _ in range(14):
        values.append(forms[rng.integers(len(forms))]())
    fetches = [values[-1], tf.identity(pick() + 0)]
    slope = tf.tanh(tf.matmul(pick(), pick(), transpose_a=True) / rows)
    state = tf.tanh(tf.matmul(pick(), weights[1]))
    with tf.control_dependencies([*fetches, slope, state]):
        return x, [*fetches, weights[0].assign_sub(slope / width), states[0].assign(state)]


@pytest.mark.parametrize("seed", range(24))
def test_a_random_step_means_the_same(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows, width = int(rng.choice([5, 37, 530])), int(rng.choice([16, 43, 290]))
    (x, fetches), fed, results = random_step(rng, rows, width), rng.normal(size=(rows, width)), []
    for executor, guard in (
        ("native", nullcontext),
        ("native", guarding_programs),
        ("numpy", nullcontext),
    ):
        monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
        with tf.Session() as session, guard():
            session.run(tf.global_variables_initializer())
            results.append(session.run(fetches, {x: fed}))
    for *found, wanted in zip(*results, strict=True):
        for actual in found:
            np.testing.assert_allclose(actual, wanted, 1e-3, 1e-3 * np.abs(wanted).max() + 1e-6)
