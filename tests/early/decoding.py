"""Decodes with 1.0's API. Run under TensorFlow 1.0.1, it writes `decoding.json`."""

import json
import os

import numpy as np

RECORDING = os.path.join(os.path.dirname(os.path.abspath(__file__)), "decoding.json")
OPTIONS = ("plain", "bahdanau", "luong")


def decode(tf, option):
    """The variables' names, and the outputs of training and of inference."""
    random, seq2seq = np.random.RandomState(1), tf.contrib.seq2seq
    shapes = [(2, 3), (2, 4, 3), (2, 3, 2), (5, 2), (3, 5)]
    state, memory, inputs, table, readout = [tf.constant(random.randn(*s), "float") for s in shapes]

    class Cell(tf.contrib.rnn.RNNCell):
        state_size = output_size = 3

        def __call__(self, inputs, state, scope=None):
            mixing = np.cos(np.arange(int(inputs.get_shape()[1]) * 3, dtype="f")).reshape(-1, 3)
            return (tf.tanh(tf.matmul(inputs, mixing) + state),) * 2

    kind = "simple" if option == "plain" else "attention"
    attention = () if option == "plain" else seq2seq.prepare_attention(memory, option, 3)
    train = getattr(seq2seq, kind + "_decoder_fn_train")(state, *attention)
    infer = getattr(seq2seq, kind + "_decoder_fn_inference")(
        lambda output: tf.matmul(output, readout), state, *attention, table, 0, 1, 3, 5
    )
    results = seq2seq.dynamic_rnn_decoder(Cell(), train, inputs, tf.constant([3, 2]))[:2]
    results += seq2seq.dynamic_rnn_decoder(Cell(), infer, time_major=True)[:2]
    variables = sorted(tf.global_variables(), key=lambda variable: variable.name)
    with tf.Session() as session:
        session.run([v.assign(random.randn(*v.get_shape().as_list())) for v in variables])
        return [v.name for v in variables], [value.tolist() for value in session.run(results)]


if __name__ == "__main__":
    import tensorflow

    recorded = {}
    for option in OPTIONS:
        with tensorflow.Graph().as_default():
            recorded[option] = decode(tensorflow, option)
    with open(RECORDING, "w") as file:
        json.dump(recorded, file)
