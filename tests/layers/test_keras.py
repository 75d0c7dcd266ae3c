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
