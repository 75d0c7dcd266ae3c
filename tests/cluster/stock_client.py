"""Run by TensorFlow 1.15.5 itself, as the client of a Headrace cluster."""

import os
import sys

import numpy as np
import tensorflow as tf

target, folder = sys.argv[1:]
rng = np.random.RandomState(0)
points = rng.randn(64, 4).astype(np.float32)
with tf.device(tf.train.replica_device_setter(1)):
    x = tf.placeholder(tf.float32, [None, 4])
    hidden = tf.layers.dense(x, 16, tf.nn.relu, kernel_initializer=tf.glorot_normal_initializer(1))
    logits = tf.layers.dense(hidden, 2, kernel_initializer=tf.glorot_normal_initializer(2))
    loss = tf.losses.sparse_softmax_cross_entropy((points[:, 0] * points[:, 1] > 0) * 1, logits)
    step = tf.train.AdamOptimizer(0.05).minimize(loss, tf.train.create_global_step())


def losses(session):
    session.run(tf.global_variables_initializer())
    return [session.run([step, loss], {x: points})[1] for _ in range(40)]


def fails(kind, words, call):
    try:
        call()
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


session = tf.Session(target)
ours = losses(session)
assert ours[-1] < ours[0] / 5, ours
assert "/job:ps/replica:0/task:0/device:CPU:0" in [d.name for d in session.list_devices()]

# What we trained, TensorFlow evaluates alike in its own process.
saver = tf.train.Saver()
path = saver.save(session, os.path.join(folder, "model"))
expected = session.make_callable(loss, [x])(points)
with tf.Graph().as_default(), tf.Session() as local:
    tf.train.import_meta_graph(path + ".meta", clear_devices=True).restore(local, path)
    np.testing.assert_allclose(local.run(loss.name, {x.name: points}), expected, rtol=1e-4)

a, b = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, [])
doubled = a * 2
total = doubled + b
handle = session.partial_run_setup([doubled, total], [a, b])
assert session.partial_run(handle, doubled, {a: 2}) == 4
assert session.partial_run(handle, total, {b: 1}) == 5

fails(tf.errors.InvalidArgumentError, "stock_client.py", lambda: session.run(doubled))
fails(tf.errors.OpError, "py_func", lambda: session.run(tf.py_func(int, [], tf.int64)))
tf.Session.reset(target)
fails(tf.errors.AbortedError, "reset", lambda: session.run(loss, {x: points}))
print("trained")
