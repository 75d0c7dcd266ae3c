"""`tf.layers`, and contrib's initializers, regularizers and dense layer."""

import numpy as np
from oracle import case, floats, freeform

SUMS = {"atol": 1e-4, "rtol": 1e-4}


def seeded(tf):
    """A scope whose variables start at the same values everywhere."""

    def initializer(shape, dtype, partition_info=None):
        size = int(np.prod(shape))
        return tf.constant(np.sin(np.arange(size) + size).reshape(shape), dtype)

    return tf.variable_scope(
        tf.get_variable_scope(), initializer=initializer, auxiliary_name_scope=False
    )


def names(items):
    return [item.name for item in items]


def collections(tf, *keys):
    keys = keys or ("variables", "trainable_variables", "update_ops", "regularization_losses")
    return {key: names(tf.get_collection(key)) for key in keys}


@case("dense", floats(2, 3), floats(2, 2, 3), fed_as="batch", **SUMS)
def _(tf, x, steps):
    with seeded(tf):
        return [
            tf.layers.dense(x, 2),
            tf.layers.dense(x, 1, tf.nn.relu, False),
            tf.layers.dense(steps, 2, "tanh", name="shared"),
            tf.layers.dense(x, 2, name="shared", reuse=True),
            tf.layers.dense(x, 2, reuse=True),
            tf.layers.flatten(steps),
            tf.layers.flatten(steps, data_format="channels_first"),
            collections(tf),
        ]


@case("conv", floats(1, 5, 4, 2), fed_as="batch", **SUMS)
def _(tf, x):
    with seeded(tf):
        return [
            tf.layers.conv2d(x, 2, 3, activation=tf.nn.relu),
            tf.layers.conv2d(x, 1, (2, 1), 2, "SAME", use_bias=False, name="named"),
            tf.layers.conv2d(x, 1, 2, dilation_rate=2, use_bias=False),
            tf.layers.conv1d(x[:, 0], 2, 2, 2, "same"),
            tf.layers.conv1d(x[:, 0], 1, 2, padding="causal", dilation_rate=2),
            tf.layers.conv3d(x[:, None], 1, (1, 2, 2), 2),
            collections(tf),
        ]


@case("conv/others", floats(1, 2, 3, 2), fed_as="batch", **SUMS)
def _(tf, x):
    with seeded(tf):
        return [
            tf.layers.conv2d_transpose(x, 1, 3, 2),
            tf.layers.conv2d_transpose(x, 1, 1, (2, 1), "same", use_bias=False),
            tf.layers.conv3d_transpose(x[:, None], 1, 2, (1, 1, 3)),
            tf.layers.separable_conv2d(x, 2, 2, depth_multiplier=2, padding="same"),
            tf.layers.separable_conv1d(x[:, 0], 2, 2, dilation_rate=2),
            collections(tf),
        ]


@case("pooling", floats(1, 3, 4, 2))
def _(tf, x):
    inputs = {"1d": x[:, 0], "2d": x, "3d": x[:, None]}
    return [
        getattr(tf.layers, kind + rank)(inputs[rank], 2, 2, "same")
        for kind in ("max_pooling", "average_pooling")
        for rank in sorted(inputs)
    ]


@case("dropout", floats(3, 4), True, False)
def _(tf, x, yes, no):
    tf.set_random_seed(1)
    dropout = tf.layers.dropout
    return [
        dropout(x),
        dropout(x, 0.3, seed=2, training=True),
        dropout(x, 0.5, [None, 1], 3, yes),
        dropout(x, seed=4, training=no, name="named"),
    ]


def normalized(**options):
    """Two updates and then the output in both modes, with the mode given by tensors."""

    def function(tf, x, yes, no):
        layer = tf.layers.BatchNormalization(**{"momentum": 0.6, **options})
        outputs = layer(x, training=yes), layer(x * 2, training=no), layer(x)
        variables = {variable.name: variable for variable in layer.variables}
        updates = tf.get_collection("update_ops")
        return (
            tf.group(updates[:2]),
            outputs,
            variables,
            len(updates),
            collections(tf, "trainable_variables"),
        )

    return function


for name, shape, options in [
    ("fused", (2, 2, 1, 2), {}),
    ("plain", (4, 2), {"scale": False, "epsilon": 0.1}),
    ("axes", (3, 2, 2), {"axis": [1, 2], "center": False}),
    ("middle_axis", (2, 2, 3), {"axis": 1}),
    ("virtual", (4, 2), {"virtual_batch_size": 2}),
]:
    inputs = floats(*shape), True, False
    case("batch_norm/" + name, normalized(**options), *inputs, runs=2, order=1, **SUMS)


