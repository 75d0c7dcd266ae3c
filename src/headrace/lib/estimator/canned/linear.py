"""Linear models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.estimator.canned import networks
from headrace.lib.estimator.canned.heads.classes import classifier_head
from headrace.lib.estimator.canned.heads.regression import RegressionHead
from headrace.lib.estimator.config import RunConfig
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.spec import EstimatorSpec
from headrace.lib.losses.functions import Reduction
from headrace.lib.variables import variable_scope

_LEARNING_RATE = 0.2


def _model(
    head: Any,
    feature_columns: Iterable[Any],
    optimizer: Any,
    partitioner: Any,
    sparse_combiner: str,
) -> Callable[..., EstimatorSpec]:
    columns = tuple(feature_columns or ())

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        parts = partitioner or networks.partitioner(config, networks.LARGE_SLICE)
        with variable_scope("linear", partitioner=parts):
            logit_fn = networks.linear_logit_fn_builder(
                head.logits_dimension, columns, sparse_combiner
            )
            logits = logit_fn(features)
            made = networks.optimizer_of(
                optimizer or "Ftrl", networks.linear_rate(columns, _LEARNING_RATE)
            )
            return head.create_estimator_spec(features, mode, logits, labels, optimizer=made)

    return model_fn


class LinearClassifier(Estimator):
    """Classifies with a weight for each id and each number."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: Any = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        model_fn = _model(head, feature_columns, optimizer, partitioner, sparse_combiner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class LinearRegressor(Estimator):
    """Predicts numbers with a weight for each id and each number."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        optimizer: Any = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Any = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        model_fn = _model(head, feature_columns, optimizer, partitioner, sparse_combiner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class LinearEstimator(Estimator):
    """A weight for each id and each number, under any head."""

    def __init__(
        self,
        head: Any,
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        optimizer: Any = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Any = None,
        sparse_combiner: str = "sum",
    ) -> None:
        model_fn = _model(head, feature_columns, optimizer, partitioner, sparse_combiner)
        super().__init__(model_fn, model_dir, config)
