"""What handles do beyond the recorded cases: TensorFlow has no gradient through such a loop."""

import numpy as np
import pytest
from tracing import executors

from headrace import tf
from headrace.ops.handles import assign_add_variable_op, read_variable_op


@pytest.fixture
def pair():
    with tf.Graph().as_default():
        yield [tf.Variable(value, use_resource=True) for value in ([1.0, 2.0], [3.0, 4.0])]


def alternating_product(first, second):
    """first * second * first, by a loop that swaps their handles."""

    def body(count, a, b, product):
        return count + 1, b, a, product * read_variable_op(a, tf.float32)

    start = [0, first.handle, second.handle, tf.ones([2])]
    return tf.while_loop(lambda count, *_: count < 3, body, start)[-1]


def test_gradients_follow_handles_through_a_loop_and_an_export(pair, executor):
    gradients = tf.gradients(alternating_product(*pair), pair)
    names = [gradient.name for gradient in gradients]
    exported = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(exported)
        session.run(tf.global_variables_initializer())
        np.testing.assert_array_equal(session.run(names), [[6, 16], [1, 4]])


def test_a_variable_that_data_chooses_does_not_split_the_step(pair, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    first, second = pair
    x = tf.placeholder(tf.float32, [2])
    handle = tf.cond(x[0] > 0, lambda: first.handle, lambda: second.handle)
    step = assign_add_variable_op(handle, x)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert executors(session, step, {x: [10, 20]}) == ["xla"]
        session.run(step, {x: [-1, -1]})
        np.testing.assert_array_equal(session.run(pair), [[11, 22], [2, 3]])


def test_only_the_chosen_variable_needs_a_value(pair, executor):
    first, second = pair
    x = tf.placeholder(tf.float32, [])
    value = read_variable_op(tf.cond(x > 0, lambda: first.handle, lambda: second.handle), "float32")
    with tf.Session() as session:
        session.run(first.initializer)
        assert session.run(value, {x: 1}).tolist() == [1, 2]
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"uninitialized.*Variable_1"):
            session.run(value, {x: -1})


def test_a_handle_cannot_be_fed(pair):
    first, second = pair
    with tf.Session() as session, pytest.raises(tf.errors.InvalidArgumentError, match="be fed"):
        session.run(first, {first.handle: session.run(second.handle)})
