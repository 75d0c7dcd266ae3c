"""contrib's layers, argument scopes and model variables."""

import os
import tempfile

import numpy as np
from oracle import case, floats, freeform, ints, positive

SUMS = {"atol": 2e-4, "rtol": 2e-4}


def waves(shape, dtype, partition_info=None):
    size = int(np.prod(shape))
    return np.sin(np.arange(size) + size).reshape(shape).astype(dtype.as_numpy_dtype)


def names(items):
    return [item.name for item in items]


def made(tf, *keys):
    keys += ("variables", "trainable_variables", "model_variables", "regularization_losses")
    return {key: names(tf.get_collection(key)) for key in keys}


@case("convolutions", floats(1, 4, 4, 2), fed_as="batch", **SUMS)
def _(tf, x):
    layers = tf.contrib.layers
    kinds = [layers.conv1d, layers.conv2d, layers.conv3d, layers.conv2d_in_plane]
    kinds += [layers.conv2d_transpose, layers.conv3d_transpose, layers.separable_conv2d]
    with tf.contrib.framework.arg_scope(
        kinds,
        weights_initializer=waves,
        weights_regularizer=layers.l2_regularizer(0.1),
        outputs_collections="ends",
        variables_collections={"biases": ["shifts"]},
    ):
        return [
            layers.conv2d(x, 2, 3),
            layers.conv2d(x, 1, [2, 1], 2, "VALID", normalizer_fn=layers.batch_norm, scope="a"),
            layers.conv1d(x[:, 0], 2, 2, rate=2, activation_fn=None),
            layers.conv3d(x[:, None], 1, [1, 2, 2], biases_initializer=None),
            layers.conv2d_in_plane(x, 2),
            layers.conv2d_transpose(x, 1, 3, 2),
            layers.conv3d_transpose(x[:, None], 1, 1),
            layers.separable_conv2d(x, 1, 2, 2),
            layers.separable_conv2d(x, None, 2, 2, stride=2),
            layers.repeat(x, 2, layers.conv2d, 1, 1),
            layers.stack(x, layers.conv2d, [(2, 1), (1, 2)], scope="tower"),
            made(tf, "shifts"),
            list(tf.contrib.slim.utils.convert_collection_to_dict("ends")),
        ]


case(
    "convolutions/rank",
    lambda tf, x: tf.contrib.layers.conv2d(x, 1, 1),
    floats(1, 2, 2),
    raises="Convolution expects input with rank 4, got 3",
)


@case("without_weights", floats(2, 4, 4, 2), ints(3, low=0, high=3), fed_as="batch", **SUMS)
def _(tf, x, labels):
    layers = tf.contrib.layers
    return [
        layers.max_pool2d(x, 2),
        layers.avg_pool2d(x, [3, 1], 1, "SAME", scope="pool"),
        layers.max_pool3d(x[:, None], [1, 2, 2]),
        layers.avg_pool3d(x[:, None], [1, 2, 2]),
        layers.flatten(x),
        layers.dropout(x, 0.5, is_training=False),
        layers.dropout(x, 0.75, seed=3),
        layers.softmax(x),
        layers.one_hot_encoding(labels, 3),
        layers.bias_add(x, tf.tanh, waves),
    ]


@case("rearranging", floats(2, 2, 3, 4), ints(2, 3, low=0, high=3), names=False, **SUMS)
def _(tf, x, ids):
    layers = tf.contrib.layers
    steps = layers.images_to_sequence(x)
    return [
        steps,
        layers.sequence_to_images(steps, 2, "channels_first"),
        layers.maxout(x, 2),
        layers.unit_norm(x, 1),
        layers.spatial_softmax(x),
        layers.dense_to_sparse(ids),
        layers.bow_encoder(ids, 3, 2, False, waves),
        tf.stop_gradient(layers.bow_encoder(ids, 3, 2, initializer=waves)),
        layers.linear(x, 1, weights_initializer=waves),
        layers.scale_gradient(x, 3.0),
        made(tf),
    ]


@case("norms", floats(2, 2, 3, 4), fed_as="batch", names=False, **SUMS)
def _(tf, x):
    layers, start = tf.contrib.layers, {"gamma": waves, "beta": waves}
    return [
        layers.layer_norm(x),
        layers.layer_norm(x, False, begin_norm_axis=-1, begin_params_axis=2),
        layers.instance_norm(x, param_initializers=start),
        layers.instance_norm(x, param_initializers=start, data_format="NCHW"),
        layers.group_norm(x, 2, param_initializers=start),
        layers.group_norm(x, 2, -3, (-2, -1), param_initializers=start),
        made(tf),
    ]


