"""Asking for a tensor's shape, and arithmetic on shape vectors."""

from __future__ import annotations

import math as scalar_math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Tensor,
    as_dims,
    constant,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.batching import Shared
from headrace.graph.facts import UNKNOWN
from headrace.graph.sparse import is_sparse
from headrace.ops import math

_OUT_TYPE = "out_type: indices = int32"


def _sizes(fact: Fact) -> np.ndarray | None:
    if fact.dims is None:
        return None
    return np.array([UNKNOWN if size is None else size for size in fact.dims], np.int64)


def _length(fact: Fact) -> Dims:
    return (None if fact.dims is None else len(fact.dims),)


Shape = Op(
    f"Shape(input: T, *, {_OUT_TYPE}) -> output: out_type", shape_only=["input"], takes_little=True
)
Shape.shape(_length)
Shape.fold(_sizes)
Shape.kernel(lambda xp, x, *, out_type: xp.known(x.shape, out_type.numpy))
Shape.batched(lambda site, x: Shared(np.array(x.shape[1:])))

ShapeN = Op(f"ShapeN(input: N * T, *, {_OUT_TYPE}) -> output: N * out_type", shape_only=["input"])
ShapeN.shape(lambda facts: [_length(fact) for fact in facts])
ShapeN.fold(lambda facts: [_sizes(fact) for fact in facts])
ShapeN.kernel(lambda xp, xs, *, out_type: [xp.known(x.shape, out_type.numpy) for x in xs])
ShapeN.batched(lambda site, xs: [Shared(np.array(x.shape[1:])) for x in xs])

Size = Op(
    f"Size(input: T, *, {_OUT_TYPE}) -> output: out_type", shape_only=["input"], takes_little=True
)
Size.shape(lambda x: ())
Size.fold(lambda x: dims.product(x.dims))
Size.kernel(lambda xp, x, *, out_type: xp.known(scalar_math.prod(x.shape), out_type.numpy))
Size.batched(lambda site, x: Shared(np.array(scalar_math.prod(x.shape[1:]))))

Rank = Op("Rank(input: T) -> output: int32", shape_only=["input"], takes_little=True)
Rank.shape(lambda x: ())
Rank.fold(lambda x: None if x.dims is None else len(x.dims))
Rank.kernel(lambda xp, x: np.array(len(x.shape), np.int32))
Rank.batched(lambda site, x: Shared(np.array(x.ndim - 1)))


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The sizes of `input` as a vector; a constant if they are all known already."""
    with name_scope(name, "Shape", [input]) as scope:
        if is_sparse(input):
            return math.cast(input.dense_shape, out_type)
        input = convert_to_tensor(input)
        if dims.is_full(input.dims):
            return constant(input.dims, out_type, name=scope)
        return Shape(input, out_type=out_type, name=scope)


def shape_n(
    input: Sequence[Any], out_type: Any = dtypes.int32, name: str | None = None
) -> list[Tensor]:
    """The shape of each tensor."""
    return ShapeN(input, out_type=out_type, name=name)


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The number of elements."""
    with name_scope(name, "Size", [input]) as scope:
        if is_sparse(input):
            return math.reduce_prod(math.cast(input.dense_shape, out_type), 0, name=scope)
        input = convert_to_tensor(input)
        if dims.is_full(input.dims):
            return constant(dims.product(input.dims), out_type, name=scope)
        return Size(input, out_type=out_type, name=scope)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    with name_scope(name, "Rank", [input]) as scope:
        if is_sparse(input):
            return Size(input.dense_shape, name=scope)
        input = convert_to_tensor(input)
        if input.dims is not None:
            return constant(len(input.dims), dtypes.int32, name=scope)
        return Rank(input, name=scope)


def size_along(x: Tensor, axis: Any) -> Any:
    """The size of one axis: an int where it is known, otherwise a tensor."""
    if isinstance(axis, int) and x.dims is not None and x.dims[axis] is not None:
        return x.dims[axis]
    return shape(x)[axis]


def size_between(x: Tensor, start: Any, stop: Any) -> Any:
    """The number of elements in the axes `start:stop`: an int where it is known."""
    if x.dims is not None and not isinstance(start, Tensor) and not isinstance(stop, Tensor):
        known = dims.product(x.dims[start:stop])
        if known is not None:
            return known
    return math.reduce_prod(shape(x)[start:stop])


def requested_dims(sizes: Fact) -> Dims:
    """For shape rules: the shape that a vector of sizes asks for."""
    if sizes.dims is not None and len(sizes.dims) > 1:
        raise ValueError(f"Shape must be rank 1 but is rank {len(sizes.dims)}")
    wanted = as_dims(sizes)
    for count in wanted or ():
        if count is not None and count < 0:
            raise ValueError(f"Dimension {count} must be >= 0")
    return wanted


EnsureShape = Op("EnsureShape(input: T, *, shape: shape) -> output: T", idle_in_same_shape=True)
EnsureShape.kernel(lambda xp, x: x)
EnsureShape.batched(lambda site, x: x)
EnsureShape.gradient(lambda op, grad: grad)


@EnsureShape.shape
def _ensured_shape(x: Fact, *, shape: Dims) -> Dims:
    try:
        return dims.merge(x.dims, shape)
    except ValueError:
        raise ValueError(
            f"Shape of tensor {dims.show(x.dims)} is not compatible with expected shape "
            f"{dims.show(shape)}"
        ) from None


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x` with more known of its shape. Unlike `set_shape`, it is checked on every run."""
    return EnsureShape(x, shape=shape, name=name)


BroadcastArgs = Op("BroadcastArgs(s0: T, s1: T, *, T: indices = int32) -> r0: T")


@BroadcastArgs.shape
def _broadcast_length(a: Fact, b: Fact) -> Dims:
    (first,), (second,) = dims.with_rank(a.dims, 1), dims.with_rank(b.dims, 1)
    return (None if first is None or second is None else max(first, second),)


@BroadcastArgs.kernel
def _broadcast_sizes(xp: Namespace, a: Array, b: Array) -> Array:
    length = max(len(a), len(b))
    x, y = (xp.pad(sizes, (length - len(sizes), 0), constant_values=1) for sizes in (a, b))
    xp.check(
        xp.all((x == y) | (x == 1) | (y == 1)),
        lambda a, b: f"Incompatible shapes: {dims.show(tuple(a))} vs. {dims.show(tuple(b))}",
        a,
        b,
    )
    return xp.where(x == 1, y, x)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape vector that two shape vectors broadcast to."""
    return BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The `TensorShape` that two broadcast to."""
    try:
        return TensorShape(
            dims.broadcast(as_shape(shape_x).as_tuple(), as_shape(shape_y).as_tuple())
        )
    except ValueError:
        raise ValueError(f"Incompatible shapes for broadcasting: {shape_x} and {shape_y}") from None
