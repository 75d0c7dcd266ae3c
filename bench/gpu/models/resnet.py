"""ResNet-50, with batch norm, weight decay and momentum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from headrace import tf
from jax import lax

from .model import BATCHES, Batch, Model, Program, Weights, cross_entropy, dense, filled

RATE, MOMENTUM, WEIGHT_DECAY = 0.001, 0.9, 1e-4
NORM_MOMENTUM, NORM_EPSILON = 0.9, 1e-5
#: With ones at the end of each block, the first gradients are too chaotic to compare.
LAST_GAMMA = 0.1


@dataclass
class ResNet(Model):
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    side: int = 224
    classes: int = 1000
    batch: int = 64

    def batches(self, rng: np.random.Generator) -> list[Batch]:
        return [
            (
                rng.standard_normal((self.batch, self.side, self.side, 3), np.float32),
                rng.integers(0, self.classes, self.batch, np.int32),
            )
            for _ in range(BATCHES)
        ]

    def _features(self, x: Any, conv: Callable, relu: Callable, pool: Callable) -> Any:
        """The wiring, in either side's layers. Each `conv` ends with its batch norm."""
        x = pool(relu(conv(x, "stem", self.width, 7, 2)))
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                name, width = f"block{stage}_{block}", self.width << stage
                stride = 2 if stage and not block else 1
                shortcut = x if block else conv(x, f"{name}/shortcut", 4 * width, 1, stride)
                x = relu(conv(x, f"{name}/first", width, 1, 1))
                x = relu(conv(x, f"{name}/middle", width, 3, stride))
                x = relu(conv(x, f"{name}/last", 4 * width, 1, 1) + shortcut)
        return x

    def program(self) -> Program:
        def conv(x: tf.Tensor, name: str, filters: int, size: int, stride: int) -> tf.Tensor:
            x = tf.layers.conv2d(x, filters, size, stride, "same", use_bias=False, name=name)
            return tf.layers.batch_normalization(
                x,
                momentum=NORM_MOMENTUM,
                epsilon=NORM_EPSILON,
                gamma_initializer=tf.constant_initializer(LAST_GAMMA if "last" in name else 1),
                training=True,
                name=f"{name}_norm",
            )

        images = tf.placeholder(tf.float32, [None, self.side, self.side, 3])
        labels = tf.placeholder(tf.int32, [None])
        x = self._features(
            images, conv, tf.nn.relu, lambda x: tf.layers.max_pooling2d(x, 3, 2, "same")
        )
        logits = tf.layers.dense(tf.reduce_mean(x, [1, 2]), self.classes, name="logits")
        kernels = [v for v in tf.trainable_variables() if "kernel" in v.name]
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        loss += WEIGHT_DECAY * tf.add_n([tf.nn.l2_loss(kernel) for kernel in kernels])
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train = tf.train.MomentumOptimizer(RATE, MOMENTUM).minimize(loss)
        return Program([images, labels], [loss], train)

    def _loss(self, weights: Weights, images: jax.Array, labels: jax.Array) -> tuple[Any, Weights]:
        statistics = {}

        def conv(x: jax.Array, name: str, filters: int, size: int, stride: int) -> jax.Array:
            kernel, layout = weights[f"{name}/kernel"], ("NHWC", "HWIO", "NHWC")
            x = lax.conv_general_dilated(x, kernel, [stride] * 2, "SAME", dimension_numbers=layout)
            mean, count = x.mean((0, 1, 2)), x.size // filters
            variance = (x * x).mean((0, 1, 2)) - mean * mean
            statistics[f"{name}_norm/moving_mean"] = mean
            statistics[f"{name}_norm/moving_variance"] = variance * (count / (count - 1))
            scale = weights[f"{name}_norm/gamma"] * lax.rsqrt(variance + NORM_EPSILON)
            return (x - mean) * scale + weights[f"{name}_norm/beta"]

        def pool(x: jax.Array) -> jax.Array:
            return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

        x = self._features(images, conv, jax.nn.relu, pool)
        loss = cross_entropy(labels, dense(weights, "logits", x.mean((1, 2)))).mean()
        squares = sum(jnp.sum(w * w) for name, w in weights.items() if "kernel" in name)
        return loss + WEIGHT_DECAY / 2 * squares, statistics

    def slots(self, weights: Weights) -> Any:
        return filled({name: w for name, w in weights.items() if "moving" not in name}, 0)

    def step(self, weights: Weights, slots: Any, *inputs: jax.Array) -> tuple[Weights, Any, list]:
        trained = {name: weights[name] for name in slots}
        (loss, found), gradients = jax.value_and_grad(self._loss, has_aux=True)(trained, *inputs)
        slots = jax.tree.map(lambda v, g: MOMENTUM * v + g, slots, gradients)
        trained = jax.tree.map(lambda w, v: w - RATE * v, trained, slots)
        moving = {n: NORM_MOMENTUM * weights[n] + (1 - NORM_MOMENTUM) * found[n] for n in found}
        return trained | moving, slots, [loss]