for name, options in {
    "collected": {"scale": True},
    "in_place": {"updates_collections": None, "scale": True},
    "unfused": {"updates_collections": ["mine"], "fused": False},
    "debiased": {"zero_debias_moving_mean": True},
    "weighted": {"batch_weights": np.float32([1, 2, 3])},
}.items():

    @case("batch_norm/" + name, floats(3, 2, 2, 2), True, runs=2, names=False, **SUMS)
    def _(tf, x, training, options=options):
        norm = tf.contrib.layers.batch_norm
        inputs = [x, x[:, 0], x[:, 0, 0]]
        outputs = [norm(y, 0.5, is_training=training, **options) for y in inputs]
        updates = tf.get_collection("update_ops") + tf.get_collection("mine")
        later = norm(x, is_training=False, reuse=True, scope="BatchNorm", **options)
        return tf.group(*updates, *outputs), later, tf.global_variables(), len(updates), made(tf)


@case("batch_norm/gradients", floats(3, 2), positive(2, 2, 2, 2), names=False, **SUMS)
def _(tf, x, images):
    norm = tf.contrib.layers.batch_norm
    return [norm(y, scale=True, updates_collections=None) for y in (x, images)]


@freeform("arg_scope")
def _(tf):
    framework = tf.contrib.framework

    @framework.add_arg_scope
    def f(a, b=1, c=2):
        return a, b, c

    with framework.arg_scope([f], b=5), framework.arg_scope([f], c=6) as scope:
        inside = f(0), f(0, b=7)
    outside = f(0)
    with framework.arg_scope([f], b=9), framework.arg_scope(scope):
        again = f(0)
    with framework.arg_scope([framework.model_variable], device="/cpu:1"):
        tf.contrib.layers.fully_connected(tf.ones([1, 2]), 1)
    devices = [var.device for var in tf.global_variables()]
    return inside, outside, again, framework.arg_scoped_arguments(f), devices


@freeform("finding_variables")
def _(tf):
    framework = tf.contrib.framework
    for scope in ("a", "ab", "a/c"):
        with tf.variable_scope(scope):
            framework.model_variable("w", [1])
            framework.variable("sw", [1], trainable=False)
    framework.local_variable(0, name="count")
    found = [
        framework.get_variables("a/"),
        framework.get_model_variables(),
        framework.get_local_variables(),
        framework.get_variables_by_name("w", "a"),
        framework.get_variables_by_suffix("w", "ab"),
        framework.get_variables_to_restore(["a"], ["a/c", "ab/w"]),
        framework.filter_variables(tf.global_variables(), ["sw"], ["c/"]),
        [framework.get_unique_variable("a/w")],
    ]
    chooser = framework.VariableDeviceChooser(2)
    return [names(x) for x in found], [
        framework.variable(n, [], device=chooser).device for n in "xyz"
    ]


@freeform("assigning")
def _(tf):
    framework = tf.contrib.framework
    a, b = tf.Variable([1.0, 2.0], name="a"), tf.Variable([3.0, 4.0], name="b")
    seen = []
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Saver([a]).save(session, os.path.join(folder, "model"))
        for assign in (
            framework.assign_from_values_fn({"a": np.ones(2), "b": np.zeros([2, 1])}),
            framework.assign_from_checkpoint_fn(path, [a, b], ignore_missing_vars=True),
            lambda session: session.run(*framework.assign_from_checkpoint(path, {"a": b})),
        ):
            assign(session)
            seen.append(session.run([a, b]))
        return seen, framework.list_variables(folder), framework.load_variable(folder, "a")


@case("tensor_helpers", floats(2, 3), True, names=False, order=0)
def _(tf, x, flag):
    framework = tf.contrib.framework

    def pair(a, b):
        return {"sum": a + b}

    return [
        framework.reduce_sum_n([x, x[0]]),
        framework.with_shape([2, 3], x),
        framework.with_same_shape(x, x + 1),
        framework.smart_case([(False, lambda: x), (flag, lambda: -x)], lambda: x * 2),
        framework.py_func(pair, [x], {"b": x}, {"sum": tf.float32}, {"sum": [2, 3]}),
        framework.prepend_name_scope("^a/b", "c"),
        framework.strip_name_scope("loc:@a/b", "a"),
    ]


@freeform("summaries")
def _(tf):
    layers = tf.contrib.layers
    tf.add_to_collection("activations", tf.nn.relu6(tf.constant([-1.0, 2.0, 7.0, 8.0])))
    layers.summarize_activations()
    layers.summarize_tensors([tf.constant(1.0, name="one"), tf.ones([2], name="two")])
    with tf.Session() as session:
        values = tf.Summary.FromString(session.run(tf.summary.merge_all())).value
    return [(value.tag, value.simple_value, value.histo.num) for value in values]
