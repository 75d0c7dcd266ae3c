"""Reductions that are made of other ops."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array
from headrace.ops.basics import stop_gradient
from headrace.ops.common import either
from headrace.ops.math.arithmetic import add, masked, maximum, multiply
from headrace.ops.math.casts import cast
from headrace.ops.math.division import realdiv
from headrace.ops.math.logic import is_finite, not_equal
from headrace.ops.math.reductions import reduce_max, reduce_mean, reduce_sum, reduction_function
from headrace.ops.math.unary import exp, log, rsqrt, sqrt, square


def _logsumexp(x: Any, axis: Any, keepdims: bool | None, name: str | None) -> Tensor:
    with name_scope(name, "ReduceLogSumExp", [x]):
        x = convert_to_tensor(x)
        greatest = reduce_max(x, axis, keepdims=True)
        shift = stop_gradient(masked(is_finite(greatest), greatest))
        result = log(reduce_sum(exp(x - shift), axis, keepdims))
        return add(result, shift if keepdims else reduce_max(shift, axis))


reduce_logsumexp = reduction_function(
    _logsumexp, "reduce_logsumexp", "`log(sum(exp(x)))`, safe from overflow,"
)


def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The mean squared distance from the mean."""
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        return reduce_mean(square(x - reduce_mean(x, axis, keepdims=True)), axis, keepdims)


def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The standard deviation of the elements themselves, with no correction for sampling."""
    with name_scope(name, "reduce_std", [input_tensor]):
        return sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Tensor:
    """How many elements are not zero, false or the empty string."""
    x = either("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input_tensor")
        nonzero = cast(not_equal(x, array.zeros([], x.dtype)), dtypes.int64)
        return cast(reduce_sum(nonzero, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """The share of elements that are zero; NaN if there are none."""
    with name_scope(name, "zero_fraction", [value]):
        value = convert_to_tensor(value, name="value")
        size = array.size(value, out_type=dtypes.int64)
        zeros = size - count_nonzero(value)
        return realdiv(cast(zeros, dtypes.float32), cast(size, dtypes.float32), "fraction")


def l2_normalize(
    x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    """`x` scaled to unit length along `axis`. `epsilon` is a floor on the squared length."""
    axis = either("axis", axis, "dim", dim)
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squared_length = reduce_sum(square(x), axis, keepdims=True)
        return multiply(x, rsqrt(maximum(squared_length, epsilon)), scope)
