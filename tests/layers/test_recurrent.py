"""What recordings cannot show of recurrent networks: how they run, and what their errors advise."""

import numpy as np
import pytest
from tracing import executors

from headrace import tf

cells = tf.nn.rnn_cell


@pytest.mark.parametrize("has_lengths", [False, True])
def test_a_training_step_is_one_compiled_segment(has_lengths, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    ids, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
    inputs = tf.nn.embedding_lookup(tf.get_variable("embedding", [5, 3]), ids)
    cell = cells.DropoutWrapper(cells.BasicLSTMCell(2), output_keep_prob=0.9)
    outputs, _ = tf.nn.dynamic_rnn(cell, inputs, lengths if has_lengths else None, dtype=tf.float32)
    step = tf.train.AdamOptimizer().minimize(tf.reduce_sum(outputs))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert executors(session, step, {ids: [[1, 2, 3]], lengths: [2]}) == ["xla"]


def test_the_loop_agrees_with_the_unrolled_graph():
    rng = np.random.RandomState(0)
    x, lengths = tf.constant(rng.randn(6, 5, 3)), rng.randint(0, 5, 6)
    cell = cells.MultiRNNCell([cells.LSTMCell(4, num_proj=2), cells.GRUCell(3)])
    looped = tf.nn.dynamic_rnn(cell, x, lengths, dtype=x.dtype)
    rows, state = tf.nn.static_rnn(cell, tf.unstack(x, axis=1), None, x.dtype, lengths)

    def with_gradients(result):
        flat = tf.nest.flatten(result)
        return flat + tf.gradients([tf.sin(part) for part in flat], [x, *cell.weights])

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        both = session.run([with_gradients(looped), with_gradients((tf.stack(rows, 1), state))])
    for one, other in zip(*both, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-12)


def test_one_cell_stacked_twice_is_warned_of():
    with pytest.warns(UserWarning, match="make a cell for each layer"):
        cells.MultiRNNCell([cells.GRUCell(2)] * 2)


def run(cell, shape=(2, 3, 4), dtype=tf.float32, **options):
    return tf.nn.dynamic_rnn(cell, tf.placeholder(dtype, shape), dtype=tf.float32, **options)


@pytest.mark.parametrize(
    ("mistake", "error", "advice"),
    [
        (lambda: run(cells.GRUCell), TypeError, "make an instance"),
        (lambda: run([cells.GRUCell(2)]), TypeError, "MultiRNNCell"),
        (lambda: run(cells.GRUCell(2), (2, 3)), ValueError, "tf.expand_dims"),
        (lambda: run(cells.GRUCell(2), (2, 3, None)), ValueError, "set_shape"),
        (lambda: run(cells.GRUCell(2), dtype=tf.int32), ValueError, "embedding_lookup"),
        (lambda: run(cells.GRUCell(2), sequence_length=3), ValueError, "must be a vector"),
        (lambda: run(cells.LSTMCell(2), initial_state=tf.zeros([2, 2])), TypeError, r"\(c, h\)"),
        (lambda: run(cells.ResidualWrapper(cells.GRUCell(2))), ValueError, "Project the inputs"),
        (lambda: cells.GRUCell(2).zero_state(tf.Dimension(None), tf.float32), ValueError, "shape"),
    ],
)
def test_a_mistake_is_told_its_fix(mistake, error, advice):
    with pytest.raises(error, match=advice):
        mistake()
