"""A Transformer encoder: BERT-base on a task of two classes, and a tagger of varying sentences."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from headrace import tf

from .model import BATCHES, AdamModel, Batch, Varying, Weights, cross_entropy, dense, skewed_ids

POSITIONS, TAGS = 512, 17
MASKED, NORM_EPSILON = -10000.0, 1e-12


@dataclass
class Encoder(AdamModel):
    vocabulary: int = 30522
    width: int = 768
    layers: int = 12
    heads: int = 12
    batch: int = 32
    longest: int = 128

    def embedded(self, name: str, rows: int, ids: tf.Tensor) -> tf.Tensor:
        start = tf.truncated_normal_initializer(stddev=0.02)
        return tf.gather(tf.get_variable(name, [rows, self.width], initializer=start), ids)

    def encoder_graph(self, x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        size = self.width // self.heads
        batch, length = tf.shape(x)[0], tf.shape(x)[1]

        def norm(x: tf.Tensor, name: str) -> tf.Tensor:
            return tf.contrib.layers.layer_norm(x, begin_norm_axis=-1, scope=name)

        def heads(x: tf.Tensor, name: str) -> tf.Tensor:
            x = tf.layers.dense(x, self.width, name=name)
            return tf.transpose(tf.reshape(x, [batch, length, self.heads, size]), [0, 2, 1, 3])

        def gelu(x: tf.Tensor) -> tf.Tensor:
            return x * 0.5 * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * tf.pow(x, 3))))

        x = norm(x + self.embedded("positions", POSITIONS, tf.range(length)), "norm")
        bias = (1 - mask[:, None, None, :]) * MASKED
        for layer in range(self.layers):
            with tf.variable_scope(f"layer{layer}"):
                query, key, value = heads(x, "query"), heads(x, "key"), heads(x, "value")
                scores = tf.matmul(query, key, transpose_b=True) * size**-0.5 + bias
                mixed = tf.transpose(tf.matmul(tf.nn.softmax(scores), value), [0, 2, 1, 3])
                mixed = tf.reshape(mixed, [batch, length, self.width])
                x = norm(x + tf.layers.dense(mixed, self.width, name="mix"), "norm1")
                wide = tf.layers.dense(x, 4 * self.width, gelu, name="up")
                x = norm(x + tf.layers.dense(wide, self.width, name="down"), "norm2")
        return x

    def encode(self, weights: Weights, x: jax.Array, mask: jax.Array) -> jax.Array:
        def norm(x: jax.Array, name: str) -> jax.Array:
            x = jax.nn.standardize(x, epsilon=NORM_EPSILON)
            return x * weights[f"{name}/gamma"] + weights[f"{name}/beta"]

        x = norm(x + weights["positions"][: x.shape[1]], "norm")
        bias = (1 - mask[:, None, None, :]) * MASKED
        for layer in (f"layer{number}" for number in range(self.layers)):
            query, key, value = (
                dense(weights, f"{layer}/{part}", x).reshape(*mask.shape, self.heads, -1)
                for part in ("query", "key", "value")
            )
            scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) * query.shape[-1] ** -0.5 + bias
            mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), value).reshape(x.shape)
            x = norm(x + dense(weights, f"{layer}/mix", mixed), f"{layer}/norm1")
            wide = jax.nn.gelu(dense(weights, f"{layer}/up", x))
            x = norm(x + dense(weights, f"{layer}/down", wide), f"{layer}/norm2")
        return x


class Bert(Encoder):
    def batches(self, rng: np.random.Generator) -> list[Batch]:
        batches, places = [], np.arange(self.longest)
        for _ in range(BATCHES):
            counts = rng.integers(self.longest // 2, self.longest + 1, (self.batch, 1))
            mask = (places < counts).astype(np.int32)
            words = skewed_ids(rng, self.vocabulary, *mask.shape) * mask
            labels = rng.integers(0, 2, self.batch, np.int32)
            batches.append((words, mask * (places >= counts // 2), mask, labels))
        return batches

    def graph(self) -> tuple[list[tf.Tensor], tf.Tensor]:
        words, segments, mask = (tf.placeholder(tf.int32, [None, self.longest]) for _ in range(3))
        labels = tf.placeholder(tf.int32, [None])
        x = self.embedded("words", self.vocabulary, words) + self.embedded("segments", 2, segments)
        x = self.encoder_graph(x, tf.cast(mask, tf.float32))
        pooled = tf.layers.dense(x[:, 0], self.width, tf.tanh, name="pooler")
        logits = tf.layers.dense(pooled, 2, name="logits")
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        return [words, segments, mask, labels], loss

    def loss(self, weights: Weights, *inputs: jax.Array) -> jax.Array:
        words, segments, mask, labels = inputs
        x = self.encode(weights, weights["words"][words] + weights["segments"][segments], mask)
        pooled = jnp.tanh(dense(weights, "pooler", x[:, 0]))
        return cross_entropy(labels, dense(weights, "logits", pooled)).mean()


@dataclass
class Tagger(Varying, Encoder):
    width: int = 512
    layers: int = 6
    heads: int = 8
    batch: int = 64
    shortest: int = 12
    longest: int = 150

    def batches(self, rng: np.random.Generator) -> list[Batch]:
        return self.sentences(rng, lambda words: words % TAGS)

    def graph(self) -> tuple[list[tf.Tensor], tf.Tensor]:
        words, tags = (tf.placeholder(tf.int32, [None, None]) for _ in range(2))
        counts = tf.placeholder(tf.int32, [None])
        mask = tf.sequence_mask(counts, tf.shape(words)[1], tf.float32)
        x = self.encoder_graph(self.embedded("words", self.vocabulary, words), mask)
        logits = tf.layers.dense(x, TAGS, name="logits")
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tags, logits=logits)
        return [words, counts, tags], tf.reduce_sum(losses * mask) / tf.reduce_sum(mask)

    def loss(self, weights: Weights, *inputs: jax.Array) -> jax.Array:
        words, counts, tags = inputs
        mask = (jnp.arange(words.shape[1]) < counts[:, None]).astype(jnp.float32)
        logits = dense(weights, "logits", self.encode(weights, weights["words"][words], mask))
        return jnp.sum(cross_entropy(tags, logits) * mask) / jnp.sum(mask)
