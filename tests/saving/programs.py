"""Graphs that hold what is hard to import. One side builds and runs them, and the other imports.

Each is a function of `tf`, a matrix `x` and a count `n`, and gives tensors.
"""

import json
import os

import numpy as np

X = [[0.5, -1.0], [0.25, 2.0], [-0.75, 0.125]]


def with_gradient(tf, y, x):
    return y, tf.convert_to_tensor(tf.gradients(y, x)[0])


def second_derivative_of_nested_conds(tf, x, n):
    y = tf.cond(n > 0, lambda: tf.cond(n > 1, lambda: x * x * x, lambda: tf.exp(x)), lambda: -x * x)
    return with_gradient(tf, with_gradient(tf, y, x)[1], x)


def cond_in_a_scan(tf, x, n):
    def step(total, row):
        return tf.cond(row[0] > 0, lambda: tf.tanh(total) * row, lambda: total)

    return with_gradient(tf, tf.scan(step, x, tf.ones([2])), x)


def loop_in_a_loop_in_a_cond(tf, x, n):
    def inner(i, value):
        return i + 1, tf.while_loop(
            lambda j, _: j <= i, lambda j, v: (j + 1, tf.sin(v) * x), (0, value)
        )[1]

    y = tf.cond(n > 0, lambda: tf.while_loop(lambda i, _: i < n, inner, (0, x))[1], lambda: 2 * x)
    return with_gradient(tf, y, x)


def rows_looked_up_in_a_loop(tf, x, n):
    def step(i, total):
        return i + 1, tf.tanh(total + tf.gather(x, [i, 0]))

    return with_gradient(tf, tf.while_loop(lambda i, _: i <= n, step, (0, tf.ones([2, 2])))[1], x)


def arrays_that_split_and_grow(tf, x, n):
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[0]).write(1, x[1] * x[2])
    return with_gradient(tf, pieces.read(1) * rows.stack(), x)


def loops_in_a_switch_case(tf, x, n):
    weights = tf.Variable([1.0, 2.0], use_resource=True)

    def grown():
        empty = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        rows = tf.while_loop(
            lambda i, _: i <= n, lambda i, rows: (i + 1, rows.write(i, weights * 1.5)), (0, empty)
        )[1]
        return x * tf.reduce_sum(rows.concat())

    def scanned():
        return tf.scan(lambda total, row: tf.tanh(total) * row, x)

    def repeated():
        return tf.while_loop(lambda i, _: i < n, lambda i, v: (i + 1, tf.sin(v) * x), (0, x))[1]

    y, gradient = with_gradient(tf, tf.switch_case(n, [scanned, repeated]), x)
    curved = tf.switch_case(n, [lambda: tf.tanh(x), lambda: x * x * x])
    slope, again = with_gradient(tf, curved, x)[1], with_gradient(tf, curved * x, x)[1]
    return y, gradient, tf.switch_case(n, [lambda: x, grown]), again, tf.gradients(slope, x)[0]


def functions(tf, x, n):
    if "headrace" in tf.__git_version__:
        from headrace.ops import functions as functional_ops
        from headrace.ops.functions import Defun
    else:
        from tensorflow.python.framework.function import Defun
        from tensorflow.python.ops import functional_ops

    def define(name, function, *types):
        return Defun(*types, tf.float32, func_name=name)(function)

    halves = define("halves", lambda value: tuple(tf.split(tf.tanh(value), 2, axis=1)))
    grow = define("grow", lambda i, value: (i - 1, value * 1.5), tf.int32)
    go_on = define("go_on", lambda i, value: i > 0, tf.int32)
    shift = define("shift", lambda i, value: value + tf.cast(i, tf.float32), tf.int32)
    square, negate = define("square", lambda v: v * v), define("negate", lambda v: -v)
    left, right = halves(x)
    return (
        *with_gradient(tf, left * right, x),
        functional_ops.While([n, x], go_on, grow)[1],
        functional_ops.For(1, 2 * n + 1, 2, [x], shift)[0],
        functional_ops.If(n, [x], square, negate)[0],
    )


