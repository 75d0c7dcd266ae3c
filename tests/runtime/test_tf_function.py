"""`tf.function` in a graph. The values are those of the same Python code on numbers."""

import numpy as np
import pytest

from headrace import tf


def run(fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


@pytest.mark.parametrize("use_resource", [True, False])
def test_effects_happen_in_the_order_written(use_resource):
    v = tf.Variable(1.0, use_resource=use_resource)

    @tf.function
    def steps(x):
        before = v * 1.0
        v.assign(v * x)
        tf.cond(x > 0, lambda: v.assign_add(1.0), lambda: v.assign_add(100.0))
        tf.while_loop(lambda i: i < 2, lambda i: (v.assign(v * 2.0), i + 1)[1], [0])
        return {"before": before, "after": v, "nothing": None}

    results = steps(tf.constant(3.0))
    assert results.pop("nothing") is None
    assert run(results) == {"before": 1.0, "after": 16.0}


def test_it_is_traced_once_for_each_signature():
    traced = []

    @tf.function
    def scaled(x, by=2):
        traced.append((x.shape.as_list(), by))
        return x * by

    calls = [
        scaled(np.ones(2)),
        scaled(np.zeros(2), by=2),
        scaled(np.ones(1)),
        scaled(np.ones(1), 3),
    ]
    assert traced == [([2], 2), ([1], 2), ([1], 3)]
    assert [each.tolist() for each in run(calls)] == [[2, 2], [0, 0], [2], [3]]


def test_a_method_with_a_signature_makes_its_variables_once_and_has_gradients():
    class Model:
        weight = None

        @tf.function(input_signature=[tf.TensorSpec([None])])
        def __call__(self, x):
            if self.weight is None:
                self.weight = tf.Variable(3.0)
            return tf.reduce_sum(x * self.weight)

    model = Model()
    total = model([1.0]) + model([1.0, 2.0])
    assert run([total, *tf.gradients(total, tf.trainable_variables())]) == [12.0, 4.0]
    with pytest.raises(ValueError, match="incompatible with input_signature"):
        model([[1.0]])


def test_a_python_branch_on_a_tensor_names_the_fix():
    with pytest.raises(TypeError, match=r"tf\.cond"):
        tf.function(lambda x: x if x > 0 else -x)(tf.constant(1))


def test_control_flow_that_needs_autograph_names_it():
    with pytest.raises(TypeError, match="autograph=True is not supported"):
        tf.function(lambda x: x if x > 0 else -x)(tf.constant(1))
