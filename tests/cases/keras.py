"""Keras's layers, models, losses and backend, as a library that builds graphs."""

import numpy as np
from oracle import case, floats, freeform, positive

CLOSE = {"atol": 1e-4, "rtol": 1e-4, "names": False}
IDS = np.array([[1, 0, 2], [2, 1, 0]], np.int32)


def set_weights(layer):
    weights = layer.get_weights()
    layer.set_weights([np.cos(np.arange(w.size) ** 2).reshape(w.shape) ** 3 + 0.1 for w in weights])


def layers(name, make, *inputs):
    """`make` gives layers, each of which is called on the inputs."""

    @freeform(name, *inputs, rtol=1e-4, atol=1e-4)
    def _(tf, *arrays):
        fed = [tf.placeholder_with_default(x, (None, *x.shape[1:])) for x in arrays]
        results = []
        with tf.Session() as session:
            for layer in make(tf.keras.layers, tf.keras, tf):
                outputs = layer(fed if len(fed) > 1 else fed[0])
                set_weights(layer)
                shapes = [x.shape.as_list() for x in tf.nest.flatten(outputs)]
                names = [weight.name for weight in layer.weights]
                results.append([session.run([outputs, layer.losses]), shapes, names, layer.name])
        return results


layers(
    "sequences",
    lambda L, K, tf: [
        L.Dense(2, "relu", kernel_regularizer=K.regularizers.l1_l2(0.1, 0.2)),
        L.Dense(1, use_bias=False),
        L.Conv1D(2, 2, padding="causal"),
        L.MaxPool1D(),
        L.Dropout(0.5),
        L.SpatialDropout1D(0.5),
        L.GaussianNoise(1.0),
        L.LayerNormalization(),
        L.PReLU(shared_axes=[1]),
        L.ReLU(1.0, 0.1, 0.2),
        L.LeakyReLU(),
        L.ELU(0.5),
        L.Softmax(1),
        L.Activation("linear"),
        L.Reshape([2, 3]),
        L.Permute([2, 1]),
        L.UpSampling1D(),
        L.ZeroPadding1D((1, 0)),
        L.GlobalMaxPool1D(),
        L.Lambda(lambda x, k: x * k, arguments={"k": 2}),
        L.TimeDistributed(L.Dense(1)),
    ],
    floats(2, 3, 2),
)
layers(
    "images",
    lambda L, K, tf: [
        L.Conv2D(2, 2, activation="tanh"),
        L.Conv2DTranspose(1, 2, 2),
        L.SeparableConv2D(1, 2),
        L.AveragePooling2D(),
        L.UpSampling2D((1, 2)),
        L.UpSampling2D(interpolation="bilinear"),
        L.ZeroPadding2D(((1, 0), (0, 2))),
        L.GlobalAveragePooling2D("channels_first"),
        L.Flatten(),
    ],
    floats(1, 2, 3, 2),
)
layers(
    "merges",
    lambda L, K, tf: [
        *(kind() for kind in [L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum]),
        L.Concatenate(1),
        L.Dot(2, normalize=True),
    ],
    floats(2, 3, 2),
    floats(2, 3, 2),
)
layers(
    "recurrent",
    lambda L, K, tf: [
        L.LSTM(2, return_sequences=True, return_state=True, dropout=0.5, recurrent_dropout=0.5),
        L.GRU(2, go_backwards=True, recurrent_dropout=0.5),
        L.GRU(2, reset_after=True, recurrent_activation="sigmoid"),
        L.RNN([L.SimpleRNNCell(3), L.GRUCell(1)]),
    ],
    floats(2, 3, 2),
)
layers(
    "masks",
    lambda L, K, tf: [
        K.Sequential([L.Embedding(3, 2, mask_zero=True, input_length=3), *rest])
        for rest in [
            [L.SimpleRNN(2, return_sequences=True), L.Dense(1), L.GlobalAveragePooling1D()],
            [L.Bidirectional(L.SimpleRNN(1, return_sequences=True))],
        ]
    ],
    IDS,
)


def functional(L, K, tf):
    first, second, shared = K.Input([2]), K.Input([2]), L.Dense(2)
    joined = L.concatenate([shared(first), tf.tanh(shared(second)) * 2])
    return [K.Model([first, second], [L.Dense(1, name="head")(joined), joined])]


