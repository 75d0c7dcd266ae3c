"""Ops that an export spells out, since TensorFlow's kernels lack them."""

import numpy as np
import pytest
from headrace import tf


def normal(*shape):
    return tf.constant(np.random.default_rng(0).normal(size=shape), tf.float32)


def exported_with_the_same(results):
    expected, exported = tf.Session().run(results), tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        imported = tf.import_graph_def(exported, return_elements=[t.name for t in results])
        for ours, theirs in zip(tf.Session().run(imported), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    return exported


def test_a_dense_ctc_loss_and_its_gradient():
    logits = normal(5, 2, 4)
    loss = tf.nn.ctc_loss_v2([[1, 2], [0, 0]], logits, [2, 0], [5, 4])
    exported_with_the_same([loss, *tf.gradients(loss, logits)])


@pytest.mark.parametrize(("convolve", "rates"), [(tf.nn.conv2d, [2, 3]), (tf.nn.conv3d, [2, 1, 3])])
def test_a_dilated_convolution_and_its_gradients(convolve, rates):
    space = len(rates)
    x, filters = normal(2, *[6] * space, 2), normal(*[2] * space, 2, 3)
    y = convolve(x, filters, [1] * (space + 2), "SAME", dilations=[1, *rates, 1])
    exported = exported_with_the_same([y, *tf.gradients(y * y, [x, filters])])
    dilated = {n.op for n in exported.node if max(n.attr["dilations"].list.i, default=1) > 1}
    assert dilated <= {"Conv2D"}
