"""Recurrent cells, their wrappers, and the loops that run them."""

import copy

import numpy as np
from oracle import case, floats, freeform, ints

SUMS = {"atol": 1e-4, "rtol": 1e-4}
LENGTHS = np.array([3, 1], np.int32)


def seeded(tf):
    """A scope whose variables start at the same values everywhere."""

    def initializer(shape, dtype, partition_info=None):
        size = int(np.prod(shape))
        return tf.constant(np.sin(np.arange(size) + size).reshape(shape) / 2, dtype)

    return tf.variable_scope(
        tf.get_variable_scope(), initializer=initializer, auxiliary_name_scope=False
    )


def described(variables):
    return [(v.name, v.shape.as_list()) for v in variables]


def step(name, make, **options):
    """Two steps of a cell, from a state that is not zero."""

    @case("cell/" + name, floats(2, 3), names=False, **SUMS, **options)
    def _(tf, x):
        with seeded(tf):
            cell = make(tf.nn.rnn_cell, tf.contrib.rnn, tf)
            state = tf.nest.map_structure(lambda s: s + 0.3, cell.zero_state(2, x.dtype))
            with tf.variable_scope("model") as scope:
                _, state = cell(x, state)
                scope.reuse_variables()
                result = cell(-x, state)
        sizes = str((cell.state_size, cell.output_size))
        return result, sizes, described(tf.global_variables())


step("basic", lambda c, _, tf: c.BasicRNNCell(2, "relu"))
step("gru", lambda c, _, tf: c.GRUCell(2, name="named"))
step("basic_lstm", lambda c, _, tf: c.BasicLSTMCell(2, 0.5, False))
step("lstm", lambda c, _, tf: c.LSTMCell(3, True, 0.4, None, 2, 0.1, 2, activation=tf.nn.softsign))
step("lstm/joined", lambda c, _, tf: c.LSTMCell(3, num_proj=2, state_is_tuple=False))
step("multi", lambda c, _, tf: c.MultiRNNCell([c.GRUCell(2), c.BasicRNNCell(1)], False))
step("residual", lambda c, _, tf: c.DeviceWrapper(c.ResidualWrapper(c.GRUCell(3)), "/cpu:0"))
step("block", lambda _, c, tf: c.LSTMBlockCell(2, cell_clip=0.3, use_peephole=True))
step("gru_block", lambda _, c, tf: c.MultiRNNCell([c.GRUBlockCell(2), c.GRUBlockCellV2(1)]))
step("layer_norm", lambda _, c, tf: c.LayerNormBasicLSTMCell(3, norm_gain=0.5, norm_shift=0.1))
step("layer_norm/off", lambda _, c, tf: c.LayerNormBasicLSTMCell(2, layer_norm=False))
step("nas", lambda _, c, tf: c.NASCell(2, 1, True))
step("attention", lambda _, c, tf: c.AttentionCellWrapper(c.BasicLSTMCell(2), 2, 3, 1))
step("highway", lambda _, c, tf: c.HighwayWrapper(c.BasicRNNCell(3), False))
step(
    "projections",
    lambda _, c, tf: c.OutputProjectionWrapper(
        c.InputProjectionWrapper(c.BasicRNNCell(2), 4, tf.tanh), 1
    ),
)


@case("cell/conv", floats(1, 2, 3, 2, 1), names=False, **SUMS)
def _(tf, x):
    cell = tf.contrib.rnn.Conv2DLSTMCell(
        input_shape=[3, 2, 1], output_channels=1, kernel_shape=[2, 2]
    )
    with seeded(tf):
        return tf.nn.dynamic_rnn(cell, x, dtype=x.dtype), described(cell.weights)


def dropout(name, **options):
    @case("dropout/" + name, floats(2, 3, 4), runs=2, names=False, **SUMS)
    def _(tf, x):
        tf.set_random_seed(3)
        cells = tf.nn.rnn_cell
        cell = cells.DropoutWrapper(cells.BasicLSTMCell(4), 0.7, 0.6, 0.8, seed=5, **options)
        with seeded(tf):
            return tf.nn.dynamic_rnn(cell, x, dtype=x.dtype, parallel_iterations=1)


