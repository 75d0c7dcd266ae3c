"""Steps whose shapes change run padded on a GPU, in a few programs, and give NumPy's results."""

import contextvars

import jax
import numpy as np
import padding
import pytest

from headrace import tf
from headrace.native.lazy import nodes
from headrace.runtime.planning import compile_cost
from headrace.runtime.state.run import Run
from headrace.runtime.xla.padding.symbolic import JaxSymbols

MOST_PROGRAMS = 4
LENGTHS = [21, 30, 17, 32, 26, 19, 23, 28]


def image_model(random):
    x = tf.placeholder(tf.float32, [None, None, None, 3])
    first = tf.layers.conv2d(x, 4, 5, strides=2, padding="same", activation=tf.nn.tanh)
    net = tf.layers.batch_normalization(tf.layers.max_pooling2d(first, 3, 2, "same"), training=True)
    net = tf.layers.separable_conv2d(net, 4, 3, dilation_rate=2, padding="same")
    net = tf.layers.average_pooling2d(net, 3, 1, "same")
    net = tf.image.resize_bilinear(net, tf.shape(first)[1:3])
    net = tf.layers.conv2d_transpose(tf.concat([first, net], 3), 2, 3, strides=2)
    loss = tf.reduce_mean(tf.square(net[:, 1:-1, ::2] - 1)) + tf.reduce_max(net)
    return loss, lambda n: {x: random.randn(2, n, 49 - n, 3)}


def transformer(random):
    ids = tf.placeholder(tf.int32, [None, None])
    batch, length = tf.shape(ids)[0], tf.shape(ids)[1] - 1
    x = tf.nn.embedding_lookup(tf.get_variable("words", [11, 8]), ids[:, :-1])
    x = tf.nn.dropout(x + tf.get_variable("places", [40, 8])[:length], rate=0.2, seed=3)
    q, k, v = (
        tf.transpose(tf.reshape(part, [batch, length, 2, 4]), [0, 2, 1, 3])
        for part in tf.split(tf.layers.dense(x, 24), 3, -1)
    )
    later = 1 - tf.linalg.band_part(tf.ones([length, length]), -1, 0)
    mixed = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) - 1e9 * later), v)
    x += tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), tf.shape(x))
    logits = tf.layers.dense(tf.contrib.layers.layer_norm(x, begin_norm_axis=2), 11)
    loss = tf.losses.sparse_softmax_cross_entropy(ids[:, 1:], logits)
    return loss, lambda n: {ids: random.randint(0, 11, (3 + n % 2, n))}


def _recurrent(x, lengths):
    cells = tf.nn.rnn_cell.LSTMCell(6), tf.nn.rnn_cell.GRUCell(5)
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, dtype=tf.float32)
    return tf.layers.dense(tf.concat(outputs, 2), 5)


