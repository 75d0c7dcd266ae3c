"""A sparse update moves the rows that were read and no others, whatever lies in between."""

import numpy as np
import pytest
from tracing import executors

from headrace import tf

BATCHES = [0, 3], [1, 0], [4, 4], [5, 2], [1, 1]


LOOKUPS = {
    "concat": lambda a, b, ids: tf.gather(tf.concat([a, b], 0), ids),
    "identity_n": lambda a, b, ids: tf.gather(tf.concat(tf.identity_n([a, b]), 0), ids),
    "tuple": lambda a, b, ids: tf.gather(tf.concat(tf.tuple([a, b]), 0), ids),
    "cast": lambda a, b, ids: tf.gather(tf.concat([tf.to_double(a), tf.to_double(b)], 0), ids),
    "nested": lambda a, b, ids: tf.gather(tf.concat([tf.concat([a, b], 0), a], 0), ids),
    "shards": lambda a, b, ids: tf.nn.embedding_lookup([a, b], ids, "div"),
}


def by_hand():
    values, velocities = np.ones(6), np.zeros(6)
    for ids in BATCHES:
        for row, count in zip(*np.unique(ids, return_counts=True), strict=True):
            velocities[row] = 0.9 * velocities[row] + count
            values[row] -= 0.1 * velocities[row]
    return values


def trained(build_step, is_resource):
    a, b = (tf.Variable(tf.ones([3]), use_resource=is_resource) for _ in range(2))
    ids = tf.placeholder(tf.int32, [2])
    step, session = build_step(a, b, ids), tf.Session()
    session.run(tf.global_variables_initializer())
    for batch in BATCHES:
        session.run(step, {ids: batch})
    return np.concatenate(session.run([a, b]))


def minimize(rows):
    return tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(rows))


@pytest.mark.parametrize("is_resource", [False, True])
@pytest.mark.parametrize("name", LOOKUPS)
def test_momentum(executor, name, is_resource):
    found = trained(lambda *given: minimize(LOOKUPS[name](*given)), is_resource)
    np.testing.assert_allclose(found, by_hand(), atol=1e-6)


@pytest.mark.parametrize("is_update_inside", [False, True])
def test_a_shard_that_owns_no_id_in_a_compiled_region(is_update_inside):
    def build(*given):
        lookup, compile = lambda: LOOKUPS["shards"](*given), tf.xla.experimental.compile
        return (
            compile(lambda: minimize(lookup())) if is_update_inside else minimize(compile(lookup))
        )

    np.testing.assert_allclose(trained(build, True), by_hand(), atol=1e-6)


def test_a_table_with_a_row_of_padding_trains_in_one_program(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    table, ids = tf.Variable(tf.ones([4, 2])), tf.placeholder(tf.int32, [None])
    step = minimize(tf.gather(tf.concat([tf.zeros([1, 2]), table[1:]], 0), ids))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    assert executors(session, step, {ids: [0, 2, 2]}) == ["xla"]
    np.testing.assert_allclose(session.run(table)[:, 0], [1, 1, 0.8, 1])


def test_the_gradient_of_a_mask_is_dense():
    table = tf.Variable(tf.ones([3]))
    (gradient,) = tf.gradients(tf.boolean_mask(table, [True, False, False]), table)
    assert isinstance(gradient, tf.Tensor)
