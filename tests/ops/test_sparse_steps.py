"""Sparse ops in training steps, and what TensorFlow's recordings cannot show of them."""

import numpy as np
import pytest
from tracing import executors

from headrace import tf
from headrace.ops import sparse

INDICES = np.array([[0, 1], [1, 0], [1, 2], [2, 2]])


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")


def stages_of_training(loss, feeds):
    train = tf.train.AdagradOptimizer(0.1).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return executors(session, [train, loss], feeds)


def test_a_graph_convolution_is_one_program(compiled):
    adjacency, weights = tf.sparse_placeholder(tf.float32), tf.Variable(tf.ones([3, 2]))
    hidden = tf.nn.relu(tf.sparse_tensor_dense_matmul(adjacency, weights))
    loss = tf.reduce_sum(tf.sparse_tensor_dense_matmul(adjacency, hidden))
    assert stages_of_training(loss, {adjacency: (INDICES, np.ones(4), (3, 3))}) == ["xla"]


def test_sparse_lookups_need_no_host_op(compiled):
    ids, table = tf.sparse_placeholder(tf.int64, [None, None]), tf.Variable(tf.ones([9, 2]))
    plain = tf.nn.embedding_lookup_sparse(table, ids, None)
    loss = tf.reduce_sum(plain * tf.nn.safe_embedding_lookup_sparse(table, ids))
    # The first program counts the examples, on which the shapes in the second depend.
    assert stages_of_training(loss, {ids: (INDICES, [4, 4, 1, 8], (3, 3))}) == ["xla", "xla"]


def test_ctc_leaves_the_network_compiled_whatever_the_count_of_labels(compiled):
    labels, logits = tf.sparse_placeholder(tf.int32), tf.Variable(tf.zeros([5, 3, 4]))
    loss = tf.reduce_sum(tf.nn.ctc_loss(labels, tf.tanh(logits), [5, 5, 5]))
    feeds = {labels: (INDICES, [0, 1, 2, 1], (3, 3))}
    assert stages_of_training(loss, feeds) == ["xla", "host", "xla"]


def test_ctc_of_dense_labels_is_one_program(compiled):
    labels, logits = tf.placeholder(tf.int32, [None, None]), tf.Variable(tf.zeros([5, 2, 4]))
    loss = tf.reduce_sum(tf.nn.ctc_loss_v2(labels, logits, [2, 1], [5, 4]))
    assert stages_of_training(loss, {labels: [[1, 2], [3, 0]]}) == ["xla"]


def test_an_example_without_labels_costs_its_blanks(executor):
    labels = tf.SparseTensor([[0, 0]], [0], [2, 1])
    loss = tf.nn.ctc_loss(labels, tf.zeros([3, 2, 4]), [3, 3])
    assert tf.Session().run(loss)[1] == pytest.approx(3 * np.log(4))


def test_concat_passes_gradients_to_the_right_entries(executor):
    left, right = tf.constant([1.0, 2, 3, 4]), tf.constant([5.0, 6, 7, 8])
    joined = tf.sparse_concat(1, [tf.SparseTensor(INDICES, x, [3, 3]) for x in (left, right)])
    gradients = tf.gradients(tf.square(joined.values), [left, right])
    values = tf.Session().run([tf.convert_to_tensor(gradient) for gradient in gradients])
    np.testing.assert_array_equal(values, [[2, 4, 6, 8], [10, 12, 14, 16]])


def test_the_adjoint_of_a_complex_matrix_is_conjugated(executor):
    matrix = tf.SparseTensor([[0, 1]], np.complex64([1 + 2j]), [1, 2])
    product = tf.sparse.matmul(matrix, np.complex64([[1j]]), adjoint_a=True)
    np.testing.assert_array_equal(tf.Session().run(product), [[0], [2 + 1j]])


def test_sparse_tensors_batch_as_variants(executor):
    rows = tf.SparseTensor(INDICES, [1, 2, 3, 4], [3, 3])
    packed = tf.serialize_many_sparse(rows, out_type=tf.variant)
    unpacked = tf.sparse.to_dense(sparse.deserialize_sparse(packed, tf.int32))
    np.testing.assert_array_equal(tf.Session().run(unpacked), [[0, 1, 0], [2, 0, 3], [0, 0, 4]])
