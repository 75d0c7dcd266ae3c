"""Losses of `(y_true, y_pred)`. A function reduces the last axis, and a class the batch too."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.keras import backend
from headrace.ops import array, math, nn

__all__ = [
    "KLD", "MAE", "MAPE", "MSE", "MSLE", "BinaryCrossentropy", "CategoricalCrossentropy", "Hinge",
    "Huber", "KLDivergence", "Loss", "MeanAbsoluteError", "MeanSquaredError",
    "SparseCategoricalCrossentropy", "binary_crossentropy", "categorical_crossentropy",
    "categorical_hinge", "hinge", "kld", "kullback_leibler_divergence", "logcosh", "mae", "mape",
    "mean_absolute_error", "mean_absolute_percentage_error", "mean_squared_error",
    "mean_squared_logarithmic_error", "mse", "msle", "poisson", "sparse_categorical_crossentropy",
    "squared_hinge",
]  # fmt: skip

_EPSILON = backend.epsilon()


def _alike(y_true: Any, y_pred: Any) -> tuple[Tensor, Tensor]:
    predicted = convert_to_tensor(y_pred)
    return math.cast(convert_to_tensor(y_true), predicted.dtype), predicted


def _loss(name: str, each: Callable[[Tensor, Tensor], Tensor], reduce: Any = backend.mean) -> Any:
    def loss(y_true: Any, y_pred: Any) -> Tensor:
        return reduce(each(*_alike(y_true, y_pred)), -1)

    loss.__name__ = name
    loss.__doc__ = f"The {name.replace('_', ' ')} loss of each example, over the last axis."
    return loss


def _log1p(x: Tensor) -> Tensor:
    return math.log1p(math.maximum(x, _EPSILON))


def _margins(y: Tensor, p: Tensor) -> Tensor:
    is_binary = math.reduce_all(math.equal(y, 0) | math.equal(y, 1))
    return math.maximum(1 - array.where_v2(is_binary, 2 * y - 1, y) * p, 0)


def _divergence(y: Tensor, p: Tensor) -> Tensor:
    y, p = (math.clip_by_value(x, _EPSILON, 1) for x in (y, p))
    return y * math.log(y / p)


MSE = mse = mean_squared_error = _loss("mean_squared_error", math.squared_difference)
MAE = mae = mean_absolute_error = _loss("mean_absolute_error", lambda y, p: abs(p - y))
MAPE = mape = mean_absolute_percentage_error = _loss(
    "mean_absolute_percentage_error", lambda y, p: 100 * abs(p - y) / math.maximum(abs(y), _EPSILON)
)
MSLE = msle = mean_squared_logarithmic_error = _loss(
    "mean_squared_logarithmic_error", lambda y, p: math.square(_log1p(p) - _log1p(y))
)
KLD = kld = kullback_leibler_divergence = _loss(
    "kullback_leibler_divergence", _divergence, backend.sum
)
hinge = _loss("hinge", _margins)
squared_hinge = _loss("squared_hinge", lambda y, p: math.square(_margins(y, p)))
poisson = _loss("poisson", lambda y, p: p - y * math.log(p + _EPSILON))
logcosh = _loss("logcosh", lambda y, p: p - y + nn.softplus(2 * (y - p)) - float(np.log(2)))


def categorical_hinge(y_true: Any, y_pred: Any) -> Tensor:
    """How far the true class falls short of leading the others by one."""
    y, p = _alike(y_true, y_pred)
    return math.maximum(backend.max((1 - y) * p, -1) - backend.sum(y * p, -1) + 1, 0)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Tensor:
    """The cross-entropy of one-hot labels."""
    y, p = _alike(y_true, y_pred)
    y = y * (1 - label_smoothing) + label_smoothing / math.cast(array.shape(y)[-1], y.dtype)
    return backend.categorical_crossentropy(y, p, from_logits)


def sparse_categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy of class indices."""
    return backend.sparse_categorical_crossentropy(y_true, y_pred, from_logits, axis)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0
) -> Tensor:
    """The mean cross-entropy of independent labels."""
    y, p = _alike(y_true, y_pred)
    y = y * (1 - label_smoothing) + 0.5 * label_smoothing
    return backend.mean(backend.binary_crossentropy(y, p, from_logits), -1)


class Loss:
    """A subclass defines `call`. `reduction` is "sum", "none", or by default the mean."""

    fn: Any

    def __init__(self, reduction: str = "auto", name: str | None = None) -> None:
        if reduction not in (known := ("auto", "none", "sum", "sum_over_batch_size")):
            raise ValueError(f"Invalid Reduction Key {reduction}. It is one of {known}.")
        self.reduction, self.name = reduction, name

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        y_true, y_pred = convert_to_tensor(y_true), convert_to_tensor(y_pred)
        if y_true.shape.rank and y_pred.shape[y_true.shape.rank :] == [1]:
            y_true = array.expand_dims(y_true, -1)  # or it would broadcast to a square
        return self.fn(y_true, y_pred)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        with name_scope(self.name or type(self).__name__):
            losses = self.call(y_true, y_pred)
            if sample_weight is not None:
                weights = _alike(sample_weight, losses)[0]
                extra = (weights.shape.rank or 0) - (losses.shape.rank or 0)
                losses *= (
                    array.squeeze(weights, -1) if extra > 0 else weights[(..., *[None] * -extra)]
                )
            if self.reduction == "none":
                return losses
            total = math.reduce_sum(losses)
            if self.reduction == "sum":
                return total
            return math.div_no_nan(total, math.cast(array.size(losses), total.dtype))


class MeanSquaredError(Loss):
    """The mean of `(y_pred - y_true) ** 2`."""

    fn = staticmethod(mean_squared_error)


class MeanAbsoluteError(Loss):
    """The mean of `|y_pred - y_true|`."""

    fn = staticmethod(mean_absolute_error)


class Hinge(Loss):
    """How far each prediction falls short of a margin of one."""

    fn = staticmethod(hinge)


class KLDivergence(Loss):
    """The divergence of the predicted distribution from the true one."""

    fn = staticmethod(kullback_leibler_divergence)


class Huber(Loss):
    """Quadratic for errors up to `delta`, and linear beyond."""

    def __init__(
        self, delta: float = 1.0, reduction: str = "auto", name: str = "huber_loss"
    ) -> None:
        super().__init__(reduction, name)
        self.delta = delta

    def fn(self, y_true: Any, y_pred: Any) -> Tensor:
        error = abs(math.subtract(*_alike(y_true, y_pred)))
        near = math.minimum(error, self.delta)
        return near * (error - 0.5 * near)


class _Crossentropy(Loss):
    _function: Any

    def __init__(
        self,
        from_logits: bool = False,
        label_smoothing: Any = 0,
        reduction: str = "auto",
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.fn = partial(self._function, from_logits=from_logits, label_smoothing=label_smoothing)


class BinaryCrossentropy(_Crossentropy):
    """The cross-entropy of independent labels."""

    _function = staticmethod(binary_crossentropy)


class CategoricalCrossentropy(_Crossentropy):
    """The cross-entropy of one-hot labels."""

    _function = staticmethod(categorical_crossentropy)


class SparseCategoricalCrossentropy(Loss):
    """The cross-entropy of class indices."""

    def __init__(
        self, from_logits: bool = False, reduction: str = "auto", name: str | None = None
    ) -> None:
        super().__init__(reduction, name)
        self.fn = partial(sparse_categorical_crossentropy, from_logits=from_logits)
