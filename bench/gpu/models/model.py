"""What a workload is, and the parts that several of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from headrace import tf

Batch = tuple[np.ndarray, ...]
#: By the names of the TensorFlow program's variables.
Weights = dict[str, Any]

BATCHES, LENGTHS = 8, 24
ADAM_RATE, ADAM_EPSILON = 2e-5, 1e-6


class Program(NamedTuple):
    inputs: list[tf.Tensor]
    #: The loss, and then what the next step is fed after its batch.
    outputs: list[tf.Tensor]
    train: tf.Operation


class Model(ABC):
    """One model twice over: `program` in TensorFlow 1, and `step` by hand in JAX."""

    #: Whether its batches differ in length.
    varies = False

    @abstractmethod
    def batches(self, rng: np.random.Generator) -> list[Batch]: ...

    @abstractmethod
    def program(self) -> Program: ...

    @abstractmethod
    def slots(self, weights: Weights) -> Any:
        """The optimizer's state before the first `step`."""

    @abstractmethod
    def step(self, weights: Weights, slots: Any, *inputs: jax.Array) -> tuple[Weights, Any, list]:
        """The new weights and slots, and the program's outputs."""

    def carried(self) -> list[np.ndarray]:
        """What the first step is fed after its batch."""
        return []

    def padded(self, batch: Batch) -> Batch:
        """The batch as `step` takes it."""
        return batch


class AdamModel(Model):
    """One that gives its loss in both forms, and is trained by Adam."""

    @abstractmethod
    def graph(self) -> tuple[list[tf.Tensor], tf.Tensor]:
        """The placeholders and the loss."""

    @abstractmethod
    def loss(self, weights: Weights, *inputs: jax.Array) -> jax.Array: ...

    def program(self) -> Program:
        inputs, loss = self.graph()
        optimizer = tf.train.AdamOptimizer(ADAM_RATE, epsilon=ADAM_EPSILON)
        return Program(inputs, [loss], optimizer.minimize(loss))

    def slots(self, weights: Weights) -> Any:
        return jnp.zeros((), jnp.float32), filled(weights, 0), filled(weights, 0)

    def step(self, weights: Weights, slots: Any, *inputs: jax.Array) -> tuple[Weights, Any, list]:
        loss, gradients = jax.value_and_grad(self.loss)(weights, *inputs)
        count, means, squares = slots
        count += 1
        rate = ADAM_RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)
        weights = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) + ADAM_EPSILON), weights, means, squares
        )
        return weights, (count, means, squares), [loss]


class Varying:
    """Batches of words, their counts and labels, each only as long as its longest sentence."""

    varies = True
    vocabulary: int
    batch: int
    shortest: int
    longest: int

    def sentences(self, rng: np.random.Generator, labels: Callable[[Any], Any]) -> list[Batch]:
        batches = []
        for length in rng.permutation(np.linspace(self.shortest, self.longest, LENGTHS, dtype=int)):
            counts = rng.integers(length // 2, length + 1, self.batch, np.int32)
            counts[0] = length
            words = skewed_ids(rng, self.vocabulary, self.batch, length)
            words *= np.arange(length) < counts[:, None]
            batches.append((words, counts, labels(words)))
        return batches

    def padded(self, batch: Batch) -> Batch:
        return tuple(
            np.pad(part, [(0, 0), (0, self.longest - part.shape[1])]) if part.ndim > 1 else part
            for part in batch
        )


def skewed_ids(rng: np.random.Generator, limit: int, *shape: int) -> np.ndarray:
    """Ids that follow Zipf's law, as words and products do, so that a batch repeats some."""
    return (limit ** rng.random(shape) - 1).astype(np.int32)


def filled(weights: Weights, value: float) -> Weights:
    return {name: jnp.full_like(weight, value) for name, weight in weights.items()}


def dense(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]


def cross_entropy(labels: jax.Array, logits: jax.Array) -> jax.Array:
    return jax.nn.logsumexp(logits, -1) - jnp.take_along_axis(logits, labels[..., None], -1)[..., 0]