dropout("each_step")
dropout("variational", variational_recurrent=True, input_size=4, dtype="float32")


@case("dynamic", floats(2, 3, 2), fed_as="batch", **SUMS)
def _(tf, x):
    cells = tf.nn.rnn_cell
    cell = cells.MultiRNNCell([cells.BasicLSTMCell(2), cells.GRUCell(3)])
    with seeded(tf):
        return tf.nn.dynamic_rnn(cell, x, dtype=x.dtype), described(cell.trainable_variables)


@case("dynamic/lengths", floats(4, 3, 2), np.array([3, 0, 1]), floats(3, 2), **SUMS)
def _(tf, x, lengths, state):
    with seeded(tf):
        cell = tf.nn.rnn_cell.GRUCell(2)
        return tf.nn.dynamic_rnn(cell, x, lengths, state, time_major=True, scope="encoder")


@case("dynamic/own_cell", floats(2, 3, 2), floats(2, 3, 1), **SUMS)
def _(tf, x, y):
    class Pairs(tf.nn.rnn_cell.RNNCell):
        state_size = (2, tf.TensorShape([]))
        output_size = property(lambda self: {"sum": 2, "grid": tf.TensorShape([1, 2])})

        def call(self, inputs, state):
            total = state[0] + inputs[0] * inputs[1] * tf.get_variable("scale", [2])
            return {"sum": total, "grid": total[:, None]}, (total, state[1] + 1)

    with seeded(tf):
        cell = Pairs()
        return tf.nn.dynamic_rnn(cell, (x, y), LENGTHS, dtype=x.dtype), described(cell.weights)


@case("dynamic/bidirectional", floats(2, 3, 2), **SUMS)
def _(tf, x):
    cells = [tf.nn.rnn_cell.BasicRNNCell(size) for size in (1, 2)]
    with seeded(tf):
        result = tf.nn.bidirectional_dynamic_rnn(*cells, x, LENGTHS, dtype=x.dtype)
    return result, described(tf.global_variables())


@case("dynamic/stacked", floats(3, 2, 2), **SUMS)
def _(tf, x):
    rnn = tf.contrib.rnn
    forward, backward = [[rnn.BasicRNNCell(1), rnn.BasicRNNCell(2)] for _ in "fb"]
    with seeded(tf):
        result = rnn.stack_bidirectional_dynamic_rnn(
            forward, backward, x, dtype=x.dtype, time_major=True
        )
    return result, described(tf.global_variables())


@case("static/embedding", ints(2, 2, high=4), names=False, **SUMS)
def _(tf, ids):
    cell = tf.contrib.rnn.EmbeddingWrapper(tf.contrib.rnn.BasicRNNCell(2), 4, 3)
    with seeded(tf):
        result = tf.nn.static_rnn(cell, tf.unstack(ids, 2), dtype=tf.float32)
    return result, described(cell.weights)


@case("static/stacked", floats(2, 4, 2), names=False, **SUMS)
def _(tf, x):
    rnn = tf.contrib.rnn
    with seeded(tf):
        result = rnn.stack_bidirectional_rnn(
            [rnn.BasicRNNCell(1)],
            [rnn.BasicRNNCell(2)],
            tf.unstack(x, 4, 1),
            dtype=x.dtype,
            sequence_length=LENGTHS,
        )
    return result, described(tf.global_variables())


@freeform("static/state_saving", floats(2, 1, 2), **SUMS)
def _(tf, x):
    kept = {name: tf.Variable([[0.5]]) for name in "ch"}

    class Saver:
        state = staticmethod(lambda name: tf.identity(kept[name] * 1))
        save_state = staticmethod(lambda name, value: kept[name].assign(value))

    with seeded(tf):
        cell = tf.nn.rnn_cell.LSTMCell(1)
        outputs, _ = tf.nn.static_state_saving_rnn(cell, tf.unstack(x), Saver(), ("c", "h"))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [(session.run(outputs[-1]), session.run(kept)) for _ in range(2)]


