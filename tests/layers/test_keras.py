import pytest

from headrace import tf


@pytest.mark.parametrize("method", ["compile", "fit", "evaluate"])
def test_training_loops_are_refused_with_the_alternative(method):
    with pytest.raises(NotImplementedError, match=rf"Model\.{method}: call the model on tensors"):
        getattr(tf.keras.Sequential(), method)()


def test_eager_execution_is_refused():
    with pytest.raises(NotImplementedError, match="does not support eager execution"):
        tf.enable_eager_execution()


def test_a_model_whose_outputs_need_another_input_is_refused():
    first, second = tf.keras.Input([1]), tf.keras.Input([1], name="forgotten")
    with pytest.raises(ValueError, match=r"Graph disconnected.*forgotten"):
        tf.keras.Model(first, tf.keras.layers.add([first, second]))


def test_recurrent_dropout_keeps_its_mask_over_time():
    layer = tf.keras.layers.SimpleRNN(
        1, None, False, "ones", "zeros", dropout=0.5, return_sequences=True
    )
    outputs = tf.keras.backend.eval(layer(tf.ones([64, 3, 1]), training=True))
    assert {tuple(row) for row in outputs[..., 0]} == {(0, 0, 0), (2, 2, 2)}


def test_summary_counts_the_weights_of_a_copy():
    layer = tf.keras.layers.Bidirectional(tf.keras.layers.GRU(2), input_shape=(None, 3))
    lines = []
    tf.keras.Sequential([layer.from_config(layer.get_config())]).summary(print_fn=lines.append)
    assert f"Total params: {2 * 3 * (3 * 2 + 2 * 2 + 2)}" in lines


def model_of(function):
    inputs = tf.keras.Input([3])
    return tf.keras.Model(inputs, function(inputs))


@pytest.mark.parametrize("kind", [tf.keras.Model, tf.keras.Sequential])
def test_a_models_config_is_refused(kind):
    with pytest.raises(NotImplementedError, match=r"Model\.from_config"):
        kind.from_config({"name": "model"})
    with pytest.raises(NotImplementedError, match=r"Model\.get_config"):
        kind().get_config()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.layers.Dense(2, name="stray")(x),
        lambda x: tf.keras.layers.Dense(2)(tf.layers.batch_normalization(x, name="stray")),
        lambda x: tf.contrib.layers.fully_connected(x, 2, scope="stray"),
        lambda x: x * tf.get_variable("stray", [], use_resource=True),
    ],
)
def test_a_model_with_variables_that_no_layer_owns_is_refused(function):
    with pytest.raises(TypeError, match=r"cannot hold stray.*tf\.keras\.layers"):
        model_of(function)


def test_bare_ops_may_use_the_weights_of_a_models_layers():
    dense = tf.keras.layers.Dense(2)
    model = model_of(lambda x: tf.matmul(dense(x), dense.kernel, transpose_b=True))
    assert model.trainable_weights == [dense.kernel, dense.bias]


@pytest.mark.parametrize(
    "function", [lambda x: x * tf.Variable(2.0), lambda x: tf.keras.layers.Dense(1, None, False)(x)]
)
def test_a_lambda_owns_the_variables_that_it_makes(function):
    model = model_of(tf.keras.layers.Lambda(function))
    model(tf.ones([1, 3]))
    assert model.trainable_weights == tf.global_variables() and len(model.get_weights()) == 1


def test_variables_in_containers_are_weights():
    layer, model = tf.keras.layers.Layer(), tf.keras.Model()
    layer.held = {"a": [tf.Variable(1.0)], "b": tf.Variable(2.0, trainable=False)}
    model.held = []
    model.held.append(tf.Variable(3.0))
    assert (layer.get_weights(), model.get_weights()) == ([1, 2], [3])


@pytest.mark.parametrize(
    "make",
    [
        lambda layers: layers.TimeDistributed(layers.Dense(2)),
        lambda layers: layers.RNN(layers.GRUCell(2)),
        lambda layers: layers.RNN([layers.GRUCell(2), layers.LSTMCell(1)]),
        lambda layers: layers.Bidirectional(layers.GRU(2)),
    ],
)
def test_a_wrapper_made_from_a_config_has_weights_of_its_own(make):
    first = make(tf.keras.layers)
    config = first.get_config()
    wrappers = [first, first.from_config(config), first.from_config(config)]
    for wrapper in wrappers:
        wrapper(tf.ones([1, 2, 3]))
    assert len({weight for each in wrappers for weight in each.weights}) == 3 * len(first.weights)


def test_a_config_that_would_lose_an_argument_is_refused():
    class Scaled(tf.keras.layers.Layer):
        def __init__(self, scale=1, **kwargs):
            super().__init__(**kwargs)

    with pytest.raises(
        NotImplementedError, match="must override `get_config`: Scaled would lose scale"
    ):
        Scaled(5).get_config()
