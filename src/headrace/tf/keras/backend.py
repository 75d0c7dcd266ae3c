"""`tf.keras.backend`."""

from headrace.graph import name_scope
from headrace.lib.keras.activations import hard_sigmoid
from headrace.lib.keras.backend import *
from headrace.lib.keras.state import *
from headrace.ops.array import (
    gather,
    ones_like,
    reshape,
    shape,
    squeeze,
    stack,
    tile,
    transpose,
    zeros_like,
)
from headrace.ops.basics import stop_gradient
from headrace.ops.math import (
    abs,
    cast,
    cos,
    cumprod,
    cumsum,
    equal,
    exp,
    greater,
    greater_equal,
    less,
    less_equal,
    log,
    maximum,
    minimum,
    not_equal,
    pow,
    round,
    sigmoid,
    sign,
    sin,
    square,
    tanh,
)
from headrace.ops.nn import softplus, softsign
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
