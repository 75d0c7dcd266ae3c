"""Regularizers: functions from a weight to a penalty, or to None for no penalty."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from typing import Any

from headrace.graph import GraphKeys, Tensor, constant, convert_to_tensor, name_scope
from headrace.graph.scopes import add_to_collection, get_collection
from headrace.lib.variables import no_regularizer
from headrace.ops import math, nn

Regularizer = Callable[[Any], Tensor | None]


def _is_zero(scale: Any) -> bool:
    if isinstance(scale, numbers.Integral):
        raise ValueError(f"scale cannot be an integer: {scale}. Write {float(scale)}.")
    if isinstance(scale, numbers.Real) and scale < 0:
        raise ValueError(f"Setting a scale less than 0 on a regularizer: {scale}")
    return isinstance(scale, numbers.Real) and scale == 0


def _scaled(norm: Regularizer, scale: Any, scope: str | None, default_name: str) -> Regularizer:
    def regularizer(weights: Any) -> Tensor:
        with name_scope(scope, default_name, [weights]) as name:
            factor = convert_to_tensor(scale, weights.dtype.base_dtype, "scale")
            return math.multiply(factor, norm(weights), name)

    return no_regularizer if _is_zero(scale) else regularizer


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """`scale` times the sum of absolute values."""
    return _scaled(lambda x: math.reduce_sum(math.abs(x)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """`scale` times half the sum of squares."""
    return _scaled(nn.l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(
    scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None
) -> Regularizer | None:
    """The sum of `l1_regularizer` and `l2_regularizer`."""
    scope = scope or "l1_l2_regularizer"
    if _is_zero(scale_l1):
        return l2_regularizer(scale_l2, scope)
    if _is_zero(scale_l2):
        return l1_regularizer(scale_l1, scope)
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope)


def sum_regularizer(
    regularizer_list: Iterable[Regularizer | None], scope: str | None = None
) -> Regularizer | None:
    """The sum of several regularizers, or None if there are none."""
    regularizers = [regularizer for regularizer in regularizer_list if regularizer is not None]

    def total(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            penalties = [regularizer(weights) for regularizer in regularizers]
            penalties = [penalty for penalty in penalties if penalty is not None]
            return math.add_n(penalties, name) if penalties else None

    return total if regularizers else None


def apply_regularization(regularizer: Regularizer, weights_list: Any = None) -> Tensor:
    """The total penalty on the weights, which is added to `REGULARIZATION_LOSSES` too."""
    weights = weights_list or get_collection(GraphKeys.WEIGHTS)
    if not weights:
        raise ValueError("No weights to regularize. Pass weights_list, or fill GraphKeys.WEIGHTS.")
    with name_scope("get_regularization_penalty", values=weights) as scope:
        penalties = [constant(0.0) if p is None else p for p in map(regularizer, weights)]
        for penalty in penalties:
            if penalty.shape.rank != 0:
                raise ValueError(f"regularizer must return a scalar Tensor, not {penalty}.")
        total = math.add_n(penalties, scope)
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
