"""Each call of 0.x gives what its equivalent in 1.15 gives, which the oracle's cases check."""

import numpy as np
import pytest

from headrace import tf
from headrace.lib.contrib.datasets import mnist_model
from headrace.lib.early.shape_functions import set_shapes_for_outputs

X = np.float32([[2, 1, 0, 3], [1, 4, 2, 2]])
Y = np.float32([[0, 1, 0, 0], [0, 0, 0, 1]])
IDS = np.int64([[1], [3]])
SQUARES = np.float32([[[4, 1], [1, 3]], [[2, 0], [0, 5]]])
IMAGE = SQUARES[..., None]
NN = tf.nn


def sparse():
    return tf.SparseTensor([[0, 0], [1, 0]], [1, 0], shape=[2, 2])


def sampled(loss, *arguments, **keywords):
    fixed = ([0, 2], np.ones((2, 1), "f"), np.ones(2, "f"))
    return loss(np.eye(4, dtype="f"), X[0], *arguments, **keywords, sampled_values=fixed)


def parse(**keywords):
    feature = {"a": tf.train.Feature(int64_list=tf.train.Int64List(value=[5]))}
    example = tf.train.Example(features=tf.train.Features(feature=feature))
    parsed = tf.parse_single_example(example.SerializeToString(), **keywords)
    return [parsed[key] for key in sorted(parsed)]


def by_keyword(loss, labels):
    return loss(labels=labels, logits=X)


