"""Convolutions of every kind, and morphology.

TensorFlow runs neither channels-first nor grouped ones on a CPU: see tests/nn/test_windows.py.
"""

from oracle import case, floats, freeform, ints

PADDINGS = ("SAME", "VALID")
SUMS = {"atol": 2e-4, "rtol": 1e-4}


def small(*shape, dtype="float32"):
    return floats(*shape, low=-1.0, high=1.0, dtype=dtype)


@case("conv2d", small(2, 5, 4, 2), small(3, 2, 2, 3), order=2, **SUMS)
def _(tf, x, w):
    return tf.nn.conv2d(x, w, [1, 1, 1, 1], "VALID"), tf.nn.conv2d(x, w, [1, 2, 3, 1], "SAME")


@case("conv2d/arguments", small(1, 5, 4, 1), small(2, 2, 1, 2), fed_as="batch", **SUMS)
def _(tf, x, w):
    return [
        tf.nn.conv2d(input=x, filters=w, strides=3, padding="VALID", name="named"),
        tf.nn.conv2d(x, filter=w, strides=[2, 1], padding="SAME", use_cudnn_on_gpu=False),
        tf.nn.conv2d(x, w, [2], [[0, 0], [1, 2], [3, 0], [0, 0]]),
        tf.nn.conv2d(x, w, padding=b"VALID"),
    ]


@case("conv2d/dilations", small(1, 6, 5, 2), small(2, 3, 2, 1), order=0, **SUMS)
def _(tf, x, w):
    return [tf.nn.conv2d(x, w, 1, padding, dilations=[1, 3, 2, 1]) for padding in PADDINGS]


def conv2d(strides=1, padding="SAME", **options):
    return lambda tf, x, w: tf.nn.conv2d(x, w, strides, padding, **options)


case("conv2d/double", conv2d(2), small(1, 3, 3, 2, dtype="f8"), small(2, 2, 2, 2, dtype="f8"))
case("conv2d/half", conv2d(), small(1, 2, 3, 1, dtype="f2"), small(2, 2, 1, 2, dtype="f2"))
case("conv2d/no_rank", conv2d(), small(1, 2, 2, 2), small(3, 3, 2, 1), fed_as="rank", **SUMS)
case("conv2d/empty_batch", conv2d(), small(0, 2, 2, 1), small(2, 2, 1, 2), fed_as="batch")
case(
    "conv2d/too_small",
    conv2d(1, "VALID"),
    small(1, 2, 2, 1),
    small(3, 3, 1, 1),
    raises="Negative dimension size",
)
case("conv2d/depth", conv2d(), small(1, 2, 2, 3), small(1, 1, 2, 1), raises="Depth of input")
case("conv2d/fed_depth", conv2d(), small(1, 2, 2, 3), small(1, 1, 2, 1), fed_as="dims", raises=True)
case("conv2d/rank", conv2d(), small(2, 2, 1), small(1, 1, 1, 1), raises="must be rank 4")
case("conv2d/padding", conv2d(1, "same"), small(1, 2, 2, 1), small(1, 1, 1, 1), raises="SAME")
case("conv2d/strides", conv2d([1, 1, 1]), small(1, 2, 2, 1), small(1, 1, 1, 1), raises="length")
case("conv2d/batch_stride", conv2d([2, 1, 1, 1]), small(2, 2, 2, 1), small(1, 1, 1, 1), raises=True)
case("conv2d/dtypes", conv2d(), small(1, 1, 1, 1, dtype="f8"), small(1, 1, 1, 1), raises=True)
case("conv2d/bytes", conv2d(), ints(1, 1, 1, 1, dtype="uint8"), small(1, 1, 1, 1), raises=True)


@case("conv1d", small(2, 6, 2), small(3, 2, 2), **SUMS)
def _(tf, x, w):
    return [
        tf.nn.conv1d(x, w, 2, "SAME"),
        tf.nn.conv1d(input=x, filters=w, stride=[1, 1, 1], padding="VALID", name="named"),
        tf.nn.conv1d(x, w, 3, "VALID", data_format="NHWC"),
        tf.nn.convolution(x, w, "SAME", dilation_rate=[2]),
        tf.nn.convolution(x, w, "VALID", strides=[2]),
    ]


@case("conv3d", small(1, 3, 4, 3, 2), small(2, 2, 1, 2, 2), order=2, **SUMS)
def _(tf, x, w):
    return tf.nn.conv3d(x, w, [1, 2, 1, 2, 1], "SAME"), tf.nn.convolution(x, w, "VALID")


@case("convolution", small(1, 6, 5, 1), small(2, 3, 1, 2), fed_as="batch", **SUMS)
def _(tf, x, w):
    w.set_shape([2, 3, 1, 2])
    return [
        tf.nn.convolution(x, w, "SAME", [2, 1]),
        tf.nn.convolution(x, w, "SAME", dilation_rate=[3, 2], name="dilated"),
        tf.nn.atrous_conv2d(x, w, 2, "VALID"),
        tf.nn.atrous_conv2d(x, w, 1, "VALID"),
    ]


@case("convolution/strided_and_dilated", small(1, 6, 1), small(2, 1, 1), raises=True)
def _(tf, x, w):
    return tf.nn.convolution(x, w, "SAME", [2], [2])