@case("batch_norm/renorm", floats(4, 2), runs=3, **SUMS)
def _(tf, x):
    clipping = {"rmax": 1.1, "rmin": 0.5, "dmax": 0.2}
    layer = tf.layers.BatchNormalization(
        momentum=0.6, renorm=True, renorm_clipping=clipping, renorm_momentum=0.7
    )
    layer(x, training=True)
    return tf.group(layer.updates), {variable.name: variable for variable in layer.variables}


@case("batch_norm/function", floats(2, 2, 1, 2), **SUMS)
def _(tf, x):
    norm = tf.layers.batch_normalization

    def adjustment(shape):
        return tf.fill(shape[-1:], 2.0), tf.ones(shape[-1:])

    return [
        norm(x, training=True),
        norm(x, training=True, fused=False, name="unfused"),
        norm(x, training=True, trainable=False),
        norm(x, training=True, adjustment=adjustment),
        norm(x, training=True, renorm=True),
        norm(tf.cast(x, tf.float64), training=True, fused=False),
        norm(x, name="unfused", reuse=True),
        collections(tf),
    ]


@case("regularized", floats(2, 3), **SUMS)
def _(tf, x):
    l2 = tf.contrib.layers.l2_regularizer(0.5)
    with seeded(tf):
        for reuse in (False, True):
            tf.layers.dense(
                x, 2, kernel_regularizer=l2, activity_regularizer=l2, name="a", reuse=reuse
            )
        with tf.variable_scope("outer", regularizer=l2):
            tf.layers.dense(x, 1, use_bias=False)
    return tf.get_collection("regularization_losses")


@freeform("scopes")
def _(tf):
    x, found = tf.zeros([1, 2]), []
    with tf.variable_scope("outer"):
        layers = [tf.layers.Dense(2), tf.layers.Dense(2), tf.layers.Dense(2, name="named")]
        found += [layers[1](x), tf.layers.dense(x, 2)]
    with tf.name_scope("ops"), tf.variable_scope("other"):
        found += [layer(x) for layer in layers] + [layers[0](x)]
    with tf.variable_scope("outer", reuse=True):
        found.append(tf.layers.dense(x, 2))
    for _ in range(2):
        with tf.variable_scope("auto", reuse=tf.AUTO_REUSE):
            found += [tf.layers.dense(x, 2), tf.layers.dense(x, 2, name="b"), tf.layers.Dense(1)(x)]
    found += [tf.layers.Dense(2, name="twice")(x) for _ in range(2)]
    found.append(tf.layers.Dense(2).apply(x, scope="given"))
    return names(found), names(layers), [layer.scope_name for layer in layers], collections(tf)


@freeform("subclass")
def _(tf):
    class MyLSTMBlock(tf.layers.Layer):
        def build(self, shape):
            self.inner = tf.layers.Dense(2, kernel_regularizer=tf.reduce_sum)
            self.gain = self.add_variable("gain", shape[-1:], regularizer=tf.reduce_max)
            self.count = self.add_weight("count", [], tf.int32, trainable=False)

        def call(self, inputs, shift=0.0):
            self.add_update(tf.assign_add(self.count, 1), inputs)
            return self.inner(inputs * self.gain + shift)

    layer, x = MyLSTMBlock(), tf.placeholder(tf.float64, [None, 3])
    outputs = [layer(x), layer.apply(x + 1, shift=1.0)]
    held = ["variables", "trainable_weights", "non_trainable_variables", "losses", "updates"]
    return [
        names(outputs),
        {key: names(getattr(layer, key)) for key in held},
        [layer.name, layer.dtype, layer.built, layer.count_params(), layer.dynamic],
        [names(layer.get_losses_for(None)), names(layer.submodules)],
        collections(tf),
    ]


@freeform("variables")
def _(tf):
    x = tf.zeros([2, 1, 1, 4], tf.float16)
    with tf.variable_scope("cut", partitioner=tf.fixed_size_partitioner(2)):
        tf.layers.dense(x, 2, kernel_constraint=tf.abs)
    with tf.variable_scope("resource", use_resource=True):
        tf.layers.conv2d(x, 1, 1, trainable=False)
    tf.layers.batch_normalization(x, training=True)
    with tf.layers.experimental.keras_style_scope():
        for _ in range(2):
            tf.layers.Dense(1)(x)
    return [
        (v.name, v.shape, v.dtype, v.trainable, bool(v.constraint)) for v in tf.global_variables()
    ]