CALLS = {
    "pack": lambda: (tf.pack(tf.unpack(X, axis=1)), X.T),
    "arithmetic": lambda: ([tf.mul(X, Y), tf.sub(X, Y), tf.neg(X)], [X * Y, X - Y, -X]),
    "inv": lambda: ([tf.inv(np.float64(4)), tf.complex_abs(3 + 4j)], [0.25, 5]),
    "select": lambda: (tf.select(Y > 0, t=X, e=Y), X * Y),
    "listdiff": lambda: (tf.listdiff([1, 2, 3], [2])[0], [1, 3]),
    "concat": lambda: ([tf.concat(1, [X, Y]), tf.concat_v2([X, Y], 1)], [np.hstack([X, Y])] * 2),
    "concat keywords": lambda: (tf.concat(concat_dim=0, values=[X, Y]), np.vstack([X, Y])),
    "concat half": lambda: (tf.concat(tf.constant(0), values=[[1], [2]]), [1, 2]),
    "concat of one number": lambda: (tf.concat(5, 0), 5),
    "split": lambda: (tf.split(1, 2, X), np.split(X, 2, 1)),
    "split keywords": lambda: (tf.split(split_dim=1, num_split=2, value=X), np.split(X, 2, 1)),
    "split_v": lambda: (tf.split_v(X, [1, 3], 1)[1], X[:, 1:]),
    "sparse_split": lambda: (tf.sparse_split(0, 2, sparse())[1].values, [0]),
    "SparseTensorValue": lambda: (tf.SparseTensorValue([], [], shape=[2]).dense_shape, [2]),
    "reverse": lambda: (tf.reverse(X, [False, True]), X[:, ::-1]),
    "reverse fed": lambda: (
        tf.reverse(X, dims=tf.placeholder_with_default([True, False], [2])),
        X[::-1],
    ),
    "reverse axes": lambda: (tf.reverse(X, [0, 1]), X[::-1, ::-1]),
    "batch_matmul": lambda: (tf.batch_matmul(X[None], Y[None], adj_y=True), (X @ Y.T)[None]),
    "batch_svd": lambda: (tf.batch_svd(SQUARES, False), np.linalg.svd(SQUARES)[1]),
    "batch_cholesky": lambda: (tf.batch_cholesky(SQUARES), np.linalg.cholesky(SQUARES)),
    "batch_fft": lambda: (tf.batch_fft(X.astype("F")), np.fft.fft(X)),
    "initializers": lambda: (
        [tf.zeros_initializer([1]), tf.ones_initializer(shape=[1])],
        [[0], [1]],
    ),
    "TensorArray": lambda: (tf.TensorArray(tf.float32, 2).unpack(X).pack(), X),
    "softmax loss": lambda: (
        NN.softmax_cross_entropy_with_logits(X, Y),
        by_keyword(NN.softmax_cross_entropy_with_logits, Y),
    ),
    "sparse loss": lambda: (
        NN.sparse_softmax_cross_entropy_with_logits(X, [1, 3], name="loss"),
        by_keyword(NN.sparse_softmax_cross_entropy_with_logits, [1, 3]),
    ),
    "sigmoid loss": lambda: (
        NN.sigmoid_cross_entropy_with_logits(X, targets=Y),
        np.logaddexp(0, X) - X * Y,
    ),
    "nce": lambda: (sampled(NN.nce_loss, X, IDS, 2, 4), sampled(NN.nce_loss, IDS, X, 2, 4)),
    "sampled softmax": lambda: (
        sampled(NN.sampled_softmax_loss, X, labels=IDS, num_sampled=2, num_classes=4),
        sampled(NN.sampled_softmax_loss, IDS, X, 2, 4),
    ),
    "ctc": lambda: (NN.ctc_loss(X[None], sparse(), [1, 1]), NN.ctc_loss(sparse(), X[None], [1, 1])),
    "deconv2d": lambda: (NN.deconv2d(IMAGE, [[[[2.0]]]], IMAGE.shape, [1] * 4), 2 * IMAGE),
    "resize": lambda: (tf.image.resize_images(IMAGE, 3, 4, 1), tf.image.resize(IMAGE, [3, 4], 1)),
    "parse": lambda: (
        parse(dense_keys=["a", "b"], dense_types=[tf.int64] * 2, dense_defaults={"b": 7}),
        [5, 7],
    ),
    "seq2seq loss": lambda: (
        NN.seq2seq.sequence_loss_by_example([X[0]], [Y[0]], [1.0], False, lambda a, b: a - b),
        X[0] - Y[0],
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_it_gives_the_same(name):
    old, expected = tf.Session().run([tf.convert_to_tensor(side) for side in CALLS[name]()])
    assert old.shape == expected.shape
    np.testing.assert_allclose(old, expected, rtol=1e-5)


def test_an_argument_given_under_both_names_is_refused():
    with pytest.raises(TypeError, match="multiple values for argument 'axis'"):
        tf.concat([X, Y], axis=0, concat_dim=1)


def test_the_tutorials_model_trains_and_writes_its_summaries(tmp_path):
    images, labels = np.eye(4, mnist_model.IMAGE_PIXELS, dtype="f") * 9, [0, 1, 2, 3]
    tf.set_random_seed(0)
    logits = mnist_model.inference(images, 16, 16)
    step = mnist_model.training(mnist_model.loss(logits, labels), 0.3)
    tf.summary.image("digits", images.reshape(4, 28, 28, 1), max_images=1)
    with tf.Session() as session:
        session.run(tf.initialize_all_variables())
        for _ in range(30):
            step.run()
        assert mnist_model.evaluation(logits, labels).eval() == 4
        with tf.train.SummaryWriter(tmp_path, graph_def=session.graph_def) as writer:
            writer.add_summary(tf.merge_all_summaries().eval())
    *_, event = tf.train.summary_iterator(str(next(tmp_path.iterdir())))
    assert [value.tag for value in event.summary.value] == ["loss", "digits/image"]


def test_shapes_are_inferred_again_on_request():
    x = tf.placeholder(tf.float32)
    doubled = tf.concat([x, x], 0)
    x.set_shape([2, 3])
    set_shapes_for_outputs(doubled.op)
    assert doubled.shape.as_list() == [4, 3]


def test_a_name_given_in_the_place_of_trainable_is_still_exported():
    tf.Variable(1.0, "weights")
    assert "trainable_variables" in tf.train.export_meta_graph().collection_def
