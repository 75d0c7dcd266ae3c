import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from headrace import tf


def run(step, fetches, feeds=({},)):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for feed in feeds:
            session.run(step, feed)
        return session.run(fetches)


class CountingSteps(tf.train.Optimizer):
    """Steps by the gradient, and counts how often each row and the whole were updated."""

    def __init__(self):
        super().__init__(False, "Counting")

    def _create_slots(self, var_list):
        self._create_non_slot_variable(0, "steps", var_list[0])
        for var in var_list:
            self._zeros_slot(var, "visits", self._name)

    def _apply_sparse(self, grad, var):
        return self._resource_apply_sparse(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad, var, indices):
        visit = tf.scatter_add(self.get_slot(var, "visits"), indices, tf.ones_like(grad))
        return tf.group(visit, tf.scatter_sub(var, indices, grad))

    def _finish(self, update_ops, name_scope):
        steps = self._get_non_slot_variable("steps", tf.get_default_graph())
        return tf.group(*update_ops, steps.assign_add(1), name=name_scope)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_subclass_sees_each_row_once(executor, use_resource):
    table = tf.Variable(tf.zeros([3]), name="table", use_resource=use_resource)
    optimizer = CountingSteps()
    step = optimizer.minimize(tf.gather(table, [2, 0, 2, 2]))
    assert [var.op.name for var in optimizer.variables()] == ["steps", "table/Counting"]
    values, (steps, visits) = run(step, (table, optimizer.variables()), [{}, {}])
    assert (values.tolist(), steps, visits.tolist()) == ([-2, 0, -6], 2, [2, 0, 2])


def test_a_subclass_of_adam_sees_no_padding(executor):
    class Spy(tf.train.AdamOptimizer):
        def _apply_sparse(self, grad, var):
            self.seen = grad
            return super()._apply_sparse(grad, var)

    optimizer = Spy()
    step = optimizer.minimize(tf.gather(tf.Variable(tf.zeros([3])), [2, 0, 2, 2]))
    seen = run(step, optimizer.seen)
    assert (seen.indices.tolist(), seen.values.tolist()) == ([2, 0], [3, 1])


@pytest.mark.parametrize("count", [1, 40, 600])
@pytest.mark.parametrize("kind", [tf.train.AdagradOptimizer, tf.train.AdamOptimizer])
def test_sparse_steps_equal_dense_ones(executor, kind, count):
    random = np.random.RandomState(count)
    ids, rows = tf.placeholder(tf.int64, [None]), tf.placeholder(tf.float32, [None, 2])
    sparse, dense = tf.Variable(tf.ones([300, 2])), tf.Variable(tf.ones([300, 2]))
    grad = tf.IndexedSlices(rows, ids, tf.constant([300, 2]))
    step = kind(0.1).apply_gradients([(grad, sparse), (tf.convert_to_tensor(grad), dense)])
    feeds = [{ids: random.zipf(1.3, count) % 300, rows: random.rand(count, 2)} for _ in range(3)]
    assert_allclose(*run(step, [sparse, dense], feeds), atol=1e-5)


@pytest.mark.parametrize("count", [3, 600])
@pytest.mark.parametrize("kind", [tf.train.AdagradOptimizer, tf.train.AdamOptimizer])
def test_a_bad_id_is_named_and_no_row_moves(executor, kind, count):
    table, ids = tf.Variable(tf.ones([4])), tf.placeholder(tf.int64, [count])
    step = kind(0.1).apply_gradients([(tf.IndexedSlices(tf.ones([count]), ids), table)])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"= {2**62} is not in \[0, 4\)"):
            session.run(step, {ids: [0, 2**62] + [1] * (count - 2)})
        assert_array_equal(session.run(table), 1)


def test_a_sparse_step_exports_only_tensorflow_ops():
    tf.train.AdagradOptimizer(0.1).minimize(tf.gather(tf.Variable(tf.zeros([3])), [2, 2]))
    types = {node.op for node in tf.get_default_graph().as_graph_def().node}
    assert {"Unique", "SparseApplyAdagrad"} <= types and "PaddedUnique" not in types


def test_mistakes_are_explained():
    weight, optimizer = tf.Variable([1.0], name="w"), CountingSteps()
    with pytest.raises(NotImplementedError, match="CountingSteps must define _apply_dense"):
        optimizer.minimize(weight * 2)
    with pytest.raises(ValueError, match=r"No gradients provided.*w:0.*argmax"):
        optimizer.minimize(tf.to_float(tf.argmax(weight)))
    with pytest.raises(ValueError, match="used up"):
        optimizer.apply_gradients(iter([]))
    with pytest.raises(NotImplementedError, match=r"must be \(gradient, variable\)"):
        optimizer.apply_gradients([(weight, weight * 2)])
    with pytest.raises(ValueError, match=r"Invalid type tf\.int32"):
        optimizer.minimize(tf.constant(1))