@case("with_space_to_batch", small(1, 5, 4, 1), small(2, 2, 1, 1), fed_as="dims", **SUMS)
def _(tf, x, w):
    def op(x, _, padding):
        return tf.nn.conv2d(x, w, 1, padding)

    return [tf.nn.with_space_to_batch(x, [2, 3], padding, op, [2, 2]) for padding in PADDINGS]


@case("depthwise", small(1, 4, 5, 2), small(2, 3, 2, 2), order=2, **SUMS)
def _(tf, x, w):
    return [
        tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        tf.nn.depthwise_conv2d_native(x, w, [1, 1, 1, 1], "VALID"),
    ]


@case("separable", small(1, 5, 4, 2), small(2, 2, 2, 1), small(1, 1, 2, 2), **SUMS)
def _(tf, x, each, mix):
    return [
        tf.nn.separable_conv2d(x, each, mix, [1, 2, 2, 1], "VALID"),
        tf.nn.separable_conv2d(x, each, mix, [1, 1, 1, 1], "SAME", rate=[2, 2]),
        tf.nn.depthwise_conv2d(x, each, [1, 1, 1, 1], "VALID", dilations=[2, 3]),
    ]


@case("transpose", small(2, 2, 3, 2), small(3, 2, 1, 2), fed_as="batch", order=2, **SUMS)
def _(tf, x, w):
    batch = tf.shape(x)[0]
    return [
        tf.nn.conv2d_transpose(x, w, [batch, 3, 6, 1], [1, 2, 2, 1]),
        tf.nn.conv2d_transpose(x, w, [2, 6, 4, 1], [2, 1], "VALID", name="named"),
    ]


@case("transpose/others", small(1, 3, 2), small(2, 1, 2), **SUMS)
def _(tf, x, w):
    image, plane = x[:, None], w[None]
    return [
        tf.nn.conv1d_transpose(x, w, [1, 6, 1], 2),
        tf.nn.conv_transpose(x, w, [1, 4, 1], 1, "VALID"),
        tf.nn.conv_transpose(image, plane, [1, 1, 3, 1], 1),
        tf.nn.conv3d_transpose(image[None], plane[None], [1, 2, 1, 5, 1], [1, 2, 1, 2, 1]),
        tf.nn.atrous_conv2d_transpose(image, plane, [1, 1, 5, 1], 2, "VALID"),
        tf.nn.atrous_conv2d_transpose(image, plane, [1, 1, 3, 1], 3, "SAME"),
        tf.nn.atrous_conv2d_transpose(image, plane, [1, 1, 3, 1], 1, "SAME"),
    ]


@case("transpose/wrong_shape", small(1, 2, 2, 1), small(2, 2, 1, 1), raises="out_backprop")
def _(tf, x, w):
    return tf.nn.conv2d_transpose(x, w, [1, 7, 7, 1], 2)


@case("backprops", small(1, 3, 3, 2), small(2, 2, 2, 1), small(1, 2, 2, 2), order=0, **SUMS)
def _(tf, x, w, grad):
    nn, ones, narrow = tf.nn, [1, 1, 1, 1], grad[..., :1]
    return [
        nn.conv2d_backprop_input([1, 3, 3, 2], w, narrow, ones, "VALID"),
        nn.conv2d_backprop_filter(x, [2, 2, 2, 1], narrow, ones, "VALID"),
        nn.depthwise_conv2d_backprop_input([1, 3, 3, 2], w, grad, ones, "VALID"),
        nn.depthwise_conv2d_backprop_filter(x, [2, 2, 2, 1], grad, ones, "VALID"),
        nn.conv3d_backprop_filter(x[None], [1, 2, 2, 2, 2], grad[None], [1] * 5, "VALID"),
    ]


@case("morphology", small(1, 4, 5, 2), small(2, 2, 2))
def _(tf, x, w):
    return [
        tf.nn.dilation2d(x, w, [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
        tf.nn.erosion2d(x, w, [1, 1, 2, 1], [1, 1, 1, 1], "VALID"),
    ]


@freeform("channels_first_shapes")
def _(tf):
    def zeros(*shape):
        return tf.placeholder(tf.float32, shape)

    x, w, ones = zeros(None, 2, 9, 8), zeros(3, 3, 2, 4), [1, 1, 1, 1]
    outputs = [
        tf.nn.conv2d(x, w, [1, 1, 2, 3], "VALID", data_format="NCHW"),
        tf.nn.conv2d(x, zeros(3, 3, 1, 4), 1, "SAME", data_format="NCHW"),
        tf.nn.conv1d(zeros(1, 2, 9), zeros(3, 2, 4), 2, "SAME", data_format="NCW"),
        tf.nn.convolution(x, w, "VALID", dilation_rate=[2, 2], data_format="NCHW"),
        tf.nn.depthwise_conv2d(x, w, ones, "SAME", [2, 2], data_format="NCHW"),
        tf.nn.conv2d_transpose(x, zeros(3, 3, 5, 2), [7, 5, 18, 16], 2, data_format="NCHW"),
    ]
    return [y.shape for y in outputs]