def speech_model(random):
    x, lengths = tf.placeholder(tf.float32, [3, None, 4]), tf.placeholder(tf.int32, [3])
    labels = tf.sparse_placeholder(tf.int32)
    losses = tf.nn.ctc_loss(labels, _recurrent(x, lengths), lengths, time_major=False)

    def feeds(n):
        places = [(row, column) for row in range(3) for column in range(n // 8 + row)]
        said = places, random.randint(0, 4, len(places)), (3, 9)
        return {x: random.randn(3, n, 4), lengths: [n, n - 2, 12], labels: said}

    return tf.reduce_mean(losses), feeds


def tagger_with_python(random):
    x, lengths = tf.placeholder(tf.float32, [3, None, 4]), tf.placeholder(tf.int32, [3])
    logits = _recurrent(x, lengths)
    targets = tf.stop_gradient(tf.py_func(np.tanh, [logits], tf.float32))
    loss = tf.reduce_mean(tf.square(logits - 2 * tf.reshape(targets, tf.shape(logits)) + 1))
    return loss, lambda n: {x: random.randn(3, n, 4), lengths: [n, n - 2, 12]}


def translator(random):
    """Its decoder's length depends on data, so that loop runs pass by pass."""
    x, y = (tf.placeholder(tf.float32, [None, None, 4]) for _ in range(2))
    lengths, seq2seq = tf.placeholder(tf.int32, [None]), tf.contrib.seq2seq
    attention = seq2seq.LuongAttention(4, tf.layers.dense(x, 4))
    cell = seq2seq.AttentionWrapper(tf.nn.rnn_cell.BasicRNNCell(4), attention)
    start = cell.zero_state(tf.shape(x)[0], tf.float32)
    decoder = seq2seq.BasicDecoder(cell, seq2seq.TrainingHelper(y, lengths), start)
    outputs = seq2seq.dynamic_decode(decoder)[0].rnn_output

    def feeds(n):
        batch, length = 3 + n % 2, 5 + n % 4
        given = random.randn(batch, n, 4), random.randn(batch, length, 4), [length] * batch
        return dict(zip((x, y, lengths), given, strict=True))

    return tf.reduce_mean(tf.square(outputs - y)), feeds


def masked_model(random):
    x = tf.placeholder(tf.float32, [40, 4])
    kept = tf.boolean_mask(tf.layers.dense(x, 3), x[:, 0] > 0)
    best = tf.nn.top_k(kept[:, 0], 3).values
    loss = tf.reduce_mean(tf.square(kept)) + tf.reduce_sum(best) + tf.cumsum(kept)[-1, 1]
    return loss, lambda n: {x: np.c_[n - 0.5 - np.arange(40), random.randn(40, 3)] / 9}


def graph_network(random):
    x, edges = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.int32, [None, 2])
    adjacency = tf.sparse_placeholder(tf.float32)
    messages = tf.layers.dense(tf.gather(x, edges[:, 0]), 4, tf.nn.tanh)
    merged = tf.unsorted_segment_max(messages, edges[:, 1], tf.shape(x)[0])
    merged = tf.sparse_tensor_dense_matmul(adjacency, tf.maximum(merged, -1.0))

    def feeds(n):
        pairs = random.randint(0, n, (2 * n + 1, 2))
        weights = pairs, random.rand(len(pairs)), (n, n)
        return {x: random.randn(n, 4), edges: pairs, adjacency: weights}

    return tf.reduce_mean(tf.square(merged - x)), feeds


def losses_of(model, device):
    with tf.Graph().as_default(), tf.device(device):
        tf.set_random_seed(1)
        loss, feeds = model(np.random.RandomState(0))
        step = tf.train.MomentumOptimizer(0.02, 0.9).minimize(loss)
        session = tf.Session()
        session.run(tf.global_variables_initializer())
        return [session.run([loss, step], feeds(length))[0] for length in LENGTHS]


@pytest.mark.parametrize(
    ("model", "segments"),
    [
        (image_model, 1),
        (transformer, 1),
        (speech_model, 1),
        (tagger_with_python, 6),
        (translator, 4),
        (masked_model, 2),
        (graph_network, 1),
    ],
)
def test_training(gpu, traffic, monkeypatch, model, segments):
    padding.use_rubbish(monkeypatch)
    found = losses_of(model, "/gpu:0")
    assert traffic.obstacles == []
    assert traffic.on_numpy == 1 or model is translator  # the initializer, and a loop's test
    assert traffic.programs <= MOST_PROGRAMS * segments
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    np.testing.assert_allclose(found, losses_of(model, "/cpu:0"), rtol=2e-4)


def scored(lengths, table_size=9):
    """The mean of the rows that ids of each length pick."""
    with tf.Graph().as_default(), tf.device("/gpu:0"):
        ids = tf.placeholder(tf.int32, [2, None])
        rows = tf.range(tf.shape(ids)[1] + table_size)
        mean, session = tf.reduce_mean(tf.cast(tf.gather(rows, ids), tf.float32)), tf.Session()
        for length in lengths:
            assert session.run(mean, {ids: [range(length)] * 2}) == (length - 1) / 2
        return lambda given: session.run(mean, {ids: given})


def test_the_programs_for_any_lengths_are_few(gpu, traffic):
    scored(np.random.RandomState(0).randint(1, 2000, 300))
    assert traffic.programs <= 8
    traffic.reset()
    scored(range(1, 1000))
    assert traffic.programs <= 7 and traffic.on_numpy == 0


def test_a_shape_that_keeps_coming_gets_its_own_program(gpu, traffic, monkeypatch):
    monkeypatch.setattr(compile_cost, "seconds", lambda stage: 1e-7)
    scored([700, 1100])
    assert traffic.programs == 2
    traffic.reset()
    scored([700, *[1100] * 300])
    assert traffic.programs == 3


def test_a_later_process_loads_them_and_tells_true_sizes(gpu, traffic, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HEADRACE_CACHE_MB", "50")
    for programs in 2, 0:
        traffic.reset()
        run = scored([20, 30, 25])
        for length in 27, 21:
            message = rf"indices\[1,{length - 1}\] = 99 is not in \[0, {length + 9}\)"
            with pytest.raises(tf.errors.InvalidArgumentError, match=message):
                run([[0] * length, [0] * (length - 1) + [99]])
        assert run([[3] * 22] * 2) == 3 and traffic.programs == programs


def test_an_op_that_cannot_be_padded_runs_on_the_host_between_the_rest(gpu, traffic):
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [None])
        power = tf.reduce_sum(tf.abs(tf.signal.fft(tf.complex(tf.sin(x), 0.0))) ** 2)
    session = tf.Session()
    for length in np.random.RandomState(0).randint(33, 48, 60):
        values = np.arange(length)
        expected = length * np.sum(np.sin(values) ** 2)
        np.testing.assert_allclose(session.run(power, {x: values}), expected, rtol=1e-4)
    assert traffic.obstacles == ["its fft cannot be padded"] and traffic.programs <= 8


def test_a_shape_that_keeps_coming_leaves_the_host_behind(gpu, traffic, monkeypatch):
    monkeypatch.setattr(compile_cost, "seconds", lambda stage: 1e-3)
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.complex64, [None])
        first, session = tf.real(tf.signal.fft(x * 2)[0]), tf.Session()
    for length in [40, 37, 45, *[41] * 50]:
        traffic.reset()
        assert session.run(first, {x: np.ones(length)}) == pytest.approx(2 * length)
    assert (traffic.calls, traffic.fetched) == (1, 4)


