"""The heads of `tf.contrib.estimator`. Unlike the canned models', they average their losses."""

from __future__ import annotations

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
from headrace.lib.signatures import with_defaults


def _averaging(make: type) -> Callable[..., Any]:
    head = with_defaults(make, loss_reduction=Reduction.SUM_OVER_BATCH_SIZE)
    head.__doc__ = make.__doc__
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
