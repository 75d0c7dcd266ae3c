"""TensorFlow runs channels first only on a GPU, so it is compared with our own channels last."""

import numpy as np
import pytest

from headrace import tf

nn = tf.nn
RNG = np.random.RandomState(0)
LINE, PLANE, VOLUME = (RNG.randn(*[2] * rank, 3, 3).astype(np.float32) for rank in (1, 2, 3))
VECTOR = np.float32([0.5, -1, 2])


def ordered(sizes, data_format):
    return [sizes[0], sizes[-1], *sizes[1:-1]] if data_format.startswith("NC") else sizes


def style(data_format):
    return "channels_first" if data_format.startswith("NC") else "channels_last"


FUNCTIONS = {
    "conv1d": (1, lambda x, f: nn.conv1d(x, LINE, 2, "SAME", data_format=f)),
    "conv2d": (2, lambda x, f: nn.conv2d(x, PLANE, [2, 1], "SAME", data_format=f)),
    "conv3d": (3, lambda x, f: nn.convolution(x, VOLUME, "VALID", [1, 2, 1], data_format=f)),
    "dilated": (2, lambda x, f: nn.convolution(x, PLANE, "SAME", None, [2, 1], data_format=f)),
    "separable": (
        2,
        lambda x, f: nn.separable_conv2d(
            x, PLANE[..., :1], PLANE[:1, :1], [1] * 4, "SAME", [2, 2], data_format=f
        ),
    ),
    "transpose": (
        2,
        lambda x, f: nn.conv2d_transpose(x, PLANE, ordered([2, 8, 10, 3], f), 2, data_format=f),
    ),
    "max_pool": (2, lambda x, f: nn.max_pool(x, [3, 2], 2, "SAME", f)),
    "avg_pool1d": (1, lambda x, f: nn.avg_pool1d(x, 3, 2, "SAME", f)),
    "avg_pool3d": (3, lambda x, f: nn.avg_pool3d(x, 2, [1, 2, 1], "VALID", f)),
    "batch_norm": (2, lambda x, f: nn.fused_batch_norm(x, VECTOR, VECTOR, data_format=f)[0]),
    "conv_layer": (
        1,
        lambda x, f: tf.layers.conv1d(
            x, 3, 2, 1, "causal", style(f), 2, None, True, tf.constant_initializer(LINE),
            tf.constant_initializer(VECTOR),
        ),
    ),
    "pool_layer": (3, lambda x, f: tf.layers.max_pooling3d(x, 2, 2, "same", style(f))),
}  # fmt: skip


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_agree(name, executor):
    rank, function = FUNCTIONS[name]
    space = "DHW"[-rank:]
    data = np.random.RandomState(1).randn(2, *[4, 5, 3][:rank], 3).astype(np.float32)
    x = tf.placeholder(tf.float32, [None, *data.shape[1:]])
    last = function(x, f"N{space}C")
    first = function(tf.transpose(x, [0, rank + 1, *range(1, rank + 1)]), f"NC{space}")
    first = tf.transpose(first, [0, *range(2, rank + 2), 1])
    assert first.shape.as_list() == last.shape.as_list()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        both = session.run([[y, *tf.gradients(tf.sin(y), x)] for y in (first, last)], {x: data})
    for one, other in zip(*both, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)
