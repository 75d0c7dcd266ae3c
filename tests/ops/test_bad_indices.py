"""An index out of range fails the run, where XLA would clamp it, and nothing is written."""

import numpy as np
import pytest

from headrace import tf

TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)
ROWS = TABLE[:2]

#: Each is given the table as a variable, and two indices of which the second is bad.
USES = {
    "gather": lambda w, i: tf.gather(w, i),
    "gather_of_constant": lambda w, i: tf.gather(TABLE, i),
    "gather_along_columns": lambda w, i: tf.gather(TABLE.T, i, axis=1),
    "batched_gather": lambda w, i: tf.batch_gather(TABLE.T, i[:, None]),
    "gather_nd": lambda w, i: tf.gather_nd(w, i[:, None]),
    "index": lambda w, i: w[i[1]],
    "slice": lambda w, i: tf.slice(w, [i[1], 0], [1, -1]),
    "scatter_nd": lambda w, i: tf.scatter_nd(i[:, None], ROWS, [3, 2]),
    "tensor_scatter": lambda w, i: tf.tensor_scatter_add(w, i[:, None], ROWS),
    "scatter_update": lambda w, i: tf.scatter_update(w, i, -ROWS),
    "scatter_nd_add": lambda w, i: tf.scatter_nd_add(w, i[:, None], ROWS),
    "assign_to_slice": lambda w, i: w[i[1]].assign([9.0, 9.0]),
    "unravel_index": lambda w, i: tf.unravel_index(i, [3]),
    "reverse_sequence": lambda w, i: tf.reverse_sequence(ROWS, i, 1),
    "descent": lambda w, i: tf.train.AdagradOptimizer(1.0).minimize(tf.gather(w, i)),
    "sampled_softmax": lambda w, i: tf.nn.sampled_softmax_loss(w, w[:, 0], i[:, None], ROWS, 1, 3),
}


@pytest.mark.parametrize("name", USES)
def test_an_index_out_of_range_is_an_error(name, executor):
    table, indices = tf.Variable(TABLE), tf.placeholder(tf.int32, [2])
    result = USES[name](table, indices)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for bad in (3, -4):
            with pytest.raises(tf.errors.InvalidArgumentError):
                session.run(result, {indices: [1, bad]})
        np.testing.assert_array_equal(session.run(table), TABLE)
        session.run(result, {indices: [1, 2]})


def test_an_index_that_selects_nothing_is_not_checked(executor):
    table = tf.placeholder(tf.float32, [None, None])
    rows = tf.gather(table, [0, 5], axis=1)
    results = tf.Session().run([rows, tf.gradients(rows, table)[0]], {table: np.zeros((0, 0))})
    assert [result.shape for result in results] == [(0, 2), (0, 0)]


def test_an_index_of_empty_rows_is_checked(executor):
    table = tf.placeholder(tf.float32, [2, None])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"7 is not in \[0, 2\)"):
        tf.Session().run(tf.gather(table, [0, 7]), {table: np.zeros((2, 0))})
