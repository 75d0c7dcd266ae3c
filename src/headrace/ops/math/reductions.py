"""Reducing a tensor along some of its axes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from math import prod
from typing import Any, Protocol

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    constant,
    convert_to_tensor,
    dims,
    value_of,
)
from headrace.graph.batching import along_axes
from headrace.graph.scopes import graph_of
from headrace.ops import array, math
from headrace.ops.common import either, reduced_dims, widened
from headrace.ops.math.casts import cast
from headrace.ops.math.elementwise import is_integer, published
from headrace.ops.math.logic import equal


def listed_axes(axes: Array, rank: int) -> list[int]:
    """The axes of a reduction in their given order, checked and counted from the front."""
    listed = axes.ravel().tolist()
    for axis in listed:
        if not -rank <= axis < rank:
            raise ValueError(f"Invalid reduction dimension {axis} for input with {rank} dimensions")
    return [axis % rank for axis in listed]


def _normalised(axes: Array, rank: int) -> tuple[int, ...]:
    return tuple(sorted(set(listed_axes(axes, rank))))


def _reduced_shape(input: Fact, reduction_indices: Fact, *, keep_dims: bool) -> Dims:
    if reduction_indices.dims is not None and len(reduction_indices.dims) > 1:
        raise ValueError(f"Shape must be at most rank 1 but is rank {len(reduction_indices.dims)}")
    if input.dims is None:
        return None
    value = value_of(reduction_indices)
    if value is None:
        return dims.unknown(len(input.dims)) if keep_dims else None
    return reduced_dims(input.dims, listed_axes(value, len(input.dims)), keep_dims)


def _reduction(name: str, types: str, reduce: Callable[..., Array], is_plain: bool = True) -> Op:
    """`reduce(xp, x, axis=, keepdims=)` is the kernel. A plain one of one element is that."""
    element, declared = ("bool", "") if types == "bool" else ("T", f"T: {types}, ")
    op = Op(
        f"{name}(input: {element}, reduction_indices: Tidx, *, keep_dims: bool = False, "
        f"{declared}Tidx: indices = int32) -> output: {element}",
        static=("reduction_indices",),
        idle_in_same_shape=is_plain,
    )
    op.shape(_reduced_shape)
    op.batched(along_axes)

    @op.kernel
    def kernel(xp: Namespace, input: Array, axes: Array, *, keep_dims: bool) -> Array:
        axis = _normalised(axes, input.ndim)
        if not axis and is_plain:
            return input
        return reduce(xp, widened(input), axis=axis, keepdims=keep_dims)

    return op


def _sum(xp: Namespace, x: Array, **where: Any) -> Array:
    return xp.sum(x, dtype=x.dtype, **where)


def _mean(xp: Namespace, x: Array, **where: Any) -> Array:
    count = prod(x.shape[axis] for axis in where["axis"])
    if not is_integer(x):
        return _sum(xp, x, **where) / count
    total = xp.sum(x, dtype=f"{x.dtype.kind}8", **where)
    return math.truncated_quotient(xp, total, xp.known(max(count, 1), total.dtype))


def _max(xp: Namespace, x: Array, **where: Any) -> Array:
    return xp.max(x, initial=np.iinfo(x.dtype).min if is_integer(x) else -np.inf, **where)


def _min(xp: Namespace, x: Array, **where: Any) -> Array:
    return xp.min(x, initial=np.iinfo(x.dtype).max if is_integer(x) else np.inf, **where)


Sum = _reduction("Sum", "numbers", _sum)
Mean = _reduction("Mean", "numbers", _mean)
Prod = _reduction("Prod", "numbers", lambda xp, x, **where: xp.prod(x, dtype=x.dtype, **where))
Max = _reduction("Max", "reals", _max)
Min = _reduction("Min", "reals", _min)
All = _reduction("All", "bool", lambda xp, x, **where: xp.all(x, **where))
Any_ = _reduction("Any", "bool", lambda xp, x, **where: xp.any(x, **where))
EuclideanNorm = _reduction(
    "EuclideanNorm",
    "numbers",
    lambda xp, x, **where: xp.sqrt(_sum(xp, x * x.conj(), **where)),
    is_plain=False,
)


def _static_axes(op: Operation) -> tuple[int, ...] | None:
    x, axes = op.inputs
    value = value_of(axes)
    return None if value is None or x.dims is None else _normalised(value, len(x.dims))


def _aligned(op: Operation, reduced: Any) -> Tensor:
    """`reduced`, which is shaped like the result of `op`, made to broadcast against its input."""
    reduced = convert_to_tensor(reduced)
    if op.attrs["keep_dims"] or op.outputs[0].dims == ():
        return reduced
    axes = _static_axes(op)
    if axes is None:
        x = op.inputs[0]
        rank = array.rank(x)
        listed = array.reshape(cast(op.inputs[1], dtypes.int32), [-1, 1]) % math.maximum(rank, 1)
        is_reduced = reduce_any(equal(listed, math.range(rank)), 0)
        return array.reshape(reduced, array.where_v2(is_reduced, 1, array.shape(x)))
    leading = sum(position == axis for position, axis in enumerate(axes))
    for axis in axes[leading:]:
        reduced = array.expand_dims(reduced, axis - leading)
    return reduced


def _spread(op: Operation, grad: Any) -> Tensor:
    return array.broadcast_to(_aligned(op, grad), array.shape(op.inputs[0]))


Sum.gradient(lambda op, grad: (_spread(op, grad), None))


@Mean.gradient
def _mean_gradient(op: Operation, grad: Any) -> tuple[Tensor, None]:
    x, axes = op.inputs[0], _static_axes(op)
    count: Any = None
    if axes is not None and x.dims is not None:
        count = dims.product(x.dims[axis] for axis in axes)
    if count is None:
        count = array.size(x, out_type=dtypes.int64)
        if op.outputs[0].dims != ():
            count //= math.maximum(array.size(op.outputs[0], out_type=dtypes.int64), 1)
        count = cast(count, x.dtype)
    return _spread(op, math.realdiv(grad, count)), None


@Max.gradient
@Min.gradient
def _extreme_gradient(op: Operation, grad: Any) -> tuple[Tensor, None]:
    """Ties share the gradient equally."""
    x, axes = op.inputs
    chosen = cast(equal(_aligned(op, op.outputs[0]), x), x.dtype)
    return math.realdiv(chosen, Sum(chosen, axes, keep_dims=True)) * _aligned(op, grad), None


@Prod.gradient
def _product_gradient(op: Operation, grad: Any) -> tuple[Tensor, None]:
    x, axes = op.inputs[0], _static_axes(op)
    grad = _spread(op, grad)
    if axes is None:
        return grad * math.conj(_other_factors(x, op.inputs[1])), None
    x = math.conj(x)
    for axis in axes:
        before = math.cumprod(x, axis, exclusive=True)
        after = math.cumprod(x, axis, exclusive=True, reverse=True)
        grad *= before * after
        x = Prod(x, axis, keep_dims=True)
    return grad, None


def _other_factors(x: Tensor, axes: Tensor) -> Tensor:
    """For each element, the product of the others, when the axes are not known in advance."""
    is_zero = cast(equal(x, 0), x.dtype)
    nonzero, zeros = math.masked(~equal(x, 0), x, 1), math.masked(equal(x, 0), x)
    other_zeros = Sum(is_zero, axes, keep_dims=True) - is_zero
    # One other zero stays a factor, so that this has its derivative.
    lone_zero = math.masked(equal(other_zeros, 1), Sum(zeros, axes, keep_dims=True) - zeros)
    rest = math.realdiv(Prod(nonzero, axes, keep_dims=True), nonzero)
    return array.where_v2(equal(other_zeros, 0), rest, rest * lone_zero)


@EuclideanNorm.gradient
def _norm_gradient(op: Operation, grad: Any) -> tuple[Tensor, None]:
    return op.inputs[0] * _aligned(op, grad / op.outputs[0]), None


def _reduce(op: Op, x: Any, axis: Any, keepdims: bool | None, name: str | None) -> Tensor:
    keepdims = bool(keepdims)
    if axis is not None:
        return op(x, axis, keep_dims=keepdims, name=name)
    x = convert_to_tensor(x)
    with graph_of([x]).as_default():
        if x.dims is None:
            axis = math.range(array.rank(x))
        else:
            axis = constant(np.arange(len(x.dims), dtype=np.int32))
    result = op(x, axis, keep_dims=keepdims, name=name)
    if not keepdims:
        result.set_shape(())
    return result


class Reduction(Protocol):
    def __call__(
        self,
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor: ...


def reduction_function(reduce: Op | Callable[..., Tensor], public_name: str, doc: str) -> Reduction:
    """The public form, old keywords included, of an op or of `reduce(x, axis, keepdims, name)`."""
    build = functools.partial(_reduce, reduce) if isinstance(reduce, Op) else reduce

    def function(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = either("axis", axis, "reduction_indices", reduction_indices)
        return build(input_tensor, axis, either("keepdims", keepdims, "keep_dims", keep_dims), name)

    return published(function, public_name, f"{doc} along `axis`, or over all elements.")


reduce_sum = reduction_function(Sum, "reduce_sum", "The sum")
reduce_mean = reduction_function(Mean, "reduce_mean", "The mean, truncated for integers,")
reduce_prod = reduction_function(Prod, "reduce_prod", "The product")
reduce_max = reduction_function(Max, "reduce_max", "The greatest value")
reduce_min = reduction_function(Min, "reduce_min", "The least value")
reduce_all = reduction_function(All, "reduce_all", "Whether all are true")
reduce_any = reduction_function(Any_, "reduce_any", "Whether any is true")


def reduce_euclidean_norm(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The square root of the sum of squared magnitudes."""
    return _reduce(EuclideanNorm, input_tensor, axis, keepdims, name)
