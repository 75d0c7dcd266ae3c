"""Mathematical functions."""

from headrace.ops.math import (
    bessel_i0,
    bessel_i0e,
    bessel_i1,
    bessel_i1e,
    cumulative_logsumexp,
    divide_no_nan,
    l2_normalize,
    multiply_no_nan,
    nextafter,
    polyval,
    reciprocal_no_nan,
    reduce_euclidean_norm,
    reduce_std,
    reduce_variance,
    xdivy,
    xlogy,
    zero_fraction,
)
from headrace.tf._lazy import public_module
from headrace.tf._names.math import *

_FROM_NN = ["in_top_k", "log_softmax", "softmax", "softplus", "softsign", "top_k"]

__getattr__ = public_module(
    __name__,
    {
        **dict.fromkeys(_FROM_NN, "headrace.ops.nn"),
        "invert_permutation": "headrace.ops.array",
        "is_non_decreasing": "headrace.ops.debugging",
        "is_strictly_increasing": "headrace.ops.debugging",
    },
)
