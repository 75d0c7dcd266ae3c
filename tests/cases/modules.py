"""`tf.Module`, the configs of layers, and what an optimizer's slots are keyed by."""

from oracle import case, floats, freeform


def names(items):
    return [each.name for each in items]


@freeform("held")
def _(tf):
    outer, inner = tf.Module("outer"), tf.Module("inner")
    outer.z = outer.same = tf.Variable(1.0, name="z")
    outer.a = {"y": tf.Variable(1.0, False, name="y"), "b": []}
    outer.a["b"].append(inner)
    inner.q, inner.deep = tf.Variable(1.0, name="q"), tf.Module("deep")
    outer.norm, outer.old = tf.keras.layers.BatchNormalization(), tf.layers.Dense(1, name="old")
    outer.old(outer.norm(tf.zeros([1, 2])))
    stack = tf.keras.Sequential([tf.keras.layers.Dense(1, name=name) for name in "ba"])
    held = outer.variables, outer.trainable_variables, stack.submodules
    return [names(each) for each in held], names(outer.submodules[:2]), type(held[0]).__name__


@freeform("name_scopes")
def _(tf):
    class MyMLP(tf.Module):
        @tf.Module.with_name_scope
        def __call__(self):
            return tf.constant(1)

    with tf.name_scope("outer"):
        modules = [MyMLP(), MyMLP(), MyMLP("Named")]
    with modules[2].name_scope as scope:
        return names(modules), names(module() for module in modules * 2), scope


freeform("error/name", lambda tf: tf.Module("a/b"), raises="is not a valid module name")


@freeform("configs")
def _(tf):
    layers = tf.keras.layers
    dense = layers.Dense(2, "relu", True, "uniform", kernel_constraint="non_neg", name="dense")
    made = [
        dense,
        layers.TimeDistributed(dense),
        layers.Conv2D(1, 2, bias_regularizer=tf.keras.regularizers.l2(0.5)),
        layers.MaxPool2D(),
        layers.Embedding(3, 2, input_length=4),
        layers.RNN([layers.GRUCell(2)]),
        tf.layers.Dense(2, name="old"),
        tf.layers.AveragePooling1D(2, 1, name="pool"),
    ]
    return [type(layer).from_config(layer.get_config()).get_config() for layer in made]


@case("mask_through_tf_layers", floats(2, 3, 2), order=0)
def _(tf, x):
    masked = tf.keras.layers.Masking()(x * [[1.0], [1.0], [0.0]])
    mixed = tf.layers.dense(masked, 2, kernel_initializer=tf.ones_initializer())
    return tf.keras.layers.GlobalAveragePooling1D()(mixed)


@freeform("training_given_to_call")
def _(tf):
    inputs, layers = tf.keras.Input([4, 64]), tf.keras.layers
    wrapper = layers.TimeDistributed(layers.Dropout(0.5))
    model, ones = tf.keras.Model(inputs, wrapper(inputs)), tf.ones([1, 4, 64])
    outputs = [each.call(ones, training=x) for each in (model, wrapper) for x in (True, False)]
    with tf.Session() as session:
        return [each.max() for each in session.run(outputs)]


@freeform("lambda_output_shape")
def _(tf):
    shapes = [(7,), lambda shape: (shape[0], 5)]
    return [tf.keras.layers.Lambda(tf.abs, s).compute_output_shape((2, 3)) for s in shapes]


@freeform("slots_of_rebuilt_variables")
def _(tf):
    made = [tf.Variable(1.0, name="ref"), tf.Variable(1.0, name="resource", use_resource=True)]
    optimizer = tf.train.MomentumOptimizer(0.1, 0.1)
    optimizer.minimize(made[0] * made[1])
    rebuilt = [type(each).from_proto(each.to_proto()) for each in made]
    optimizer.minimize(rebuilt[0] * rebuilt[1], var_list=rebuilt)
    found = [optimizer.get_slot(each, "momentum") for each in [*rebuilt, made[0]._ref()]]
    with tf.Graph().as_default():
        stranger = optimizer.get_slot(tf.Variable(1.0, name="ref"), "momentum")
    return names(found), names(optimizer.variables()), stranger
