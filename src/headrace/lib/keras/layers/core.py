"""Activations, embeddings, masks, noise and normalization."""

# Each `call` names its own arguments.
# mypy: disable-error-code="override"

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import Tensor
from headrace.lib.keras import backend
from headrace.lib.keras.base import Layer
from headrace.lib.keras.configs import declared
from headrace.lib.variables import variable_creator_scope
from headrace.ops import array, math, nn, random

__all__ = [
    "ELU", "Activation", "Embedding", "GaussianNoise", "Lambda", "LayerNormalization", "LeakyReLU",
    "Masking", "PReLU", "ReLU", "Softmax",
]  # fmt: skip


@declared
class Activation(Layer):
    """Applies an activation, given as a function or by name."""

    activation: Any

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any) -> Tensor:
        return self.activation(inputs)


@declared
class ReLU(Layer):
    """A rectifier, optionally with a ceiling, a threshold and a slope below it."""

    max_value: Any = None
    negative_slope: float = 0
    threshold: float = 0

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any) -> Tensor:
        return backend.relu(inputs, self.negative_slope, self.max_value, self.threshold)


@declared
class LeakyReLU(Layer):
    """`x` where it is positive, and `alpha * x` elsewhere."""

    alpha: float = 0.3

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any) -> Tensor:
        return nn.leaky_relu(inputs, self.alpha)


@declared
class ELU(Layer):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    alpha: float = 1.0

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any) -> Tensor:
        return backend.elu(inputs, self.alpha)


@declared
class Softmax(Layer):
    """Probabilities along an axis, from logits."""

    axis: int = -1

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any) -> Tensor:
        return nn.softmax(inputs, self.axis)


@declared
class PReLU(Layer):
    """A leaky ReLU that learns its slopes, which are shared along `shared_axes`."""

    alpha_initializer: Any = "zeros"
    alpha_regularizer: Any = None
    alpha_constraint: Any = None
    shared_axes: Any = None

    supports_masking = _keeps_shape = True

    def build(self, input_shape: Any) -> None:
        shared = [self.shared_axes] if isinstance(self.shared_axes, int) else self.shared_axes or ()
        sizes = [1 if axis in shared else size for axis, size in enumerate(input_shape)]
        self.alpha = self._add_configured("alpha", sizes[1:])

    def call(self, inputs: Any) -> Tensor:
        return nn.relu(inputs) - self.alpha * nn.relu(-inputs)


@declared
class GaussianNoise(Layer):
    """Adds noise, in training only."""

    stddev: float

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any, training: Any = None) -> Tensor:
        def noisy() -> Tensor:
            return random.random_normal(array.shape(inputs), inputs, self.stddev, inputs.dtype)

        return backend.in_train_phase(noisy, inputs, training)


@declared
class LayerNormalization(Layer):
    """Normalizes each example by its own mean and variance along `axis`."""

    axis: Any = -1
    epsilon: float = 1e-3
    center: bool = True
    scale: bool = True
    beta_initializer: Any = "zeros"
    gamma_initializer: Any = "ones"
    beta_regularizer: Any = None
    gamma_regularizer: Any = None
    beta_constraint: Any = None
    gamma_constraint: Any = None

    supports_masking = _keeps_shape = True

    def build(self, input_shape: Any) -> None:
        sizes = as_shape(input_shape).as_list()
        axes = [self.axis] if isinstance(self.axis, int) else self.axis
        self._axes = [axis % len(sizes) for axis in axes]
        self._spread = [size if axis in self._axes else 1 for axis, size in enumerate(sizes)]
        shape = [sizes[axis] for axis in self._axes]
        self.gamma = self._add_configured("gamma", shape) if self.scale else None
        self.beta = self._add_configured("beta", shape) if self.center else None

    def call(self, inputs: Any) -> Tensor:
        mean, variance = nn.moments(inputs, self._axes, keep_dims=True)
        beta, gamma = (
            w if w is None else array.reshape(w, self._spread) for w in (self.beta, self.gamma)
        )
        return nn.batch_normalization(inputs, mean, variance, beta, gamma, self.epsilon)


@declared
class Masking(Layer):
    """Marks as padding, and zeroes, the steps whose features all equal `mask_value`."""

    mask_value: Any = 0.0

    supports_masking = _keeps_shape = True

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor:
        return math.reduce_any(math.not_equal(inputs, self.mask_value), -1)

    def call(self, inputs: Any) -> Tensor:
        return inputs * math.cast(array.expand_dims(self.compute_mask(inputs), -1), inputs.dtype)


@declared
class Embedding(Layer):
    """A vector for each id. With `mask_zero`, id 0 is padding."""

    input_dim: int
    output_dim: int
    embeddings_initializer: Any = "uniform"
    embeddings_regularizer: Any = None
    activity_regularizer: Any = None
    embeddings_constraint: Any = None
    mask_zero: bool = False
    input_length: int | None = None

    def _settle(self) -> None:
        self._dtype = self._dtype or backend.floatx()
        self._batch_input_shape = self._batch_input_shape or (self._batch_size, self.input_length)

    def build(self, input_shape: Any) -> None:
        self.embeddings = self._add_configured("embeddings", [self.input_dim, self.output_dim])

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor | None:
        return math.not_equal(inputs, 0) if self.mask_zero else None

    def call(self, inputs: Any) -> Tensor:
        if inputs.dtype not in (dtypes.int32, dtypes.int64):
            inputs = math.cast(inputs, dtypes.int32)
        return nn.embedding_lookup(self.embeddings, inputs)


class Lambda(Layer):
    """A function as a layer. `output_shape` is an example's, or a function of the input shape."""

    _config_names = ("function", "mask", "arguments")

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        mask: Any = None,
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.function, self.mask, self.arguments = function, mask, arguments
        self._output_shape = output_shape
        self._made: dict[tuple[str, int], Any] = {}

    def compute_output_shape(self, input_shape: Any) -> Any:
        if self._output_shape is None:
            return super().compute_output_shape(input_shape)
        if callable(self._output_shape):
            return as_shape(self._output_shape(input_shape))
        first = input_shape[0] if isinstance(input_shape, list) else input_shape
        return as_shape(first)[:1].concatenate(self._output_shape)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self.mask(inputs, mask) if callable(self.mask) else self.mask

    def call(self, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        takes = inspect.signature(self.function).parameters
        told = {k: v for k, v in {"mask": mask, "training": training}.items() if k in takes}
        counts: Counter[str] = Counter()

        def create_once(create: Callable[..., Any], **options: Any) -> Any:
            """Variables that the function makes are the layer's, and a later call reuses them."""
            counts[options["name"]] += 1
            key = options["name"], counts[options["name"]]
            if key not in self._made:
                self._made[key] = create(**options)
                self._track([self._made[key]])
            return self._made[key]

        with variable_creator_scope(create_once):
            return self.function(inputs, **told | (self.arguments or {}))
