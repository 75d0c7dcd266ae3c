import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import headrace
from headrace import tf

DATA = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
LABELS = np.array([0, 1, 1, 0, 1, 0])


@pytest.fixture
def model():
    """A loss with dropout, a loop, 64-bit labels and a bounds check, and its Adam step."""
    x, labels = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int64, [None])
    hidden = tf.scan(lambda state, row: tf.tanh(state + row), tf.layers.dense(x, 4))
    logits = tf.layers.dense(tf.nn.dropout(hidden, rate=0.25, seed=1), 2)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.create_global_step())
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        yield session, [x, labels], loss, step


def test_a_jitted_step_trains_as_the_session_does(model):
    session, feeds, loss, step = model
    function, state = headrace.to_jax({"loss": loss, "step": step}, feeds, session)
    jitted = jax.jit(function)
    for _ in range(3):
        outputs, state = jitted(state, DATA, LABELS)
        expected = session.run([loss, step], dict(zip(feeds, [DATA, LABELS], strict=True)))[0]
        assert_allclose(outputs["loss"], expected, rtol=1e-5)
    assert outputs["step"] is None and state["global_step"] == 3
    assert_allclose(state["dense/kernel"], session.run("dense/kernel:0"), atol=1e-5)


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["plain", "jitted"])
def test_grad_and_vmap(model, wrap):
    session, feeds, loss, _ = model
    function, state = headrace.to_jax(loss, feeds, session)
    function = wrap(function)
    gradient = jax.grad(lambda w: function({**state, "dense/kernel": w}, DATA, LABELS)[0])
    symbolic = tf.gradients(loss, tf.trainable_variables()[0])[0]
    expected = session.run([loss, symbolic], dict(zip(feeds, [DATA, LABELS], strict=True)))
    assert_allclose(gradient(state["dense/kernel"]), expected[1], rtol=1e-4, atol=1e-6)
    losses = jax.vmap(lambda x: function(state, x, LABELS)[0])(np.stack([DATA, -DATA]))
    assert_allclose(losses[0], expected[0], rtol=1e-5)
    assert losses[1] != losses[0]


def test_it_outlives_its_session_as_an_export(model):
    session, feeds, loss, _ = model
    function, state = headrace.to_jax(loss, feeds)
    expected = session.run(loss, dict(zip(feeds, [DATA, LABELS], strict=True)))
    session.close()
    exported = jax.export.export(jax.jit(function))(state, DATA, LABELS.astype(np.int32))
    assert_allclose(exported.call(state, DATA, LABELS.astype(np.int32))[0], expected, rtol=1e-5)


def test_a_failed_check_raises_or_under_jit_gives_nan_and_no_update(model):
    session, feeds, loss, step = model
    function, state = headrace.to_jax([loss, step], feeds, session)
    with pytest.raises(tf.errors.InvalidArgumentError, match="label value of 5"):
        function(state, DATA, LABELS * 5)
    outputs, after = jax.jit(function)(state, DATA, LABELS * 5)
    assert np.isnan(outputs[0]) and (after["dense/kernel"] == state["dense/kernel"]).all()


def test_all_that_cannot_be_pure_is_listed(model):
    session, feeds, loss, _ = model
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"not among the feeds(.|\n)*PyFunc"):
        headrace.to_jax(tf.py_func(abs, [loss], tf.float32), feeds[0], session)
    function, state = headrace.to_jax(loss, feeds, session)
    with pytest.raises(ValueError, match=r"shape \(3, 6\)"):
        function(state, DATA.T, LABELS)
