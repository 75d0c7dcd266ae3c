"""The top-level names for control flow, gradients and sessions."""

from headrace.ops.control import (
    TensorArray,
    TensorArraySpec,
    case,
    cond,
    foldl,
    foldr,
    map_fn,
    scan,
    switch_case,
    while_loop,
)
from headrace.ops.functions import function
from headrace.ops.gradients import (
    AggregationMethod,
    UnconnectedGradients,
    custom_gradient,
    grad_pass_through,
    gradients,
    hessians,
)
from headrace.runtime.session.session import InteractiveSession, Session
