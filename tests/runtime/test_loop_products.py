"""The gradient of a large matrix that a loop multiplies by is one product, after the loop."""

import numpy as np
import pytest

from headrace import tf

WIDTH, MOST = 64, 5


def step(state, matrix, other):
    same = tf.identity(other)  # is saved by the loop, but does not change
    return tf.tanh(tf.matmul(state, matrix) + tf.matmul(same, matrix, transpose_b=True))


@pytest.mark.parametrize("is_imported", [False, True])
def test_it_equals_that_of_the_unrolled_passes(monkeypatch, executor, is_imported):
    rng = np.random.default_rng(0)
    matrix = tf.Variable(rng.normal(size=(WIDTH, WIDTH)) / 8, name="matrix")
    start, other = (tf.constant(rng.normal(size=(2, WIDTH))) for _ in range(2))
    count = tf.placeholder(tf.int32, [], name="count")
    _, last = tf.while_loop(
        lambda i, state: i < count,
        lambda i, state: (i + 1, step(state, matrix, other)),
        [0, start],
        maximum_iterations=MOST,
    )
    ((gradient, _),) = tf.train.GradientDescentOptimizer(1).compute_gradients(tf.reduce_sum(last))
    graph = gradient.graph
    assert sum(op.type == "HistoryConcat" for op in graph.get_operations()) == 4
    states = [start]
    for _ in range(MOST):
        states.append(step(states[-1], matrix, other))
    unrolled = [tf.zeros_like(matrix), *(tf.gradients(state, matrix)[0] for state in states[1:])]
    if is_imported:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(gradient.graph.as_graph_def(), name="")
    session = tf.Session(graph=graph)
    session.run("matrix/Assign")
    with monkeypatch.context() as patch:
        patch.setenv("HEADRACE_EXECUTOR", "numpy")
        plain = tf.Session()
    plain.run(matrix.initializer)
    for passes in [0, 3, MOST]:
        found = session.run(gradient.name, {"count:0": passes})
        np.testing.assert_allclose(found, plain.run(unrolled[passes]), atol=1e-12)
