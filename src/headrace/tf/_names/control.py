"""The top-level names for control flow, gradients and sessions."""

from headrace.ops.control import case, cond, switch_case
from headrace.ops.gradients import (
    AggregationMethod,
    UnconnectedGradients,
    custom_gradient,
    grad_pass_through,
    gradients,
    hessians,
)
from headrace.runtime.session import InteractiveSession, Session
