"""A loop that runs as one generated program gives what it does pass by pass."""

import threading

import guarded
import numpy as np
import pytest

from headrace import tf


def recurrent(x, lengths):
    cell = tf.nn.rnn_cell.LSTMCell(5)
    return tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)[0]


def attending(x, lengths):
    weights = tf.get_variable("weights", [3, 3])

    def step(state, current):
        scores = tf.nn.softmax(tf.reduce_sum(x * state[:, None], 2))
        return tf.tanh(tf.reduce_sum(scores[..., None] * x, 1) @ weights + current)

    return tf.scan(step, tf.transpose(x, [1, 0, 2]))


def until_small(x, lengths):
    rate = tf.get_variable("rate", initializer=0.97)
    return tf.while_loop(lambda y: tf.reduce_max(tf.abs(y)) > 0.01, lambda y: y * rate, [x])


def growing(x, lengths):
    weights = tf.get_variable("weights", [3, 3])

    def body(count, y):
        return count + 1, tf.concat([y, tf.tanh(tf.reduce_mean(y, 1) @ weights)[:, None]], 1)

    shapes = [tf.TensorShape([]), tf.TensorShape([None, None, 3])]
    return tf.while_loop(lambda count, _: count < lengths[0] + 1, body, [0, x], shapes)[1]


@pytest.mark.parametrize("model", [recurrent, attending, until_small, growing])
def test_training_at_random_sizes(monkeypatch, model):
    tf.set_random_seed(1)
    x, lengths = tf.placeholder(tf.float32, [None, None, 3]), tf.placeholder(tf.int32, [None])
    output = model(x, lengths)
    step = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean((output - 1) ** 2))
    rng = np.random.default_rng(0)
    feeds = [
        {x: rng.normal(size=(batch, steps, 3)), lengths: rng.integers(steps + 1, size=batch)}
        for batch, steps in [(4, 6), (7, 2), (1, 9), (17, 1), (2, 33), (4, 6)]
    ]

    def trained(executor):
        monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            outputs = [session.run([output, step], feed)[0] for feed in feeds]
            return outputs + session.run(tf.global_variables())

    plain = trained("numpy")
    with guarded.guarding_programs(any_size=False) as calls:
        fused = trained("native")
    assert calls and all(calls)
    if model is not growing:  # a few calls for each run, and not for each pass
        assert len(calls) < 12 * len(feeds)
    for ours, theirs in zip(fused, plain, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-3, 1e-5, strict=True)


def test_a_loop_sees_what_another_thread_assigns(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")
    is_over = tf.Variable(False, use_resource=True)
    passes = tf.while_loop(lambda _: ~is_over.read_value(), lambda count: count + 1.0, [0.0])
    end = is_over.assign(True)
    with tf.Session() as session:
        session.run(is_over.initializer)
        threading.Timer(0.3, session.run, [end]).start()
        assert session.run(passes, options=tf.RunOptions(timeout_in_ms=20_000)) > 0


def test_a_fault_in_a_late_pass_is_explained(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")
    x = tf.placeholder(tf.float32, [None])
    body = lambda i, total: (i + 1, total + tf.gather(x, i))  # noqa: E731
    _, total = tf.while_loop(lambda i, _: i < 50, body, [0, 0.0])
    with tf.Session() as session:
        assert session.run(total, {x: np.ones(50)}) == 50
        with pytest.raises(tf.errors.InvalidArgumentError, match="indices = 49 is not in"):
            session.run(total, {x: np.ones(49)})