def subclassed(L, K, tf):
    class Scaled(L.Layer):
        def build(self, shape):
            self.scale = self.add_weight("scale", [shape[-1]], initializer="ones")
            self.shift = tf.Variable(1.0, name="shift")

        def call(self, x):
            return x * self.scale + self.shift

    class Network(K.Model):
        def __init__(self):
            super().__init__()
            self.parts = [L.Dense(3), Scaled()]

        def call(self, x):
            return self.parts[1](self.parts[0](x[0] + x[1]))

    return [Network()]


layers("functional", functional, floats(3, 2), floats(3, 2))
layers("subclassed", subclassed, floats(3, 2), floats(3, 2))


@freeform("training", floats(4, 2), rtol=1e-4, atol=1e-4)
def _(tf, x):
    K = tf.keras
    model = K.Sequential([K.layers.BatchNormalization(momentum=0.5, input_shape=[2])])
    model.add(
        K.layers.Dense(1, kernel_initializer="ones", kernel_constraint=K.constraints.UnitNorm())
    )
    loss = tf.reduce_sum(tf.square(model.output - 1))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    feeds = {model.input: x, K.backend.learning_phase(): True}
    K.backend.get_session().run([step, model.updates], feeds)
    forced = K.backend.eval(model(tf.constant(x), training=True))
    collected = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    return model.get_weights(), model.predict(x, 3), forced, len(collected), model.count_params()


@freeform("stateful", floats(2, 3, 2), rtol=1e-4, atol=1e-4)
def _(tf, x):
    layer = tf.keras.layers.LSTM(2, stateful=True)
    output = layer(tf.constant(x))
    first_bias = layer.get_weights()[2]
    set_weights(layer)
    runs = [tf.keras.backend.get_session().run([output, layer.updates])[0] for _ in range(2)]
    layer.reset_states()
    return first_bias, runs, tf.keras.backend.eval(output)


@case("losses", positive(2, 3, high=1.0), floats(2, 3), **CLOSE)
def _(tf, y, logits):
    losses, p, y = tf.keras.losses, tf.nn.softmax(logits), tf.stop_gradient(y)
    names = "mse mae mape msle kld hinge squared_hinge categorical_hinge poisson logcosh"
    names += " binary_crossentropy categorical_crossentropy"
    objects = [
        losses.MeanSquaredError("sum"),
        losses.Huber(0.2),
        losses.BinaryCrossentropy(True, 0.1),
        losses.CategoricalCrossentropy(label_smoothing=0.1, reduction="none"),
    ]
    return (
        [getattr(losses, name)(y, p) for name in names.split()],
        [loss(y, p * 0.9, tf.constant([[1.0], [2.0]])) for loss in objects],
        losses.SparseCategoricalCrossentropy()(tf.constant([[2], [0]]), p),
    )


@case("backend", floats(2, 3, 2), floats(2, 3), order=0, **CLOSE)
def _(tf, x, y):
    K, limits = tf.keras.backend, tf.keras.constraints
    reductions = ["sum", "mean", "max", "min", "prod", "std", "var", "any", "argmax"]
    return [
        *(getattr(K, name)(x, 1) for name in reductions),
        *(K.dot(x, y), K.batch_dot(y, y, 1), K.batch_dot(y, x, 1), K.batch_flatten(x), K.sqrt(y)),
        *(K.repeat(y, 2), K.repeat_elements(y, 2, 1), K.switch(y > 0, x, -x), K.int_shape(x)),
        *(limit(y) for limit in [limits.MaxNorm(1), limits.NonNeg(), limits.MinMaxNorm(1, 2, 0.5)]),
        tf.keras.initializers.RandomNormal(seed=1)([2]),
        tf.keras.initializers.uniform(seed=1)([2]),
    ]


@freeform("arrays")
def _(tf):
    pad, rows = tf.keras.preprocessing.sequence.pad_sequences, [[1, 2, 3], [], [4]]
    one_hot = tf.keras.utils.to_categorical
    return (
        pad(rows),
        pad(rows, 2, "float32", "post", "post", -1),
        one_hot([[1], [0]]),
        one_hot(IDS, 4),
    )
