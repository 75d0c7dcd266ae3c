"""The names that programs take from TensorFlow's internal `nn` modules."""

import numpy as np
import pytest

from headrace import tf
from headrace.legacy.internal_modules import find_module

gen_nn_ops = find_module("tensorflow.python.ops.gen_nn_ops")
nn_ops = find_module("tensorflow.python.ops.nn_ops")


def value(fetches):
    with tf.Session() as session:
        return session.run(fetches)


def test_guided_backpropagation_is_built_from_relu_grad():
    @tf.RegisterGradient("GuidedReluOfThisTest")
    def _(op, grad):
        return gen_nn_ops.relu_grad(tf.nn.relu(grad), op.outputs[0])

    x = tf.constant([-1.0, 2, 3])
    with tf.get_default_graph().gradient_override_map({"Relu": "GuidedReluOfThisTest"}):
        y = tf.nn.relu(x)
    assert value(tf.gradients(y * [4, -5, 6], x))[0].tolist() == [0, 0, 6]


def test_attributes_follow_the_inputs_by_position_or_name():
    x, window = np.float32([1, 4, 3, 2]).reshape(1, 2, 2, 1), [1, 2, 2, 1]
    y = tf.nn.max_pool(x, window, window, "VALID")
    moved = gen_nn_ops.max_pool_grad(x, y, 2 * y, window, strides=window, padding="VALID")
    assert value(moved).ravel().tolist() == [0, 8, 0, 0]


def test_data_formats():
    assert value(nn_ops.data_format_dim_map([0, 1, 2, -1])).tolist() == [0, 2, 3, 1]
    assert value(nn_ops.data_format_vec_permute([7, 4, 9, 3])).tolist() == [7, 3, 4, 9]
    with pytest.raises(tf.errors.InvalidArgumentError, match="permutation"):
        nn_ops.data_format_dim_map(0, "NHWC", "NCHH")


def test_a_v2_function_takes_its_own_order_of_arguments():
    assert set(value(nn_ops.dropout_v2(tf.ones([99]), 0.75, None, 1))) == {0, 4}
    with pytest.raises(TypeError, match="takes x, rate"):
        nn_ops.dropout_v2(tf.ones([9]), keep_prob=0.5)


def test_sharded_embeddings_compile_in_a_region():
    shards = [tf.constant([[0.0], [2]]), tf.constant([[1.0], [3]])]
    ids = tf.placeholder(tf.int32, [3])
    (rows,) = tf.xla.experimental.compile(lambda ids: tf.nn.embedding_lookup(shards, ids), [ids])
    with tf.Session() as session:
        assert session.run(rows, {ids: [3, 0, 1]}).ravel().tolist() == [3, 0, 1]
