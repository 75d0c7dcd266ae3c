"""The two ways to train a model, and how far apart they end up."""

import time
from abc import ABC, abstractmethod
from typing import Any

import jax
import numpy as np
from headrace import tf

from .models.model import Batch, Model, Weights

COMPARED_STEPS = 3
LOSS_TOLERANCE = 1e-3
#: An untrained model's loss hardly depends on the model. What it learns does. Rounding alone makes
#: that differ by 2.5% in ResNet-50, since it moves values across the kink of a ReLU.
LEARNT_TOLERANCE = 0.15


class Side(ABC):
    """Each step is fed from the host, and brings its outputs back there."""

    def __init__(self, model: Model, batches: list[Batch]) -> None:
        self._batches, self._carried = batches, model.carried()
        self.losses: list[float] = []

    @abstractmethod
    def _run(self, inputs: list[np.ndarray]) -> list[Any]: ...

    @abstractmethod
    def weights(self) -> Weights: ...

    def train(self, steps: int | None = None) -> float:
        """The seconds for a step, as a mean of so many, or of one pass over the batches."""
        steps, start = steps or len(self._batches), time.perf_counter()
        for _ in range(steps):
            batch = self._batches[len(self.losses) % len(self._batches)]
            loss, *self._carried = self._run([*batch, *self._carried])
            self.losses.append(float(loss))
        return (time.perf_counter() - start) / steps


class InHeadrace(Side):
    def __init__(self, model: Model, batches: list[Batch], device: str = "") -> None:
        super().__init__(model, batches)
        with tf.Graph().as_default(), tf.device(device):
            tf.set_random_seed(0)
            self._program = model.program()
            kept = tf.trainable_variables() + tf.global_variables(".*/moving_")
            self._variables = {variable.op.name: variable for variable in kept}
            self._session = tf.Session()
            self._session.run(tf.global_variables_initializer())

    def _run(self, inputs: list[np.ndarray]) -> list[Any]:
        placeholders, outputs, train = self._program
        return self._session.run([train, *outputs], dict(zip(placeholders, inputs, strict=True)))[
            1:
        ]

    def weights(self) -> Weights:
        return self._session.run(self._variables)


class ByHand(Side):
    def __init__(self, model: Model, batches: list[Batch], weights: Weights) -> None:
        super().__init__(model, [model.padded(batch) for batch in batches])

        def step(*arguments: Any) -> Any:
            with jax.default_matmul_precision("highest"):
                return model.step(*arguments)

        self._step = jax.jit(step, donate_argnums=(0, 1))
        self._weights = jax.device_put(jax.tree.map(np.array, weights))  # a CPU may not copy them
        self._slots = jax.jit(model.slots)(self._weights)

    def _run(self, inputs: list[np.ndarray]) -> list[Any]:
        self._weights, self._slots, outputs = self._step(self._weights, self._slots, *inputs)
        return [np.asarray(output) for output in outputs]

    def weights(self) -> Weights:
        return jax.tree.map(np.array, self._weights)  # a view would keep them from being donated


class Pair:
    """Both sides, from the same weights and with the same batches."""

    def __init__(self, model: Model, device: str = "") -> None:
        batches = model.batches(np.random.default_rng(0))
        self.ours = InHeadrace(model, batches, device)
        self._start = self.ours.weights()
        self.theirs = ByHand(model, batches, self._start)

    def disagreements(self) -> list[str]:
        """Trains each until it has taken the steps that are compared."""
        for side in (self.ours, self.theirs):
            side.train(COMPARED_STEPS - len(side.losses))
        found, ours, theirs = [], self.ours.losses, self.theirs.losses
        if not np.allclose(ours, theirs, rtol=LOSS_TOLERANCE, atol=0):
            found.append(f"its losses are {ours}, but {theirs} by hand")
        gaps = self._gaps()
        if wrong := [name for name, gap in gaps.items() if not gap <= LEARNT_TOLERANCE]:
            worst = max(wrong, key=gaps.__getitem__)
            found.append(f"{len(wrong)} variables learn otherwise, {worst} by {gaps[worst]:.0%}")
        return found

    def _gaps(self) -> dict[str, float]:
        """How much each variable differs, as a share of how far it has moved."""
        ours, theirs = self.ours.weights(), self.theirs.weights()
        moved = {name: np.linalg.norm(theirs[name] - self._start[name]) for name in ours}
        # Some move by rounding errors alone, such as the bias of attention's keys.
        least = 0.05 * np.median(list(moved.values()))
        return {n: np.linalg.norm(ours[n] - theirs[n]) / max(moved[n], least) for n in ours}
