"""The greatest elements of each row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.native import ordering
from headrace.ops import array, math
from headrace.ops.common import known_int, widened
from headrace.ops.natively import natively

_FOUND = "sorted: bool = True, T: reals) -> values: T, indices: int32"
TopK = Op(f"TopK(input: T, *, k: int, {_FOUND}", is_native=True)
TopKV2 = Op(f"TopKV2(input: T, k: int32, *, {_FOUND}", static=["k"], is_native=True)


def _top_shape(x: Fact, k: int | None) -> list[Dims]:
    sizes = dims.with_rank_at_least(x.dims, 1)
    if k is not None and k < 0:
        raise ValueError(f"Need k >= 0, got {k}")
    if sizes is None:
        return [None, None]
    if k is not None and sizes[-1] is not None and sizes[-1] < k:
        raise ValueError(f"input must have at least k columns. Had {sizes[-1]}, needed {k}")
    return [(*sizes[:-1], k)] * 2


@lowerable
def _top(xp: Namespace, x: Array, k: int) -> tuple[Array, Array]:
    """Ties go to the earlier one, and NaN is greatest."""
    # XLA would put -0.0 after 0.0, and a NaN first or last by its sign.
    is_whole = x.dtype.kind in "iu"
    keys = x if is_whole else xp.where(x == 0, 0, xp.where(x == x, x, np.inf))
    if xp.traced:
        columns = xp.lax.top_k(keys, k)[1]
    elif keys.dtype != (wide := widened(keys)).dtype:
        columns = _top(xp, wide, k)[1]
    else:
        columns = np.argsort(~keys if is_whole else -keys, -1, kind="stable")[..., :k]
    return xp.take_along_axis(x, columns, -1), columns


natively(_top)(ordering.greatest)
TopK.shape(lambda x, *, k: _top_shape(x, k))
TopKV2.shape(lambda x, k: _top_shape(x, known_int(k)))
TopK.kernel(lambda xp, x, *, k: _top(xp, x, k))
TopKV2.kernel(lambda xp, x, k: _top(xp, x, k.item()))


@TopK.gradient
@TopKV2.gradient
def _top_gradient(op: Operation, grad: Tensor, _: None) -> list[Tensor | None]:
    shape = array.shape(op.inputs[0])
    starts = math.range(math.reduce_prod(shape[:-1])) * shape[-1]
    positions = op.outputs[1] + array.reshape(starts, array.concat([shape[:-1], [1]], 0))
    flat = array.scatter_nd(
        array.reshape(positions, [-1, 1]), array.reshape(grad, [-1]), [math.reduce_prod(shape)]
    )
    return [array.reshape(flat, shape), None][: len(op.inputs)]


class _Top(NamedTuple):
    values: Tensor
    indices: Tensor


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> _Top:
    """The `k` greatest along the last axis, and their indices. They always come greatest first."""
    return _Top(*TopKV2(input, k, sorted=sorted, name=name))


InTopK = Op(
    "InTopK(predictions: float32, targets: T, *, k: int, T: indices = int32) -> precision: bool"
)
InTopKV2 = Op(
    "InTopKV2(predictions: float32, targets: T, k: T, *, T: indices = int32) -> precision: bool"
)


@InTopK.shape
@InTopKV2.shape
def _in_top_shape(predictions: Fact, targets: Fact, *k: Fact) -> Dims:
    for count in k:
        dims.with_rank(count.dims, 0, "k")
    rows = dims.with_rank(predictions.dims, 2, "predictions")[:1]
    return dims.merge(rows, dims.with_rank(targets.dims, 1, "targets"))


@InTopKV2.kernel
@lowerable
def _in_top(xp: Namespace, predictions: Array, targets: Array, k: Array) -> Array:
    classes = predictions.shape[1]
    if not classes:
        return np.zeros(targets.shape, bool)
    own = xp.take_along_axis(predictions, xp.clip(targets, 0, classes - 1)[:, None], 1)
    comparable = xp.all(xp.isfinite(predictions), 1) & (targets >= 0) & (targets < classes)
    return comparable & (xp.sum(predictions > own, 1) < k)


natively(_in_top)(lambda x, targets, k: ordering.are_among_greatest(x, targets, int(k)))
InTopK.kernel(lambda xp, predictions, targets, *, k: _in_top(xp, predictions, targets, k))


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether fewer than `k` classes beat each target. False for a row that is not all finite."""
    with name_scope(name, "in_top_k", [predictions, targets]):
        return InTopKV2(predictions, targets, k, name=name)


NthElement = Op(
    "NthElement(input: T, n: int32, *, reverse: bool = False, T: reals) -> values: T", static=["n"]
)


@NthElement.shape
def _nth_shape(x: Fact, n: Fact) -> Dims:
    sizes, index = dims.with_rank_at_least(x.dims, 1), known_int(n)
    columns = sizes[-1] if sizes else None
    if index is not None and (index < 0 or (columns is not None and index >= columns)):
        raise ValueError(f"n must be at least 0 and less than the last dimension, but is {index}")
    return None if sizes is None else sizes[:-1]


@NthElement.kernel
def _nth(xp: Namespace, x: Array, n: Array, *, reverse: bool) -> Array:
    index = x.shape[-1] - 1 - int(n) if reverse else int(n)
    return (xp.sort(x) if xp.traced else np.partition(widened(x), index))[..., index]


@NthElement.gradient
def _nth_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None]:
    tied = math.cast(math.equal(op.inputs[0], array.expand_dims(op.outputs[0], -1)), grad.dtype)
    return tied / math.reduce_sum(tied, -1, keepdims=True) * array.expand_dims(grad, -1), None


def nth_element(input: Any, n: Any, reverse: bool = False, name: str | None = None) -> Tensor:
    """What would be at `n` if the last axis were sorted, in descending order with `reverse`."""
    return NthElement(input, n, reverse=reverse, name=name)