def test_a_padded_update_need_not_be_waited_for(gpu, traffic, monkeypatch):
    monkeypatch.setattr(Run, "awaits_updates", False)  # as on a parameter server
    with tf.device("/gpu:0"):
        x, total = tf.placeholder(tf.float32, [None]), tf.Variable(0.0)
        step, session = total.assign_add(tf.reduce_sum(x)).op, tf.Session()
    session.run(total.initializer)
    for length in 9, 14, 11:
        session.run(step, {x: np.ones(length)})
    assert session.run(total) == 34 and traffic.programs == 2


def test_a_batch_that_does_not_fit_the_graph_spoils_no_later_one(gpu, traffic):
    with tf.device("/gpu:0"):
        x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
        total, session = tf.reduce_sum(x * y), tf.Session()
    assert session.run(total, {x: [1] * 9, y: [2] * 9}) == 18
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[10\], \[11\]"):
        session.run(total, {x: [1] * 10, y: [2] * 11})
    traffic.reset()
    for length in range(16, 9, -1):
        assert session.run(total, {x: [1] * length, y: [2] * length}) == 2 * length
    assert (traffic.programs, traffic.on_numpy) == (1, 0)


def test_many_sizes_that_vary_apart_need_few_programs(gpu, traffic):
    with tf.device("/gpu:0"):
        parts = [tf.placeholder(tf.float32, [None]) for _ in range(12)]
        total, session = tf.add_n([tf.reduce_mean(part) for part in parts]), tf.Session()
    for lengths in np.random.RandomState(0).binomial(600, 0.1, (200, 12)):
        feeds = {part: np.arange(length) for part, length in zip(parts, lengths, strict=True)}
        assert session.run(total, feeds) == (lengths - 1).sum() / 2
    assert traffic.programs <= 7 and traffic.on_numpy == 0


def test_what_jax_has_cached_for_a_number_does_not_serve_a_size():
    symbols = JaxSymbols()
    context, size = contextvars.copy_context(), symbols.new(32)
    context.run(nodes.trace.set, nodes.Trace(symbols))
    number, symbol = (jax.ShapeDtypeStruct((n,), np.float32) for n in (32, size))
    assert not context.run(number.__eq__, symbol) and not symbols.conditions
    assert context.run(lambda: size == 32) and context.run(number.__eq__, symbol)
    assert size != 32  # outside its trace
