"""The heads of `tf.contrib.estimator`. Unlike the canned models', they average their losses."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from headrace.lib.estimator.canned.heads.classes import BinaryHead, MultiClassHead, MultiLabelHead
from headrace.lib.estimator.canned.heads.multi import MultiHead
from headrace.lib.estimator.canned.heads.regression import (
    RegressionHead,
    logistic_regression_head,
    poisson_regression_head,
)
from headrace.lib.losses.functions import Reduction


def _averaging(make: type) -> Callable[..., Any]:
    parameters = dict(inspect.signature(make).parameters)
    averaged = parameters["loss_reduction"].replace(default=Reduction.SUM_OVER_BATCH_SIZE)
    signature = inspect.Signature(list((parameters | {"loss_reduction": averaged}).values()))

    def head(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        return make(**given.arguments)

    head.__doc__, head.__signature__ = make.__doc__, signature  # type: ignore[attr-defined]
    return head


binary_classification_head = _averaging(BinaryHead)
multi_class_head = _averaging(MultiClassHead)
regression_head = _averaging(RegressionHead)
multi_label_head = MultiLabelHead
multi_head = MultiHead

__all__ = [
    "binary_classification_head", "logistic_regression_head", "multi_class_head", "multi_head",
    "multi_label_head", "poisson_regression_head", "regression_head",
]  # fmt: skip
