"""Gradients that TensorFlow 1.15.5 gets wrong or cannot build, against finite differences."""

import numpy as np
import pytest

from headrace import tf

IDS = np.array([[2, 0], [2, 2]], np.int32)
POINT, DIRECTION = np.random.RandomState(0).randn(2, 2, 3, 3)
AT_ZERO = POINT * [[0, 1, 0], [1, 0, 1], [0, 0, 1]]


def without_rank(value):
    return tf.placeholder_with_default(value, None)


def halves(x):
    return tf.TensorArray(x.dtype, 2).split(x, [1, 1])


def cross_entropy(x):
    return tf.nn.softmax_cross_entropy_with_logits_v2(labels=tf.nn.softmax(x), logits=x)


FUNCTIONS = {
    "batched_gather": lambda x: tf.gather(x, IDS, axis=2, batch_dims=1),
    "gather_nd_of_one_place": lambda x: tf.gather_nd(x, [1, 0]),
    "batched_gather_nd": lambda x: tf.gather_nd(x, without_rank(IDS[..., None]), batch_dims=1),
    "segments_without_rank": lambda x: tf.unsorted_segment_max(x, without_rank([1, 1]), 2)[1],
    "gradient_of_determinant": lambda x: tf.gradients(tf.linalg.det(x), x)[0],
    "cumprod_with_zeros": lambda x: tf.cumprod(x - AT_ZERO, 2),
    "exclusive_cumprod_with_zeros": lambda x: tf.cumprod(x - AT_ZERO, 1, True, True),
    "gradient_of_product_with_zeros": lambda x: tf.gradients(tf.reduce_prod(x - AT_ZERO, 2), x)[0],
    "gradient_of_product_on_any_axis": lambda x: tf.gradients(
        tf.reduce_prod(x - AT_ZERO, without_rank([2])), x
    )[0],
    "gradient_of_split": lambda x: tf.gradients(tf.sin(halves(x).read(1)), x)[0],
    "gradient_of_cross_entropy": lambda x: tf.gradients(cross_entropy(x) ** 2, x)[0],
    "adjoint_inverse": lambda x: tf.linalg.inv(x, adjoint=True),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradient(name, executor):
    point, direction = POINT, DIRECTION
    x = tf.placeholder(tf.float64, point.shape)
    loss = tf.reduce_sum(tf.sin(FUNCTIONS[name](x)))
    gradient = tf.convert_to_tensor(tf.gradients(loss, x)[0])
    with tf.Session() as session:
        above, below = (session.run(loss, {x: point + h * direction}) for h in (1e-6, -1e-6))
        slope = np.sum(session.run(gradient, {x: point}) * direction)
    assert slope == pytest.approx((above - below) / 2e-6, rel=1e-5)


@pytest.mark.parametrize(("there", "back"), [([2, 4, 4], [3, 2, 7]), ([3, 3, 7], [2, 3, 4])])
def test_gradient_of_real_transforms_that_cut_and_pad(there, back, executor):
    point = np.random.RandomState(0).randn(2, 3, 5).astype(np.float32)
    x = tf.placeholder(tf.float32, point.shape)
    y = tf.signal.irfft3d(tf.signal.rfft3d(x, there) * (1 + 2j), back)
    # For a linear f, the gradient of |f(x)|^2 / 2, taken along x, is |f(x)|^2.
    along = tf.reduce_sum(tf.gradients(y, x, y)[0] * x)
    with tf.Session() as session:
        slope, values = session.run([along, y], {x: point})
    assert slope == pytest.approx(np.sum(values**2), rel=1e-4)
