"""Models that ignore their features, to compare others with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import nest
from headrace.base.files import AnyPath
from headrace.graph import Tensor
from headrace.lib.estimator.canned import networks
from headrace.lib.estimator.canned.heads.classes import classifier_head
from headrace.lib.estimator.canned.heads.regression import RegressionHead
from headrace.lib.estimator.config import RunConfig
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.spec import EstimatorSpec
from headrace.lib.losses.functions import Reduction
from headrace.lib.train.step_counter import get_global_step
from headrace.lib.variables import get_variable, initializers, variable_scope
from headrace.ops import array

_LEARNING_RATE = 0.3


def _model(head: Any, optimizer: Any) -> Callable[..., EstimatorSpec]:
    def model_fn(features: Any, labels: Any, mode: str) -> EstimatorSpec:
        feature = nest.flatten(features)[0]
        count = array.shape(feature)[0]
        with variable_scope("baseline"):
            bias = get_variable("bias", [head.logits_dimension], initializer=initializers.Zeros())
            logits = bias * array.ones([count, 1])

        def train_op_fn(loss: Tensor) -> Any:
            return networks.optimizer_of(optimizer, _LEARNING_RATE).minimize(
                loss, get_global_step()
            )

        return head.create_estimator_spec(features, mode, logits, labels, train_op_fn=train_op_fn)

    return model_fn


class BaselineClassifier(Estimator):
    """Classifies with a bias alone."""

    def __init__(
        self,
        model_dir: AnyPath | None = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: Any = "Ftrl",
        config: RunConfig | None = None,
        loss_reduction: str = Reduction.SUM,
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        model_fn = _model(head, optimizer)
        super().__init__(model_fn, model_dir, config)


class BaselineRegressor(Estimator):
    """Predicts numbers with a bias alone."""

    def __init__(
        self,
        model_dir: AnyPath | None = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        optimizer: Any = "Ftrl",
        config: RunConfig | None = None,
        loss_reduction: str = Reduction.SUM,
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        model_fn = _model(head, optimizer)
        super().__init__(model_fn, model_dir, config)


class BaselineEstimator(Estimator):
    """A bias alone, under any head."""

    def __init__(
        self,
        head: Any,
        model_dir: AnyPath | None = None,
        optimizer: Any = "Ftrl",
        config: RunConfig | None = None,
    ) -> None:
        model_fn = _model(head, optimizer)
        super().__init__(model_fn, model_dir, config)
