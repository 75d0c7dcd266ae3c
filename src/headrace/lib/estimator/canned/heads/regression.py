"""The heads of regressors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, control_dependencies
from headrace.lib import metrics
from headrace.lib.estimator.canned.heads.base import Head, Tensors
from headrace.lib.estimator.export.outputs import RegressionOutput
from headrace.lib.losses.functions import Reduction
from headrace.ops import debugging, math, nn


class RegressionHead(Head):
    """Squared error, or `loss_fn`. Predictions are the logits, or `inverse_link_fn` of them."""

    def __init__(
        self,
        weight_column: Any = None,
        label_dimension: int = 1,
        loss_reduction: str = Reduction.SUM,
        loss_fn: Callable[..., Tensor] | None = None,
        inverse_link_fn: Callable[[Tensor], Tensor] | None = None,
        name: str | None = None,
    ) -> None:
        if label_dimension < 1:
            raise ValueError(f"Invalid label_dimension {label_dimension}.")
        super().__init__(label_dimension, weight_column, loss_reduction, loss_fn, name)
        self._inverse_link_fn = inverse_link_fn

    def predictions(self, logits: Tensor) -> Tensors:
        if self._inverse_link_fn is None:
            return {"predictions": logits}
        return {"predictions": self._inverse_link_fn(logits), "logits": logits}

    def exports(self, predictions: Tensors) -> dict[str, Any]:
        return {"regression": RegressionOutput(predictions["predictions"])}

    def processed(self, labels: Any, logits: Tensor) -> Tensor:
        labels = self.dense_labels(labels, logits, self.logits_dimension)
        if labels.dtype is dtypes.string:
            raise ValueError("A regressor's labels must be numbers, but these are strings.")
        return math.cast(labels, dtypes.float32)

    def losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return math.squared_difference(logits, labels)

    def metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        return {
            "prediction/mean": metrics.mean(predictions["predictions"], weights),
            "label/mean": metrics.mean(labels, weights),
        }


def poisson_regression_head(
    weight_column: Any = None,
    label_dimension: int = 1,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    compute_full_loss: bool = True,
    name: str | None = None,
) -> RegressionHead:
    """For counts: the logits are the logarithms of their means."""

    def loss(labels: Tensor, logits: Tensor) -> Tensor:
        return nn.log_poisson_loss(labels, logits, compute_full_loss)

    return RegressionHead(weight_column, label_dimension, loss_reduction, loss, math.exp, name)


def logistic_regression_head(
    weight_column: Any = None,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    name: str | None = None,
) -> RegressionHead:
    """For labels between 0 and 1."""

    def loss(labels: Tensor, logits: Tensor) -> Tensor:
        fits = math.reduce_all((labels >= 0) & (labels <= 1))
        with control_dependencies([debugging.Assert(fits, ["Labels must be in range [0, 1]"])]):
            return nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    return RegressionHead(weight_column, 1, loss_reduction, loss, math.sigmoid, name)