def dataset(tf, x, n):
    scale = tf.Variable(3.0, use_resource=True)
    numbers = tf.data.Dataset.range(100).filter(lambda i: tf.equal(i % 3, 1))
    rows = tf.data.Dataset.range(100).map(lambda i: tf.cast(i, tf.float32) * scale + x).batch(2)
    iterator = rows.make_initializable_iterator()
    tf.add_to_collection("setup", iterator.initializer)
    return numbers.batch(2).make_one_shot_iterator().get_next(), iterator.get_next()


def queue_runner(tf, x, n):
    return [tf.train.batch([tf.train.range_input_producer(5, shuffle=False).dequeue()], 2)]


def spelled_out_for_tensorflow(tf, x, n):
    image = tf.reshape(tf.tile(x, [2, 3]), [1, 6, 6, 1])
    filters = tf.reshape(x, [3, 2, 1, 1])
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
    return (
        tf.cond(n > 0, lambda: tf.linalg.expm(3 * x[:2]), lambda: x[:2]),
        tf.signal.irfft(tf.signal.rfft(x, [8]), [16]),
        tf.nn.atrous_conv2d_transpose(image, filters, [1, 6, 6, 1], 2, "SAME"),
        pieces.read(1),
    )


def block_cells(tf, x, n):
    def ramp(shape, dtype, partition_info):
        return tf.sin(tf.reshape(tf.range(float(np.prod(shape))), shape))

    with tf.variable_scope("cells", initializer=ramp):
        fused = tf.contrib.rnn.LSTMBlockFusedCell(2, use_peephole=True, cell_clip=0.5)
        sequence, _ = fused(tf.stack([x, -x]), dtype=tf.float32, sequence_length=[2, 1, 2])
        lstm, _ = tf.contrib.rnn.LSTMBlockCell(2)(x, (x, -x))
        return sequence, lstm, tf.contrib.rnn.GRUBlockCellV2(2)(x, -x)[0]


#: TensorFlow cannot run what Headrace builds for these: they hold ops of its own.
TRAINING = [
    cond_in_a_scan,
    loop_in_a_loop_in_a_cond,
    rows_looked_up_in_a_loop,
    arrays_that_split_and_grow,
    loops_in_a_switch_case,
]
PROGRAMS = [
    *TRAINING, second_derivative_of_nested_conds, functions, dataset, queue_runner,
    spelled_out_for_tensorflow, block_cells,
]  # fmt: skip


def run(tf, session):
    session.run(tf.global_variables_initializer())
    session.run(tf.get_collection("setup"), {"x:0": X})
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(session, coordinator)
    runs = [session.run(tf.get_collection("results"), {"x:0": X, "n:0": n}) for n in range(3)]
    coordinator.request_stop()
    coordinator.join(threads)
    return [value.tolist() for values in runs for value in values]


def write(tf, folder, program):
    with tf.Session(graph=tf.Graph()) as session:
        x, n = tf.placeholder(tf.float32, [3, 2], "x"), tf.placeholder(tf.int32, [], "n")
        for result in program(tf, x, n):
            tf.add_to_collection("results", result)
        stem = os.path.join(folder, program.__name__)
        tf.train.export_meta_graph(stem + ".meta")
        with open(stem + ".json", "w") as stream:
            json.dump(run(tf, session), stream)


def check(tf, folder, program):
    stem = os.path.join(folder, program.__name__)
    with tf.Session(graph=tf.Graph()) as session, open(stem + ".json") as stream:
        tf.train.import_meta_graph(stem + ".meta")
        found, expected = run(tf, session), json.load(stream)
    assert len(found) == len(expected) > 0
    for pair in zip(found, expected):
        np.testing.assert_allclose(*pair, rtol=1e-4, atol=1e-5, err_msg=stem)


def write_objects(tf, folder):
    """An object-based checkpoint, which only TensorFlow writes."""
    with tf.Session(graph=tf.Graph()) as session:
        objects = tf.train.Checkpoint(attribute=tf.Variable(X, name="layer/weights"))
        session.run(tf.global_variables_initializer())
        objects.write(os.path.join(folder, "objects"))