@case("fused", floats(3, 2, 2), names=False, **SUMS)
def _(tf, x):
    rnn = tf.contrib.rnn
    with seeded(tf):
        backward = rnn.TimeReversedFusedRNN(rnn.LSTMBlockFusedCell(2, use_peephole=True))
        adapted = rnn.FusedRNNCellAdaptor(rnn.BasicRNNCell(1), use_dynamic_rnn=True)
        outputs, state = backward(x, dtype=x.dtype, sequence_length=LENGTHS)
        return state, adapted(tf.unstack(outputs, 3), dtype=x.dtype), described(tf.all_variables())


@case("raw", floats(2, 2), names=False, **SUMS)
def _(tf, x):
    cell = tf.nn.rnn_cell.GRUCell(2)

    def loop_fn(time, output, state, total):
        if output is None:
            return time >= LENGTHS, x, cell.zero_state(2, x.dtype), None, 0.0
        return time >= LENGTHS, output, state, 2 * output, total + tf.reduce_sum(output)

    with seeded(tf):
        emitted, state, total = tf.nn.raw_rnn(cell, loop_fn)
    return emitted.stack(), state, total


@freeform("names")
def _(tf):
    cells, x = tf.nn.rnn_cell, tf.zeros([1, 2, 2])

    def stack():
        layers = [cells.DropoutWrapper(cells.LSTMCell(2), 0.5) for _ in range(2)]
        return cells.MultiRNNCell(layers)

    shared = stack()
    tf.nn.dynamic_rnn(shared, x, dtype=x.dtype)
    tf.nn.dynamic_rnn(shared, x, dtype=x.dtype, scope="unused")
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        tf.nn.static_rnn(stack(), tf.unstack(x, axis=1), dtype=x.dtype)
    with tf.variable_scope("direct"):
        for cell, scope in [(cells.GRUCell(2), None), (cells.GRUCell(2), None), (stack(), "given")]:
            cell(x[0], cell.zero_state(2, x.dtype), scope=scope)
    stepped = [cell(x[0], (x[0], x[0])) for cell in (cells.BasicLSTMCell(2), cells.LSTMCell(2))]
    template = cells.DropoutWrapper(cells.GRUCell(2), tf.placeholder(x.dtype, []))
    for scope in ("encoder", "decoder"):
        tf.nn.dynamic_rnn(copy.deepcopy(template), x, dtype=x.dtype, scope=scope)
    config = cells.LSTMCell(2, num_proj=1, name="lstm").get_config()
    return [
        described(tf.global_variables()),
        [s.name for s in tf.nest.flatten(shared.zero_state(1, x.dtype))],
        [tensor.name for tensor in tf.nest.flatten(stepped)],
        sorted(config.items()),
        cells.LSTMCell.from_config(config).state_size,
    ]


def fails(name, words, function, *inputs):
    def run(tf, *inputs):
        return function(tf, tf.nn.rnn_cell.GRUCell(2), *inputs)

    case("error/" + name, run, *inputs, raises=words, fed_as="batch")


X = floats(2, 3, 2)
fails("no_dtype", "you must give a dtype", lambda tf, cell, x: tf.nn.dynamic_rnn(cell, x), X)
fails("list", "is not an RNNCell", lambda tf, cell, x: tf.nn.dynamic_rnn([cell], x), X)
fails("tensor", "must be a sequence", lambda tf, cell, x: tf.nn.static_rnn(cell, x), X)
fails("keep", "between 0 and 1", lambda tf, cell: tf.nn.rnn_cell.DropoutWrapper(cell, 2.0))
fails(
    "rank",
    "must have rank at least 3",
    lambda tf, cell, x: tf.nn.dynamic_rnn(cell, x[:, 0], dtype=x.dtype),
    X,
)
fails(
    "lengths",
    "Expected shape for Tensor rnn/sequence_length:0",
    lambda tf, cell, x, lengths: tf.nn.dynamic_rnn(cell, x, lengths, dtype=x.dtype),
    X,
    [1, 2, 3],
)
fails(
    "twice",
    "rnn/gru_cell/gates/kernel already exists",
    lambda tf, cell, x: [tf.nn.dynamic_rnn(c, x, dtype=x.dtype) for c in (cell, type(cell)(2))],
    X,
)
