"""Models and graphs that test_exchange.py passes between Headrace and TensorFlow 1.15.5.

Each function is handed `tf`. As a program, this file runs TensorFlow's side on a folder.
"""

import os
import sys

import numpy as np

IMAGES = np.random.RandomState(0).randn(4, 6, 6, 1).astype(np.float32)
FEEDS = {"images:0": IMAGES}


def model(tf):
    """Convolution, batch norm under a flag, a partitioned layer on two devices, and Adam."""
    images = tf.placeholder(tf.float32, [None, 6, 6, 1], "images")
    training = tf.placeholder_with_default(False, [], "training")
    net = tf.layers.conv2d(images, 3, 3, use_bias=False)
    net = tf.layers.batch_normalization(net, training=training)
    net = tf.layers.flatten(tf.layers.max_pooling2d(tf.nn.relu(net), 2, 2))
    with tf.device("/cpu:1"):
        halves = tf.fixed_size_partitioner(2)
        weights = tf.get_variable("weights", [12, 2], partitioner=halves, use_resource=True)
    output = tf.matmul(net, weights, name="output")
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.get_or_create_global_step()
        tf.train.AdamOptimizer(0.05).minimize(tf.nn.l2_loss(output - 1), step, name="train")


def new_session(tf):
    return tf.Session(graph=tf.Graph(), config=tf.ConfigProto(device_count={"CPU": 2}))


def go_on(session):
    """The output now, and after a step that depends on all of the optimizer's state."""
    before = session.run("output:0", FEEDS)
    session.run("train", {**FEEDS, "training:0": True})
    return np.stack([before, session.run("output:0", FEEDS)])


def write_checkpoints(tf, folder):
    with new_session(tf) as session:
        model(tf)
        session.run(tf.global_variables_initializer())
        go_on(session)
        os.makedirs(folder)
        tf.train.Saver(sharded=True).save(session, os.path.join(folder, "sharded"))
        tf.train.Saver().save(session, os.path.join(folder, "plain"), 1)
        np.save(os.path.join(folder, "expected.npy"), go_on(session))


def check_checkpoints(tf, folder, from_meta_graph=False):
    for prefix in (tf.train.latest_checkpoint(folder), os.path.join(folder, "sharded")):
        with new_session(tf) as session:
            if from_meta_graph:
                saver = tf.train.import_meta_graph(prefix + ".meta")
                saver.restore(session, prefix)
                prefix = saver.save(session, prefix + "-again", write_state=False)
            else:
                model(tf)
                saver = tf.train.Saver()
            saver.restore(session, prefix)
            expected = np.load(os.path.join(folder, "expected.npy"))
            np.testing.assert_allclose(go_on(session), expected, rtol=1e-3, atol=1e-4)


# Inference graphs, each a function of a matrix `x` and a count `n`


def nested_cond(tf, x, n):
    def inner():
        return tf.cond(n > 2, lambda: tf.tanh(x), lambda: tf.ones([3, 2]))

    return tf.cond(n > 0, inner, lambda: -x)


def cond_with_an_assertion(tf, x, n):
    with tf.control_dependencies([tf.assert_non_negative(n)]):
        return tf.case([(n < 1, lambda: x), (n < 3, lambda: 2 * x)], lambda: x * x)


def nested_loops(tf, x, n):
    def outer(i, total):
        _, total = tf.while_loop(lambda j, _: j < i, lambda j, t: (j + 1, t + x), (0, total))
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: total * 2, lambda: total - 1)

    return tf.while_loop(lambda i, _: i < n, outer, (0, x))[1]


def loop_in_a_branch(tf, x, n):
    def loop():
        return tf.while_loop(lambda _: True, lambda v: v * 1.5, [x], maximum_iterations=n)

    return tf.cond(n > 1, loop, lambda: x)


def scan_and_map(tf, x, n):
    return tf.map_fn(tf.reduce_max, tf.scan(lambda a, row: a * 0.5 + row, x))


def growing_array(tf, x, n):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[0])
    _, rows = tf.while_loop(
        lambda i, _: i < n, lambda i, rows: (i + 1, rows.write(i + 1, rows.read(i) + 1)), (0, rows)
    )
    return tf.concat([rows.concat(), tf.reshape(rows.gather([0]), [-1])], 0)


def recurrent(tf, x, n):
    cell = tf.nn.rnn_cell.LSTMCell(3, initializer=tf.constant_initializer(0.3))
    return tf.nn.dynamic_rnn(cell, tf.stack([x, -x]), [n, 2], dtype=tf.float32)[0]


GRAPHS = [
    nested_cond, cond_with_an_assertion, nested_loops, loop_in_a_branch, scan_and_map,
    growing_array, recurrent,
]  # fmt: skip


def results(session):
    session.run("init")
    return [session.run("y:0", {"x:0": IMAGES[0, :3, :2, 0], "n:0": n}) for n in range(4)]


def write_graphs(tf, folder):
    for build in GRAPHS:
        with new_session(tf) as session:
            x, n = tf.placeholder(tf.float32, [3, 2], "x"), tf.placeholder(tf.int32, [], "n")
            tf.identity(build(tf, x, n), "y")
            tf.global_variables_initializer()
            graph_def = session.graph.as_graph_def(add_shapes=True)
            tf.train.write_graph(graph_def, folder, build.__name__ + ".pb", as_text=False)
            tf.train.write_graph(session.graph, folder, build.__name__ + ".pbtxt")
            np.savez(os.path.join(folder, build.__name__), *results(session))


def check_graphs(tf, folder):
    from google.protobuf import text_format

    for build in GRAPHS:
        stem = os.path.join(folder, build.__name__)
        with open(stem + ".pb", "rb") as binary, open(stem + ".pbtxt") as text:
            forms = [tf.GraphDef.FromString(binary.read()), tf.GraphDef()]
            text_format.Merge(text.read(), forms[1])
        for graph_def in forms:
            with new_session(tf) as session:
                tf.import_graph_def(graph_def, name="")
                for found, expected in zip(results(session), np.load(stem + ".npz").values()):
                    np.testing.assert_allclose(found, expected, 1e-5, 1e-6, err_msg=stem)


if __name__ == "__main__":
    import tensorflow

    tensorflow.logging.set_verbosity(tensorflow.logging.ERROR)
    os.chdir(sys.argv[2])
    if sys.argv[1] == "graphs":
        check_graphs(tensorflow, "ours")
    else:
        check_checkpoints(tensorflow, "ours")
        check_checkpoints(tensorflow, "ours", from_meta_graph=True)
        write_checkpoints(tensorflow, "theirs")
