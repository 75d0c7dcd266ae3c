"""Convolutions from well-known networks, none of them in a workload: `bench/ops.py grid`.

Each is timed forward and for each gradient. Its arrays are variables.
"""

import numpy as np

from workloads import tf

# Batch, the input's sizes, the filter's, channels in and out, and then other settings.
SHAPES = {
    "lenet_2": (128, (14, 14), (5, 5), 6, 16, {"padding": "VALID"}),
    "alexnet_1": (8, (227, 227), (11, 11), 3, 96, {"stride": 4, "padding": "VALID"}),
    "alexnet_2": (8, (27, 27), (5, 5), 96, 256, {}),
    "alexnet_4": (8, (13, 13), (3, 3), 384, 384, {}),
    "vgg_1_1": (2, (224, 224), (3, 3), 3, 64, {}),
    "vgg_1_2": (1, (224, 224), (3, 3), 64, 64, {}),
    "vgg_3_2": (2, (56, 56), (3, 3), 256, 256, {}),
    "vgg_5_1_one": (1, (14, 14), (3, 3), 512, 512, {}),
    "vgg_cifar_5": (64, (2, 2), (3, 3), 512, 512, {}),
    "resnet_stem": (4, (224, 224), (7, 7), 3, 64, {"stride": 2}),
    "resnet_2_reduce": (8, (56, 56), (1, 1), 256, 64, {}),
    "resnet_2_expand_one": (1, (56, 56), (1, 1), 64, 256, {}),
    "resnet_3_down": (8, (56, 56), (3, 3), 128, 128, {"stride": 2}),
    "resnet_4_shortcut": (8, (28, 28), (1, 1), 512, 1024, {"stride": 2}),
    "resnet_5": (16, (7, 7), (3, 3), 512, 512, {}),
    "resnet_5_one": (1, (7, 7), (3, 3), 512, 512, {}),
    "resnet_5_reduce_one": (1, (7, 7), (1, 1), 2048, 512, {}),
    "inception_1x7": (8, (17, 17), (1, 7), 160, 160, {}),
    "inception_7x1": (8, (17, 17), (7, 1), 160, 192, {}),
    "inception_5x5": (8, (35, 35), (5, 5), 48, 64, {}),
    "densenet_cifar": (32, (32, 32), (3, 3), 84, 12, {}),
    "odd_channels": (16, (29, 31), (3, 3), 33, 47, {}),
    "mobilenet_v2_expand": (8, (56, 56), (1, 1), 24, 144, {}),
    "mobilenet_v2_project": (8, (56, 56), (1, 1), 144, 24, {}),
    "mobilenet_v2_depthwise": (8, (56, 56), (3, 3), 144, 1, {"depthwise": True}),
    "mobilenet_v2_down_one": (1, (112, 112), (3, 3), 96, 1, {"depthwise": True, "stride": 2}),
    "efficientnet_depthwise": (8, (14, 14), (5, 5), 672, 1, {"depthwise": True}),
    "depth_multiplier": (16, (32, 32), (3, 3), 16, 4, {"depthwise": True}),
    "ssim_window": (4, (128, 128), (11, 11), 3, 1, {"depthwise": True, "padding": "VALID"}),
    "resnext_groups": (8, (28, 28), (3, 3), 256, 256, {"groups": 32}),
    "deeplab_rate_2": (2, (33, 33), (3, 3), 256, 256, {"dilation": 2}),
    "deeplab_rate_12": (2, (33, 33), (3, 3), 512, 256, {"dilation": 12}),
    "pix2pix_down": (1, (64, 64), (4, 4), 128, 256, {"stride": 2}),
    "pix2pix_middle": (1, (4, 4), (4, 4), 512, 512, {"stride": 2}),
    "pix2pix_last": (1, (256, 256), (4, 4), 3, 128, {"stride": 2}),
    "unet_up": (2, (64, 64), (2, 2), 128, 256, {"stride": 2}),
    "srcnn_last": (16, (33, 33), (5, 5), 32, 1, {}),
    "style_last": (1, (256, 256), (9, 9), 32, 3, {}),
    "yolo_head_one": (1, (26, 26), (1, 1), 512, 255, {}),
    "alphago_tower": (16, (19, 19), (3, 3), 192, 192, {}),
    "char_cnn": (16, (1, 1014), (1, 7), 70, 256, {"padding": "VALID"}),
    "tcn_rate_8": (16, (1, 512), (1, 3), 128, 128, {"dilation": 8}),
    "deepspeech_1": (4, (161, 200), (41, 11), 1, 32, {"stride": 2}),
    "c3d_1": (1, (16, 56, 56), (3, 3, 3), 3, 64, {}),
    "c3d_3": (1, (8, 28, 28), (3, 3, 3), 128, 128, {}),
    "vnet_down": (1, (32, 32, 32), (2, 2, 2), 32, 64, {"stride": 2}),
    "voxnet_1": (16, (32, 32, 32), (5, 5, 5), 1, 32, {"stride": 2, "padding": "VALID"}),
    "channels_first": (8, (28, 28), (3, 3), 128, 128, {"first": True}),
}


def convolved(x, w, stride=1, dilation=1, padding="SAME", depthwise=False, first=False, groups=1):
    rank = len(x.shape) - 2
    if depthwise:
        return tf.nn.depthwise_conv2d(x, w, [1, stride, stride, 1], padding)
    if groups > 1:
        return tf.nn.conv2d(x, w, [1] * 4, padding)
    rates = [dilation if size > 1 else 1 for size in w.shape.as_list()[:-2]]
    layout = "NCHW" if first else None
    return tf.nn.convolution(x, w, padding, [stride] * rank, rates, data_format=layout)


def build(name):
    """Gives each direction's result, and the multiplications in one if it is done directly."""
    batch, sizes, taps, channels, made, settings = SHAPES[name]
    rng = np.random.RandomState(1)

    def variable(*shape):
        return tf.Variable(rng.standard_normal(shape).astype("f"))

    x = (
        variable(batch, channels, *sizes)
        if "first" in settings
        else variable(batch, *sizes, channels)
    )
    depth = channels // settings.get("groups", 1)
    w = variable(*taps, depth, made)
    y = convolved(x, w, **settings)
    to_input, to_filter = tf.gradients(y, [x, w], variable(*y.shape.as_list()))
    each = int(np.prod(taps)) * (1 if "depthwise" in settings else depth)
    return {"forward": y, "input": to_input, "filter": to_filter}, y.shape.num_elements() * each
