"""Compiled code takes other routes for large arrays and for sequences of changing length."""

import numpy as np
import pytest
from tracing import executors

from headrace import tf


def trained(monkeypatch, executor, build, feeds=(None,) * 3):
    """What `build()`'s fetches give on each step, and then the variables."""
    monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
    with tf.Graph().as_default(), tf.Session() as session:
        fetches = build()
        session.run(tf.global_variables_initializer())
        steps = [session.run(fetches, feed) for feed in feeds]
        return steps, session.run(tf.global_variables())


def assert_same(ours, reference):
    for a, b in zip(tf.nest.flatten(ours), tf.nest.flatten(reference), strict=True):
        if b is not None:
            np.testing.assert_allclose(a, b, rtol=2e-3, atol=2e-4)


def normal(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: tf.train.GradientDescentOptimizer(0.1),
        lambda: tf.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
        lambda: tf.train.AdamOptimizer(0.01, epsilon=1e-3),
        lambda: tf.train.AdagradOptimizer(0.1),
        lambda: tf.train.AdadeltaOptimizer(1.0),
        lambda: tf.train.RMSPropOptimizer(0.01, momentum=0.5, centered=True),
        lambda: tf.train.FtrlOptimizer(0.1, l1_regularization_strength=0.001),
        lambda: tf.train.ProximalAdagradOptimizer(0.1, l2_regularization_strength=0.1),
    ],
)
def test_large_variables_are_updated_from_their_old_values(monkeypatch, optimizer):
    def build():
        first, second = (tf.Variable(normal(130, 130) / scale) for scale in (10, 12))
        hidden = tf.tanh(normal(5, 130) @ first)
        loss = tf.reduce_sum(tf.square(hidden @ second @ first))
        return loss, optimizer().minimize(loss / 100)

    assert_same(trained(monkeypatch, "xla", build), trained(monkeypatch, "numpy", build))


def test_a_large_sum_over_leading_axes(executor):
    value = normal(30, 40, 20)
    x = tf.placeholder(tf.float32, value.shape)
    sums = [tf.reduce_sum(x, [0, 1], keepdims=keep) for keep in (False, True)]
    expected = value.astype(float).sum((0, 1))
    flat, kept = tf.Session().run(sums, {x: value})
    np.testing.assert_allclose(flat, expected, atol=1e-3)
    np.testing.assert_allclose(kept, expected[None, None], atol=1e-3, strict=False)
    assert kept.shape == (1, 1, 20)


def test_a_filter_as_wide_as_its_input_is_a_product_with_each_window(executor):
    text, filters, weights = normal(2, 7, 5, 2), normal(3, 5, 2, 4), normal(2, 5, 1, 4)
    x, f = tf.placeholder(tf.float32, text.shape), tf.placeholder(tf.float32, filters.shape)
    found = tf.nn.conv2d(x, f, [1, 1, 1, 1], "VALID")
    windows = tf.stack([x[:, start : start + 3] for start in range(5)], 1)
    expected = tf.einsum("bthwc,hwco->bto", windows, f)[:, :, None]
    results = [[y, *tf.gradients(y, [x, f], weights)] for y in (found, expected)]
    assert_same(*tf.Session().run(results, {x: text, f: filters}))


def recurrent_model():
    tf.set_random_seed(1)
    words = tf.placeholder(tf.int32, [None, None], "words")
    lengths = tf.placeholder(tf.int32, [None], "lengths")
    table = tf.Variable(normal(9, 8))
    cell = tf.nn.rnn_cell.GRUCell(8)
    inputs = tf.nn.embedding_lookup(table, words)
    outputs, state = tf.nn.dynamic_rnn(cell, inputs, lengths, dtype=tf.float32)

    def decode(step, state, written):  # its gradient for the table is joined from every pass
        state = tf.tanh(state + tf.gather(table, words[:, 0] * step % 9))
        return step + 1, state, written.write(step, state)

    count = tf.shape(words)[1]
    start = 0, state, tf.TensorArray(tf.float32, count)
    _, _, written = tf.while_loop(lambda step, *_: step < count, decode, start)
    loss = tf.reduce_mean(outputs**2) + tf.reduce_mean(written.stack())
    return loss, tf.train.GradientDescentOptimizer(0.1).minimize(loss)


def batch(length):
    return {"words:0": np.arange(2 * length).reshape(2, -1) % 9, "lengths:0": [length, length // 2]}


@pytest.fixture
def loops_on_xla(monkeypatch):
    """As on an accelerator, or with an op that generated code lacks."""
    monkeypatch.setattr("headrace.runtime.execution.plan.can_be_whole", lambda loop: False)
    monkeypatch.setattr("headrace.runtime.tape.pieces.may_fuse", lambda node: False)


def test_loops_compiled_for_any_length_give_the_same_results(monkeypatch, loops_on_xla):
    lengths = [*np.random.default_rng(0).permutation(np.arange(40, 128)), 1, 128, 129, 3]
    feeds = list(map(batch, lengths))
    ours, reference = (trained(monkeypatch, e, recurrent_model, feeds) for e in ("auto", "numpy"))
    assert_same(ours, reference)


def test_a_new_length_runs_in_the_loops_that_are_already_compiled(monkeypatch, loops_on_xla):
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)
    x = tf.placeholder(tf.float32, [None, 4, 4])
    size = tf.placeholder(tf.int32, [])
    weights = tf.Variable(normal(4, 4))
    loss = tf.reduce_sum(
        tf.scan(lambda a, b: tf.tanh(tf.tanh(a @ weights + b) @ weights) * tf.sigmoid(b) + b / 2, x)
    )
    step = tf.train.GradientDescentOptimizer(0.001).minimize(loss)
    count = tf.shape(x)[0]
    short = tf.while_loop(
        lambda i, _: i < count,
        lambda i, rows: (
            i + 1,
            rows.write(i, tf.tanh(tf.tanh(weights @ weights) @ weights * tf.to_float(i))),
        ),
        (0, tf.TensorArray(tf.float32, size)),
    )[1].stack()
    session = tf.Session()
    session.run(weights.initializer)
    for length in range(141, 257):
        session.run([step, short], {x: normal(length, 4, 4), size: length})
    assert executors(session, [step, short], {x: normal(140, 4, 4), size: 140}).count("xla") == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 139 but array size is: 139"):
        session.run([step, short], {x: normal(140, 4, 4), size: 139})