@freeform("output_shapes")
def _(tf):
    first = {"data_format": "channels_first"}
    layers = [
        tf.layers.Conv2D(3, 2, dilation_rate=3),
        tf.layers.Conv2D(3, 3, 2, "same", **first),
        tf.layers.Conv2DTranspose(3, 3, 2, **first),
        tf.layers.SeparableConv2D(3, 3, 2, **first),
        tf.layers.MaxPooling2D(3, 2, **first),
        tf.layers.BatchNormalization(1),
        tf.layers.Dense(3),
        tf.layers.Flatten(),
    ]
    x = tf.placeholder(tf.float32, [None, 6, 7, 8])
    return [(layer.compute_output_shape(x.shape), layer(x).shape) for layer in layers]


def twice(tf, x):
    return [tf.layers.dense(x, 1, name="same") for _ in range(2)]


case("error/exists", twice, floats(1, 2), raises="already exists")
case(
    "error/absent",
    lambda tf, x: tf.layers.dense(x, 1, reuse=True),
    floats(1, 2),
    raises="does not exist",
)
case("error/rank", lambda tf, x: tf.layers.conv2d(x, 1, 1), floats(1, 2), raises="expected ndim=4")
case(
    "error/width",
    lambda tf, x: tf.layers.dense(x, 1),
    floats(1, 2),
    fed_as="dims",
    raises="last dimension",
)
case("error/integers", lambda tf, x: tf.layers.dense(x, 1), [[1]], raises="non-floating")
case("error/padding", lambda tf: tf.layers.Conv2D(1, 1, padding="full"), raises="padding")
case("error/kernel", lambda tf: tf.layers.Conv2D(1, (1, 2, 3)), raises="kernel_size")
case("error/keyword", lambda tf: tf.layers.Dense(1, colour=2), raises="colour")


@case("contrib/initializers", names=False)
def _(tf):
    tf.set_random_seed(1)
    layers = tf.contrib.layers
    initializers = [
        layers.xavier_initializer(seed=2),
        layers.xavier_initializer_conv2d(False, 3),
        layers.variance_scaling_initializer(seed=4),
        layers.variance_scaling_initializer(3.0, "FAN_OUT", True, 5),
    ]
    return [initializer(shape) for initializer in initializers for shape in ([3], [2, 1, 2, 3])]


@case("contrib/regularizers", floats(2, 2))
def _(tf, x):
    layers = tf.contrib.layers
    l1, l2 = layers.l1_regularizer(0.5), layers.l2_regularizer(tf.constant(0.25), "named")
    both, off = layers.l1_l2_regularizer(0.1, 0.2), layers.l2_regularizer(0.0)
    penalties = [f(x) for f in (l1, l2, both, off, layers.sum_regularizer([l1, None, off]))]
    return penalties, layers.apply_regularization(l1, [x, x * 2]), collections(tf)


@case("contrib/fully_connected", floats(2, 3), **SUMS)
def _(tf, x):
    layers = tf.contrib.layers
    given = {"weights_initializer": tf.constant_initializer(floats(3, 2))}
    return [
        layers.fully_connected(x, 2, weights_regularizer=layers.l2_regularizer(0.1), **given),
        layers.fully_connected(x, 2, None, scope="fc", variables_collections=["mine"], **given),
        layers.fully_connected(x[None], 2, tf.tanh, scope="fc", reuse=True),
        layers.fully_connected(
            x, 2, normalizer_fn=tf.nn.softmax, outputs_collections="out", **given
        ),
        layers.flatten(x[None]),
        collections(tf),
        collections(tf, "model_variables", "mine", "out"),
    ]


@freeform("utils")
def _(tf):
    if tf.__name__ == "tensorflow":
        from tensorflow.python.layers import utils
    else:
        from headrace.legacy.internal_modules import find_module

        utils = find_module("tensorflow.python.layers.utils")
    lengths = utils.conv_output_length, utils.conv_input_length, utils.deconv_output_length
    windows = [(k, p, s) for k in (1, 2, 3) for p in ("valid", "same", "full") for s in (1, 3)]
    return [
        [[length(7, *window) for window in windows] for length in lengths],
        [utils.conv_output_length(9, 3, "valid", 2, 2), utils.normalize_tuple(2, 2, "size")],
        [utils.convert_data_format("channels_" + end, 5) for end in ("first", "last")],
    ]
