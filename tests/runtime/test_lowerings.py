"""Each faster form that a platform registers is taken, and gives what the plain one does."""

import ast
import gc
from pathlib import Path

import jax
import numpy as np
import pytest

import headrace
from headrace import tf
from headrace.graph import lowerable


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def network(x):
    """Results and gradients, on shapes for which each lowering is meant."""
    few, many = tf.constant(normal(3, 3, 3, 8)), tf.constant(normal(3, 3, 8, 8) / 8)
    each, ones = tf.constant(normal(3, 3, 8, 2)), [1] * 4
    y = tf.nn.lrn(tf.nn.conv2d(x, few, ones, "SAME"), 2)
    y = tf.cond(x[0, 0, 0, 0] < 100, lambda: tf.nn.conv2d(y, many, ones, "SAME"), lambda: y)
    y = tf.nn.depthwise_conv2d(y, each, ones, "SAME")
    y = tf.nn.max_pool(tf.nn.avg_pool(y, 3, 1, "SAME"), 3, 1, "SAME")
    y = tf.nn.max_pool(y, 2, 2, "VALID")
    product = tf.matmul(normal(256, 512), normal(256, 4) * x[0, 0, 0, 0], transpose_a=True)
    noise = tf.random.uniform([9], seed=1)
    root = tf.rsqrt(1 + tf.square(x[tf.to_int32(noise[0] * 2)]))
    return [y, product, root, noise, *tf.gradients(y * y, [x, few, many, each])]


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_lowerings_agree_with_the_plain_forms(platform, monkeypatch):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [2, 8, 8, 3])
        function, state = headrace.to_jax(network(x), x, session, platform)
    parts = [part for part in gc.get_objects() if type(part) is lowerable]
    untaken = {form for part in parts for form in part._lowerings.get(platform, ())}
    assert untaken

    def watched(form):
        def call(*arguments):
            if (result := form(*arguments)) is not NotImplemented:
                untaken.discard(form)
            return result

        return call

    for part in parts:
        forms = list(map(watched, part._lowerings.get(platform, ())))
        monkeypatch.setattr(part, "_lowerings", {platform: forms})
    fast, _ = jax.jit(lambda x: function(state, x))(normal(2, 8, 8, 3))
    assert not untaken
    for part in parts:
        part._lowerings.clear()
    plain, _ = jax.jit(lambda x: function(state, x))(normal(2, 8, 8, 3))
    for ours, reference in zip(fast, plain, strict=True):
        np.testing.assert_allclose(ours, reference, atol=1e-5 * np.abs(reference).max())


def test_an_accelerator_does_not_round_the_operands_of_a_product():
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [4, 4])
        function, state = headrace.to_jax(x @ x, x, session, "gpu")
    assert "HIGHEST" in jax.jit(function).lower(state, normal(4, 4)).as_text()


def test_no_kernel_asks_for_its_platform():
    sources = list(Path(headrace.__file__).with_name("ops").rglob("*.py"))
    asking = [
        f"{path.name}:{node.lineno}"
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "platform"
    ]
    assert sources and not asking
