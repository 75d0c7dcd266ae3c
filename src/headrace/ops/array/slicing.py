"""`tf.slice`: a block given by its corner and its size."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    constant_value,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
    registry,
    value_of,
)
from headrace.graph.batching import Site, led_by
from headrace.ops.array import filling, shapes, strided


def _holds_sizes(vector: Tensor) -> bool:
    """Whether it is sure that no element is -1."""
    value, op = value_of(vector), vector.op
    if value is not None:
        return bool((value >= 0).all())
    if moved := op.definition.rearranges:
        return all(_holds_sizes(op.inputs[index]) for index in registry.positions(op, [moved]))
    return bool(op.definition.shape_only)


def _static_inputs(op: Operation) -> list[str]:
    _, begin, size = op.inputs
    return ["size"] if value_of(begin) is None and _holds_sizes(size) else ["begin", "size"]


Slice = Op(
    "Slice(input: T, begin: Index, size: Index, *, Index: indices) -> output: T",
    static=_static_inputs,
    offsets=["begin"],
    rearranges="input",
    idle_in_same_shape=True,
    shared=["begin"],
    differing=["begin"],
)


def _misfit(begin: Any, size: Any, shape: Any) -> str:
    for axis, (start, length, total) in enumerate(zip(begin, size, shape, strict=True)):
        if start is None or total is None:
            continue
        if not 0 <= start <= total:
            return f"Expected begin[{axis}] in [0, {total}], but got {start}"
        if start + (length or 0) > total:
            return f"Expected size[{axis}] in [0, {total - start}], but got {length}"
    return f"The block does not lie inside the shape {dims.show(tuple(shape))}"


@Slice.shape
def _slice_shape(x: Fact, begin: Fact, size: Fact) -> Dims:
    (rank,) = dims.with_rank(dims.merge(begin.dims, size.dims), 1)
    if rank is None:
        return x.dims and dims.unknown(len(x.dims))
    old = dims.with_rank(x.dims, rank)
    starts, lengths = (dims.with_rank(as_dims(vector), rank) for vector in (begin, size))
    new = []
    for total, start, length in zip(old, starts, lengths, strict=True):
        if (length or 0) < -1:
            raise ValueError(f"Out of bounds slicing, cannot be < -1: size is {length}")
        if length == -1:
            length = None if total is None or start is None else total - start
            if length is not None and length < 0:
                raise ValueError(_misfit(starts, lengths, old))
        new.append(length)
    return tuple(new)


def _block(shape: tuple[int, ...], begin: list[int], size: list[int]) -> tuple[Any, ...] | None:
    """The index of the block, if it fits."""
    key = []
    for total, start, length in zip(shape, begin, size, strict=True):
        stop = total if length == -1 else start + length
        if not 0 <= start <= stop <= total:
            return None
        key.append(builtins.slice(start, stop))
    return (*key, ...)


@Slice.kernel
def _slice(xp: Namespace, x: Array, begin: Array, size: Array) -> Array:
    known = xp.is_known(begin)
    if known and (key := _block(x.shape, begin.tolist(), size.tolist())):
        return x[key]
    shape = xp.known(x.shape, np.int64)
    lengths = np.where(size == -1, shape - begin, size) if known else size
    fits = ((begin >= 0) & (begin + lengths <= shape)).all()
    xp.check(fits, lambda begin: _misfit(begin, size, shape), begin)
    if known or (lengths > shape).any():
        return xp.zeros(lengths.tolist(), x.dtype)  # only while tracing, and the run has failed
    return _block_at(xp, x, begin, lengths.tolist())


@lowerable
def _block_at(xp: Namespace, x: Array, begin: Array, lengths: list[int]) -> Array:
    """While tracing, where `begin` depends on data."""
    return xp.lax.dynamic_slice(x, list(begin), lengths)


@_block_at.on("native")
def _taken_block(xp: Namespace, x: Array, begin: Array, lengths: list[int]) -> Array:
    for axis, length in enumerate(lengths):
        if length != x.shape[axis]:
            x = xp.take(x, begin[axis] + xp.arange(length, dtype=begin.dtype), axis, mode="clip")
    return x


@Slice.batched
def _batched_slice(site: Site, x: Array, begin: Array, size: Array) -> Any:
    if begin.ndim == 1:
        return site.kernel(x, led_by(0, begin), led_by(site.size, size))
    if (begin < 0).any() or (begin[:, size == -1] != begin[0, size == -1]).any():
        return NotImplemented
    shape: Any = site.shapes[0]
    windows = np.lib.stride_tricks.sliding_window_view(x, shape, tuple(range(1, x.ndim)))
    return windows[np.arange(site.size), *begin.T]


@Slice.gradient
def _slice_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None, None]:
    x, begin, _ = op.inputs
    whole, part = (shapes.shape(t, out_type=begin.dtype) for t in (x, op.outputs[0]))
    result = strided.StridedSliceGrad(whole, begin, begin + part, filling.ones_like(begin), grad)
    return result, None, None


def _spelled_out(x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    """`size` with no -1 where that lets a slice at a computed position compile.

    The usual case is one step of a sequence, `tf.slice(x, [0, t, 0], [-1, 1, -1])`.
    """
    starts, lengths = as_dims(begin), value_of(size)
    if starts is None or None not in starts or lengths is None or lengths.shape != (len(starts),):
        return size
    open_axes = np.flatnonzero(lengths == -1).tolist()
    if not open_axes or any(starts[axis] != 0 for axis in open_axes):
        return size
    dims.with_rank(x.dims, len(starts))
    sizes = constant_value(size).tolist()
    for axis in open_axes:
        sizes[axis] = shapes.size_along(x, axis)
    return convert_to_tensor(sizes, begin.dtype, "size")


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The block of shape `size` whose corner is `begin`. A size of -1 takes all that is left."""
    with name_scope(name, "Slice", [input_, begin, size]) as scope:
        x = convert_to_tensor(input_, name="input")
        index_type = size.dtype if isinstance(size, Tensor) else None
        begin = convert_to_tensor(begin, name="begin", preferred_dtype=index_type)
        size = convert_to_tensor(size, name="size", preferred_dtype=begin.dtype)
        return Slice(x, begin, _spelled_out(x, begin, size), name=scope)
