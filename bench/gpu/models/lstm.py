"""Stacked LSTMs under `dynamic_rnn`: the large PTB language model, and a classifier."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from headrace import tf

from .model import (
    BATCHES,
    AdamModel,
    Batch,
    Model,
    Program,
    Varying,
    Weights,
    cross_entropy,
    dense,
    skewed_ids,
)

RATE, CLASSES = 0.1, 5


def lstm_graph(model: Any, words: tf.Tensor, **options: Any) -> tuple[tf.Tensor, Any]:
    start = tf.random_uniform_initializer(-0.04, 0.04)
    table = tf.get_variable("words", [model.vocabulary, model.width], initializer=start)
    cells = [tf.nn.rnn_cell.BasicLSTMCell(model.width) for _ in range(model.layers)]
    x = tf.nn.embedding_lookup(table, words)
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.MultiRNNCell(cells), x, dtype=tf.float32, **options)


def lstm(weights: Weights, x: jax.Array, state: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Time comes first in `x`. Each layer multiplies all of its inputs at once, before its loop."""
    ends = []
    for layer, (memory, output) in enumerate(state):
        name = f"rnn/multi_rnn_cell/cell_{layer}/basic_lstm_cell"
        for_input, for_output = jnp.split(weights[f"{name}/kernel"], 2)

        def cell(carry: Any, given: jax.Array, kernel: jax.Array = for_output) -> Any:
            memory, output = carry
            admit, new, keep, emit = jnp.split(given + output @ kernel, 4, axis=1)
            memory = memory * jax.nn.sigmoid(keep + 1) + jax.nn.sigmoid(admit) * jnp.tanh(new)
            output = jnp.tanh(memory) * jax.nn.sigmoid(emit)
            return (memory, output), output

        end, x = jax.lax.scan(cell, (memory, output), x @ for_input + weights[f"{name}/bias"])
        ends.append(end)
    return x, jnp.array(ends)


@dataclass
class LanguageModel(Model):
    """Each step fetches its last state, and the next one is fed it."""

    vocabulary: int = 10000
    width: int = 1500
    layers: int = 2
    batch: int = 20
    length: int = 35
    most_norm: float = 10.0

    def batches(self, rng: np.random.Generator) -> list[Batch]:
        texts = skewed_ids(rng, self.vocabulary, BATCHES, self.batch, self.length + 1)
        return [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts]

    def carried(self) -> list[np.ndarray]:
        return [np.zeros((self.layers, 2, self.batch, self.width), np.float32)]

    def program(self) -> Program:
        words, targets = (tf.placeholder(tf.int32, [self.batch, self.length]) for _ in range(2))
        state = tf.placeholder(tf.float32, [self.layers, 2, self.batch, self.width])
        start = tuple(tf.nn.rnn_cell.LSTMStateTuple(*tf.unstack(s)) for s in tf.unstack(state))
        outputs, end = lstm_graph(self, words, initial_state=start)
        logits = tf.layers.dense(outputs, self.vocabulary, name="logits")
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=targets, logits=logits)
        loss, variables = tf.reduce_sum(losses) / self.batch, tf.trainable_variables()
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), self.most_norm)
        optimizer = tf.train.GradientDescentOptimizer(RATE)
        train = optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return Program([words, targets, state], [loss, tf.stack(end)], train)

    def slots(self, weights: Weights) -> Any:
        return ()

    def step(self, weights: Weights, slots: Any, *inputs: jax.Array) -> tuple[Weights, Any, list]:
        words, targets, state = inputs

        def loss_of(used: Weights) -> tuple[jax.Array, jax.Array]:
            outputs, end = lstm(used, used["words"], state)
            return cross_entropy(targets.T, dense(used, "logits", outputs)).sum() / self.batch, end

        used = weights | {"words": weights["words"][words.T]}
        (loss, end), gradients = jax.value_and_grad(loss_of, has_aux=True)(used)
        norm = jnp.sqrt(sum(jnp.sum(g * g) for g in gradients.values()))
        rate = RATE * jnp.minimum(1, self.most_norm / norm)
        table = weights["words"].at[words.T].add(-rate * gradients.pop("words"))
        others = {name: weights[name] - rate * g for name, g in gradients.items()}
        return others | {"words": table}, slots, [loss, end]


@dataclass
class SentenceClassifier(Varying, AdamModel):
    vocabulary: int = 30000
    width: int = 512
    layers: int = 2
    batch: int = 64
    shortest: int = 12
    longest: int = 150

    def batches(self, rng: np.random.Generator) -> list[Batch]:
        return self.sentences(rng, lambda words: words[:, 0] % CLASSES)

    def graph(self) -> tuple[list[tf.Tensor], tf.Tensor]:
        words = tf.placeholder(tf.int32, [None, None])
        counts, labels = (tf.placeholder(tf.int32, [None]) for _ in range(2))
        outputs, end = lstm_graph(self, words, sequence_length=counts)
        mean = tf.reduce_sum(outputs, 1) / tf.cast(counts, tf.float32)[:, None]
        logits = tf.layers.dense(tf.concat([mean, end[-1].h], 1), CLASSES, name="logits")
        return [words, counts, labels], tf.losses.sparse_softmax_cross_entropy(labels, logits)

    def loss(self, weights: Weights, *inputs: jax.Array) -> jax.Array:
        words, counts, labels = inputs
        start = jnp.zeros((self.layers, 2, self.batch, self.width), jnp.float32)
        outputs, _ = lstm(weights, weights["words"][words.T], start)
        mean = outputs.mean(0, where=(jnp.arange(len(outputs))[:, None] < counts)[..., None])
        features = jnp.concatenate([mean, outputs[counts - 1, jnp.arange(self.batch)]], 1)
        return cross_entropy(labels, dense(weights, "logits", features)).mean()
