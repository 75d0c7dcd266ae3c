"""Placing ops and replicas."""

import jax
import pytest
from tracing import stages

from headrace import tf


def holders(session, variable):
    return {
        device.id for device in session._runtime.store.variable(variable._storage).value.devices()
    }


def test_replicas_run_on_a_device_each():
    if jax.default_backend() != "cpu":
        pytest.skip("It needs the four host devices to be the default ones.")
    total = tf.Variable(0)
    step = tf.tpu.shard(lambda: total.assign_add(tf.tpu.cross_replica_sum(1)).op, num_shards=4)
    session = tf.Session()
    session.run(total.initializer)
    session.run(step)
    assert holders(session, total) == {0, 1, 2, 3} and session.run(total) == 4


def test_towers_run_where_they_ask_to(two_gpus):
    with tf.device("/cpu:0"):
        weight = tf.Variable(1.0)
    x, gradients = tf.placeholder(tf.float32, []), []
    for index in range(2):
        with tf.device(f"/gpu:{index}"):
            gradients += tf.gradients(tf.square(weight * x + index), weight)
    with tf.device("/cpu:0"):
        step = weight.assign_sub(0.125 * tf.add_n(gradients))
    session = tf.Session()
    session.run(weight.initializer)
    assert stages(session, step, {x: 1}) == [("xla", "GPU:0"), ("xla", "GPU:1"), ("numpy", "CPU:0")]
    assert session.run(weight) == 0.25


def test_a_loop_follows_its_body_and_may_span_devices(two_gpus):
    def loop(*devices):
        def body(i, x):
            for device in devices:
                with tf.device(device):
                    x = x * 2
            return i + 1, x

        return tf.while_loop(lambda i, x: i < 3, body, [0, start])[1]

    start, session = tf.placeholder(tf.int32, []), tf.Session()
    assert stages(session, loop("/gpu:1"), {start: 1}) == [("xla", "GPU:1")]
    assert session.run(loop("/gpu:0", "/gpu:1"), {start: 1}) == 64


def test_options_choose_the_gpus(two_gpus):
    def names(**options):
        devices = tf.Session(config=tf.ConfigProto(**options)).list_devices()
        return [device.name.partition("device:")[2] for device in devices]

    assert names() == ["CPU:0", "GPU:0", "GPU:1"] and tf.test.is_gpu_available()
    assert names(device_count={"GPU": 0}) == ["CPU:0"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="from 0 to 1"):
        names(gpu_options={"visible_device_list": "0,2"})
    with tf.device("/gpu:5"):
        counter = tf.Variable(0)
        step = counter.assign_add(1)
    options = {"allow_soft_placement": True, "gpu_options": {"visible_device_list": "1"}}
    session = tf.Session(config=tf.ConfigProto(**options))
    session.run(counter.initializer)
    session.run(step)
    assert holders(session, counter) == {two_gpus[1].id}


def test_replicas_on_gpus_may_update_a_cpus_variable(two_gpus):
    with tf.device("/cpu:0"):
        total = tf.Variable([[1.0]])

    def replica():
        return total.assign_add(tf.tpu.cross_replica_sum(tf.matmul(total, total))).op

    step, session = tf.tpu.shard(replica, num_shards=2), tf.Session()
    session.run(total.initializer)
    session.run(step)
    assert holders(session, total) == {gpu.id for gpu in two_gpus} and session.run(total) == 3
