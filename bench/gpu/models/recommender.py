"""Predicting clicks: large embedding tables and an MLP, with Adagrad on the rows that are used."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from headrace import tf

from .model import BATCHES, Batch, Model, Program, Weights, dense, filled, skewed_ids

NUMBERS = 13
RATE = 0.001
#: Small enough for the gradients to count, so that a row which is updated twice is noticed.
FIRST_SUM = 1e-10


@dataclass
class Recommender(Model):
    tables: int = 8
    rows: int = 1_000_000
    width: int = 64
    hidden: tuple[int, ...] = (1024, 512, 256)
    batch: int = 4096

    def batches(self, rng: np.random.Generator) -> list[Batch]:
        return [
            (
                skewed_ids(rng, self.rows, self.batch, self.tables),
                rng.standard_normal((self.batch, NUMBERS), np.float32),
                (rng.random(self.batch) < 0.25).astype(np.float32),
            )
            for _ in range(BATCHES)
        ]

    def program(self) -> Program:
        ids = tf.placeholder(tf.int32, [None, self.tables])
        numbers = tf.placeholder(tf.float32, [None, NUMBERS])
        clicks = tf.placeholder(tf.float32, [None])
        features, start = [numbers], tf.random_uniform_initializer(-0.05, 0.05)
        for column in range(self.tables):
            table = tf.get_variable(f"table{column}", [self.rows, self.width], initializer=start)
            features.append(tf.nn.embedding_lookup(table, ids[:, column]))
        x = tf.concat(features, 1)
        for layer, units in enumerate(self.hidden):
            x = tf.layers.dense(x, units, tf.nn.relu, name=f"hidden{layer}")
        loss = tf.losses.sigmoid_cross_entropy(clicks, tf.layers.dense(x, 1, name="logits")[:, 0])
        train = tf.train.AdagradOptimizer(RATE, FIRST_SUM).minimize(loss)
        return Program([ids, numbers, clicks], [loss], train)

    def slots(self, weights: Weights) -> Any:
        return filled(weights, FIRST_SUM)

    def step(self, weights: Weights, slots: Any, *inputs: jax.Array) -> tuple[Weights, Any, list]:
        ids, numbers, clicks = inputs
        columns = {f"table{column}": ids[:, column] for column in range(self.tables)}

        def loss_of(used: Weights) -> jax.Array:
            x = jnp.concatenate([numbers, *(used[name] for name in columns)], 1)
            for layer in range(len(self.hidden)):
                x = jax.nn.relu(dense(used, f"hidden{layer}", x))
            logits = dense(used, "logits", x)[:, 0]
            return jnp.mean(jax.nn.softplus(logits) - clicks * logits)

        used = weights | {name: weights[name][column] for name, column in columns.items()}
        loss, gradients = jax.value_and_grad(loss_of)(used)
        for name, g in gradients.items():
            if name in columns:  # the rows that fill up `unique` are out of range, and so dropped
                rows, places = jnp.unique(
                    columns[name], return_inverse=True, size=len(g), fill_value=self.rows
                )
                g = jax.ops.segment_sum(g, places, len(g))
                slots[name] = slots[name].at[rows].add(g * g)
                change = RATE * g * jax.lax.rsqrt(slots[name][rows])
                weights[name] = weights[name].at[rows].add(-change)
            else:
                slots[name] += g * g
                weights[name] -= RATE * g * jax.lax.rsqrt(slots[name])
        return weights, slots, [loss]
