"""Tensors made from little: one value throughout, one-hot rows, and masks of lengths."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import Dimension, TensorShape
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Tensor,
    constant,
    convert_to_tensor,
    dims,
    is_tensor,
    name_scope,
    value_of,
)
from headrace.graph.batching import Site, shifted
from headrace.ops import math
from headrace.ops.array import reshaping, shapes
from headrace.ops.common import same_shape

_LARGEST_CONSTANT = 1000  # elements; more would bloat a GraphDef

Fill = Op(
    "Fill(dims: index_type, value: T, *, index_type: indices = int32) -> output: T",
    static=["dims"],
    rearranges="value",
)
Fill.kernel(lambda xp, sizes, value: xp.full(sizes.ravel().tolist(), value, value.dtype))


@Fill.batched
def _batched_fill(site: Site, shape: Array, value: Array) -> Any:
    return np.broadcast_to(value.reshape(-1, *[1] * shape.size), (site.size, *shape.ravel()))


@Fill.gradient
def _fill_gradient(op: Any, grad: Tensor) -> tuple[None, Tensor]:
    return None, math.reduce_sum(grad)


@Fill.shape
def _fill_shape(sizes: Fact, value: Fact) -> Dims:
    dims.with_rank(value.dims, 0, "value")
    return shapes.requested_dims(sizes)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` with the scalar `value` throughout."""
    return Fill(dims, value, name=name)


def zero_of(dtype: DType) -> np.ndarray:
    """Zero, False or the empty string."""
    return np.array(b"", object) if dtype == dtypes.string else np.zeros((), dtype.numpy)


def _plain_sizes(shape: Any) -> list[int] | None:
    """The sizes as ints, unless one of them is a tensor."""
    if is_tensor(shape):
        return None
    if isinstance(shape, TensorShape) and not shape.is_fully_defined():
        raise ValueError(
            f"Cannot convert a partially known TensorShape to a Tensor: {shape}. Use tf.shape(x)."
        )
    items = list(shape) if np.iterable(shape) else [shape]
    if not all(isinstance(item, numbers.Real | Dimension) for item in items):
        return None
    if any(isinstance(item, Dimension) and item.value is None for item in items):
        return None
    return [int(item) for item in items]


def _filled(shape: Any, value: np.ndarray, dtype: DType, scope: str) -> Tensor:
    sizes = _plain_sizes(shape)
    if sizes is None:
        vector = convert_to_tensor(shape, preferred_dtype=dtypes.int32)
        if vector.dims == ():
            vector = reshaping.reshape(vector, [-1])
    elif min(sizes, default=0) >= 0 and np.prod(sizes, dtype=float) < _LARGEST_CONSTANT:
        return constant(value, dtype, sizes, scope)
    else:
        vector = constant(sizes, name="shape_as_tensor")
    return fill(vector, constant(value, dtype), scope)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of zeros."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "zeros", [shape]) as scope:
        return _filled(shape, zero_of(dtype), dtype, scope)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of ones."""
    dtype = dtypes.as_dtype(dtype).base_dtype
    with name_scope(name, "ones", [shape]) as scope:
        return _filled(shape, np.ones((), dtype.numpy), dtype, scope)


ZerosLike = Op("ZerosLike(x: T) -> y: T", shape_only=["x"], elementwise=True).no_gradient()
ZerosLike.shape(same_shape)
ZerosLike.kernel(lambda xp, x, *, T: xp.full(x.shape, zero_of(T), T.numpy))

OnesLike = Op("OnesLike(x: T) -> y: T", shape_only=["x"], elementwise=True).no_gradient()
OnesLike.shape(same_shape)
OnesLike.kernel(lambda xp, x, *, T: xp.ones(x.shape, T.numpy))


def zeros_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Zeros in the shape of `tensor`. With `optimize`, a known shape needs no run of `tensor`."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        dtype = dtypes.as_dtype(dtype or tensor.dtype).base_dtype
        if optimize and dims.is_full(tensor.dims):
            return zeros(tensor.dims, dtype, scope)
        if dtype == tensor.dtype.base_dtype:
            return ZerosLike(tensor, name=scope)
        return zeros(shapes.Shape(tensor), dtype, scope)


def ones_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Ones in the shape of `tensor`. With `optimize`, a known shape needs no run of `tensor`."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        sizes = shapes.shape(tensor) if optimize else shapes.Shape(tensor)
        return ones(sizes, dtype or tensor.dtype, scope)


OneHot = Op(
    "OneHot(indices: TI, depth: int32, on_value: T, off_value: T, *, axis: int = -1,"
    " TI: uint8 | indices = int64) -> output: T",
    static=["depth"],
    shared=["on_value", "off_value"],
).no_gradient()


@OneHot.shape
def _one_hot_shape(indices: Fact, depth: Fact, on: Fact, off: Fact, *, axis: int) -> Dims:
    for scalar, what in ((depth, "depth"), (on, "on_value"), (off, "off_value")):
        dims.with_rank(scalar.dims, 0, what)
    count = value_of(depth)
    if count is not None and count < 0:
        raise ValueError(f"depth must be non-negative, got: {count}")
    if indices.dims is None:
        return None
    axis = dims.axis(axis, len(indices.dims) + 1)
    return (*indices.dims[:axis], None if count is None else count.item(), *indices.dims[axis:])


@OneHot.kernel
def _one_hot(
    xp: Namespace, indices: Array, depth: Array, on: Array, off: Array, *, axis: int
) -> Array:
    axis %= indices.ndim + 1
    classes = xp.arange(depth.item(), dtype=np.int32).reshape([-1] + [1] * (indices.ndim - axis))
    return xp.where(xp.expand_dims(indices, axis) == classes, on, off)


@OneHot.batched
def _batched_one_hot(site: Site, *inputs: Array) -> Any:
    return site.kernel(*inputs, axis=int(shifted(site.op.attrs["axis"])))


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """`on_value` at each index along a new axis, and `off_value` elsewhere or if out of range."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        given = {"on_value": on_value, "off_value": off_value}
        values = {
            key: convert_to_tensor(value, name=key, preferred_dtype=dtype)
            for key, value in given.items()
            if value is not None
        }
        for key, value in values.items():
            dtype = dtypes.as_dtype(dtype or value.dtype).base_dtype
            if value.dtype.base_dtype != dtype:
                raise TypeError(f"dtype {value.dtype.name} of {key} does not match {dtype.name}")
        dtype = dtypes.as_dtype(dtype or dtypes.float32)
        on, off = (
            values[key] if key in values else constant(np.array(default), dtype, name=key)
            for key, default in (("on_value", 1), ("off_value", 0))
        )
        return OneHot(indices, depth, on, off, axis=axis, name=scope)


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    """A new last axis, true in its first `lengths` places. `maxlen` defaults to the longest."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            maxlen = math.maximum(math.reduce_max(lengths), 0)
        maxlen = convert_to_tensor(maxlen)
        if maxlen.dims:
            raise ValueError("maxlen must be scalar for sequence_mask")
        places = math.range(constant(0, maxlen.dtype), maxlen, constant(1, maxlen.dtype))
        limits = math.cast(reshaping.expand_dims(lengths, -1), maxlen.dtype, name="Cast")
        mask = math.less(places, limits)
        return mask if dtype is None else math.cast(mask, dtype, name="Cast_1")
