"""Gradients, as graph ops built from the rule of each op."""

from headrace.ops.gradients.api import (
    AggregationMethod,
    UnconnectedGradients,
    custom_gradient,
    grad_pass_through,
    gradients,
    hessians,
    with_gradient,
)

__all__ = [
    "AggregationMethod",
    "UnconnectedGradients",
    "custom_gradient",
    "grad_pass_through",
    "gradients",
    "hessians",
    "with_gradient",
]
