"""Activations, embeddings, masks, noise and normalization."""

# Each `call` names its own arguments.
# mypy: disable-error-code="override"

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import Tensor
from headrace.lib.keras import backend
from headrace.lib.keras.base import Layer
from headrace.lib.variables import variable_creator_scope
from headrace.ops import array, math, nn, random

__all__ = [
    "ELU", "Activation", "Embedding", "GaussianNoise", "Lambda", "LayerNormalization", "LeakyReLU",
    "Masking", "PReLU", "ReLU", "Softmax",
]  # fmt: skip


class Configured(Layer):
    """A layer whose constructor's arguments are its attributes and its config."""

    if TYPE_CHECKING:  # the attributes come from `_configure`

        def __getattr__(self, name: str) -> Any: ...

    def _start(self, given: dict[str, Any]) -> None:
        super().__init__(**given["kwargs"])
        self._configure(given)

    def _add_configured(self, name: str, shape: Any, prefix: str = "") -> Any:
        options = ("initializer", "regularizer", "constraint")
        given = {option: getattr(self, f"{prefix or name}_{option}") for option in options}
        return self.add_weight(name, shape, **given)


class _KeepsShape(Configured):
    supports_masking = True

    def compute_output_shape(self, input_shape: Any) -> Any:
        return as_shape(input_shape)


class Activation(_KeepsShape):
    """Applies an activation, given as a function or by name."""

    def __init__(self, activation: Any, **kwargs: Any) -> None:
        self._start(locals())

    def call(self, inputs: Any) -> Tensor:
        return self.activation(inputs)


class ReLU(_KeepsShape):
    """A rectifier, optionally with a ceiling, a threshold and a slope below it."""

    def __init__(
        self, max_value: Any = None, negative_slope: float = 0, threshold: float = 0, **kwargs: Any
    ) -> None:
        self._start(locals())

    def call(self, inputs: Any) -> Tensor:
        return backend.relu(inputs, self.negative_slope, self.max_value, self.threshold)


class LeakyReLU(_KeepsShape):
    """`x` where it is positive, and `alpha * x` elsewhere."""

    def __init__(self, alpha: float = 0.3, **kwargs: Any) -> None:
        self._start(locals())

    def call(self, inputs: Any) -> Tensor:
        return nn.leaky_relu(inputs, self.alpha)


class ELU(_KeepsShape):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        self._start(locals())

    def call(self, inputs: Any) -> Tensor:
        return backend.elu(inputs, self.alpha)


class Softmax(_KeepsShape):
    """Probabilities along an axis, from logits."""

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        self._start(locals())

    def call(self, inputs: Any) -> Tensor:
        return nn.softmax(inputs, self.axis)


class PReLU(_KeepsShape):
    """A leaky ReLU that learns its slopes, which are shared along `shared_axes`."""

    def __init__(
        self,
        alpha_initializer: Any = "zeros",
        alpha_regularizer: Any = None,
        alpha_constraint: Any = None,
        shared_axes: Any = None,
        **kwargs: Any,
    ) -> None:
        self._start(locals())

    def build(self, input_shape: Any) -> None:
        shared = [self.shared_axes] if isinstance(self.shared_axes, int) else self.shared_axes or ()
        sizes = [1 if axis in shared else size for axis, size in enumerate(input_shape)]
        self.alpha = self._add_configured("alpha", sizes[1:])

    def call(self, inputs: Any) -> Tensor:
        return nn.relu(inputs) - self.alpha * nn.relu(-inputs)


class GaussianNoise(_KeepsShape):
    """Adds noise, in training only."""

    def __init__(self, stddev: float, **kwargs: Any) -> None:
        self._start(locals())

    def call(self, inputs: Any, training: Any = None) -> Tensor:
        def noisy() -> Tensor:
            return random.random_normal(array.shape(inputs), inputs, self.stddev, inputs.dtype)

        return backend.in_train_phase(noisy, inputs, training)


class LayerNormalization(_KeepsShape):
    """Normalizes each example by its own mean and variance along `axis`."""

    def __init__(
        self,
        axis: Any = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        self._start(locals())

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


class Masking(_KeepsShape):
    """Marks as padding, and zeroes, the steps whose features all equal `mask_value`."""

    def __init__(self, mask_value: Any = 0.0, **kwargs: Any) -> None:
        self._start(locals())

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor:
        return math.reduce_any(math.not_equal(inputs, self.mask_value), -1)

    def call(self, inputs: Any) -> Tensor:
        return inputs * math.cast(array.expand_dims(self.compute_mask(inputs), -1), inputs.dtype)


class Embedding(Configured):
    """A vector for each id. With `mask_zero`, id 0 is padding."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        activity_regularizer: Any = None,
        embeddings_constraint: Any = None,
        mask_zero: bool = False,
        input_length: int | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs = {"dtype": backend.floatx(), "input_shape": (input_length,)} | kwargs
        self._start(locals())

    def build(self, input_shape: Any) -> None:
        self.embeddings = self._add_configured("embeddings", [self.input_dim, self.output_dim])

    def compute_mask(self, inputs: Any, mask: Any = None) -> Tensor | None:
        return math.not_equal(inputs, 0) if self.mask_zero else None

    def call(self, inputs: Any) -> Tensor:
        if inputs.dtype not in (dtypes.int32, dtypes.int64):
            inputs = math.cast(inputs, dtypes.int32)
        return nn.embedding_lookup(self.embeddings, inputs)


class Lambda(Configured):
    """A function as a layer. Shapes are inferred, so `output_shape` is only a hint."""

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        mask: Any = None,
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self._start({"function": function, "mask": mask, "arguments": arguments, "kwargs": kwargs})
        self._made: dict[tuple[str, int], Any] = {}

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
