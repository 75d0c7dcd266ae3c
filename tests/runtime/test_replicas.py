"""Replicas share one device here. `test_devices` runs this file again on four."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tracing import executors

from headrace import tf

tpu = tf.contrib.tpu


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def test_each_replica_has_its_inputs_and_sums_with_the_others(executor):
    def computation(x):
        paired = tpu.cross_replica_sum(x, [[0, 3], [1, 2]])
        return x * 2, tpu.cross_replica_sum(x), paired, tpu.cross_replica_sum(1)

    results = tpu.replicate(computation, [[1], [10], [100], [1000]])
    assert tf.Session().run(results) == [
        [2, 1111, 1001, 4],
        [20, 1111, 110, 4],
        [200, 1111, 110, 4],
        [2000, 1111, 1001, 4],
    ]
    assert "TPUReplicatedInput" in {node.op for node in tf.get_default_graph().as_graph_def().node}


def test_each_replica_convolves_its_own_images():
    random = np.random.default_rng(0)
    images, filters = (tf.constant(random.random(s, "f")) for s in [(8, 6, 6, 3), (3, 3, 3, 5)])

    def convolved(x):
        y = tf.nn.conv2d(x, filters, 1, "SAME")
        return y, tpu.cross_replica_sum(tf.gradients(y, filters, y)[0])

    parts, total = tpu.shard(convolved, [images], 4, outputs_from_all_shards=[True, False])
    whole = tf.nn.conv2d(images, filters, 1, "SAME")
    expected = tf.Session().run([whole, *tf.gradients(whole, filters, whole)])
    for ours, reference in zip(tf.Session().run([parts, total]), expected, strict=True):
        assert_allclose(ours, reference, rtol=1e-4)


def test_shard_splits_and_joins():
    x = np.arange(8).reshape(2, 4)
    results = tpu.shard(
        lambda x: (-x, tf.reduce_sum(x), x), [x], 2, [1], [True, True, False], [1, 0, 0]
    )
    negated, sums, first = tf.Session().run(results)
    assert (negated == -x).all() and sums.tolist() == [10, 18] and (first == x[:, :2]).all()


@pytest.mark.parametrize("shards", [1, 2, 4])
def test_sharded_training_equals_training_on_the_whole_batch(shards):
    data = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
    weights, steps = tf.Variable(tf.ones([3])), tf.train.create_global_step()

    def train(rows):
        def step(_):
            loss = tf.reduce_mean(tf.reduce_sum(rows * weights, 1) ** 2)
            optimizer = tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
            return loss, optimizer.minimize(loss, steps)

        return tpu.repeat(3, step, [0.0])

    rows = tf.placeholder(tf.float32, [None, 3])
    losses, session = tpu.batch_parallel(train, [rows], shards), started()
    assert executors(session, losses, {rows: data}) == ["xla"]
    assert session.run(losses, {rows: data})[0].shape == (shards,)
    expected = np.ones(3)
    for _ in range(6):
        expected -= 0.1 * 2 * data.T @ (data @ expected) / 8
    assert_allclose(session.run(weights), expected, rtol=1e-5)
    assert session.run(steps) == 6


def test_replicas_draw_different_numbers_on_every_run():
    draws, session = tpu.shard(lambda: tf.random_uniform([], seed=1), num_shards=4), tf.Session()
    assert len({*session.run(draws)[0], *session.run(draws)[0]}) == 8


def test_replicas_branch_and_loop_apart():
    def halvings(n):
        count = tf.while_loop(lambda c, n: n > 1, lambda c, n: (c + 1, n // 2), [0, n])[0]
        return tf.cond(count > 2, lambda: count, lambda: -count)

    results = tpu.replicate(halvings, [[2], [4], [8], [64]])
    assert tf.Session().run(results) == [[-1], [-2], [3], [6]]


def test_one_replicas_failure_fails_the_step():
    total = tf.Variable(0.0)
    ids = tf.placeholder(tf.int32, [4])
    step = tpu.shard(lambda i: total.assign_add(tf.gather([1.0, 2.0], i[0])).op, [ids], 4)
    session = started()
    with pytest.raises(tf.errors.InvalidArgumentError, match="= 7 is not in"):
        session.run(step, {ids: [1, 0, 7, 0]})
    session.run(step, {ids: [1, 0, 0, 0]})
    assert session.run(total) == 2


def test_misuse_is_named():
    with pytest.raises(ValueError, match="same number of inputs"):
        tpu.replicate(lambda *xs: xs, [[1], [1, 2]])
    with pytest.raises(NotImplementedError, match="infeed_queue"):
        tpu.rewrite(lambda: 1, infeed_queue=object())
    variable = tf.Variable(1.0)
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized"):
        tf.Session().run(tpu.shard(lambda: variable + 1, num_shards=2))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Detected unsupported(.|\n)*PyFunc"):
        tf.Session().run(tpu.shard(lambda: tf.py_func(float, [], tf.float64), num_shards=2))
