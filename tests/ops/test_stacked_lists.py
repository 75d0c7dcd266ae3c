"""A TensorArray that was unstacked from one array keeps it whole, which must never show."""

import numpy as np
import pytest

from headrace import tf


def test_a_stack_is_not_the_array_that_was_fed(executor):
    x = tf.placeholder(tf.float32, [3, 2])
    fed = np.ones((3, 2), np.float32)
    stacked = tf.Session().run(tf.TensorArray(tf.float32, 3).unstack(x).stack(), {x: fed})
    stacked += 1
    assert fed.tolist() == [[1, 1]] * 3


def test_a_stack_keeps_the_value_that_a_variable_had(executor):
    variable = tf.Variable([[1.0], [2.0]])
    before = tf.TensorArray(tf.float32, 2).unstack(variable).stack()
    with tf.control_dependencies([before]):
        update = tf.scatter_update(variable, [0], [[9.0]])
    session = tf.Session()
    session.run(variable.initializer)
    assert [v.tolist() for v in session.run([before, update])] == [[[1], [2]], [[9], [2]]]


def test_two_lists_grow_apart_from_one_that_was_unstacked(executor):
    x = tf.placeholder(tf.int32, [2])
    common = tf.TensorArray(tf.int32, 3).unstack(x)
    stacks = [common.write(2, last).stack() for last in (7, 8)]
    assert [s.tolist() for s in tf.Session().run(stacks, {x: [1, 2]})] == [[1, 2, 7], [1, 2, 8]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="already been written"):
        tf.Session().run(common.write(1, 0).stack(), {x: [1, 2]})


def test_more_rows_than_indices_are_refused(executor):
    rows = tf.placeholder(tf.int32, [None])
    stacked = tf.TensorArray(tf.int32, 3).scatter([0, 1], rows).stack()
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.Session().run(stacked, {rows: [1, 2, 3]})
