"""Reversing and rotating along axes."""

from __future__ import annotations

import functools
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
    dims,
    lowerable,
    value_of,
)
from headrace.graph.batching import along_axes
from headrace.native import resampling
from headrace.ops.common import either

ReverseV2 = Op(
    "ReverseV2(tensor: T, axis: Tidx, *, Tidx: indices = int32) -> output: T",
    static=["axis"],
    rearranges="tensor",
)
ReverseV2.batched(along_axes)
ReverseV2.gradient(lambda op, grad: (ReverseV2(grad, op.inputs[1]), None))


_WORTH_A_KERNEL = 4096  # elements


@lowerable
def _flipped(xp: Namespace, x: Array, axes: list[int]) -> Array:
    return xp.flip(x, axes)


ReverseV2.kernel(lambda xp, x, axes: _flipped(xp, x, axes.tolist()) if x.ndim else x)


@_flipped.on("numpy")
def _mirrored_pixels(xp: Namespace, x: Array, axes: list[int]) -> Array:
    """NumPy would give a view, which is slow to read a few channels at a time."""
    flips = {axis % x.ndim - x.ndim for axis in axes}
    if x.size < _WORTH_A_KERNEL or x.ndim < 3 or x.shape[-1] > 16 or x.dtype.hasobject:
        return NotImplemented
    if flips not in ({-2}, {-2, -3}):
        return NotImplemented
    rows, columns = _indices(x.shape[-3], -3 in flips), _indices(x.shape[-2], True)
    return resampling.picked(x.reshape(-1, *x.shape[-3:]), rows, columns).reshape(x.shape)


@functools.lru_cache
def _indices(size: int, is_reversed: bool) -> np.ndarray:
    return (
        np.arange(size - 1, -1, -1, dtype=np.int32)
        if is_reversed
        else np.arange(size, dtype=np.int32)
    )


@ReverseV2.shape
def _reversed_shape(x: Fact, axes: Fact) -> Dims:
    dims.with_rank(axes.dims, 1, "axis")
    listed = value_of(axes)
    if x.dims and listed is not None:
        rank, seen = len(x.dims), set()
        for place, axis in enumerate(listed.tolist()):
            if not -rank <= axis < rank:
                raise ValueError(
                    f"'axis'[{place}] = {axis} is out of valid range [{-rank}, {rank})"
                )
            if axis % rank in seen:
                raise ValueError(f"axis {axis % rank} specified more than once")
            seen.add(axis % rank)
    return x.dims


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """`tensor` backwards along each axis in the list `axis`."""
    return ReverseV2(tensor, axis, name=name)


ReverseSequence = Op(
    "ReverseSequence(input: T, seq_lengths: Tlen, *, seq_dim: int, batch_dim: int = 0,"
    " Tlen: indices = int64) -> output: T"
)


@ReverseSequence.shape
def _sequence_shape(x: Fact, lengths: Fact, *, seq_dim: int, batch_dim: int) -> Dims:
    (count,) = dims.with_rank(lengths.dims, 1, "seq_lengths")
    if x.dims is None:
        return None
    batch = dims.axis(batch_dim, len(x.dims), "batch_axis")
    if batch == dims.axis(seq_dim, len(x.dims), "seq_axis"):
        raise ValueError(f"batch_axis and seq_axis must differ, but both are {batch}")
    return (*x.dims[:batch], dims.merge_sizes(x.dims[batch], count), *x.dims[batch + 1 :])


@ReverseSequence.kernel
def _reverse_sequence(
    xp: Namespace, x: Array, lengths: Array, *, seq_dim: int, batch_dim: int
) -> Array:
    limit = x.shape[seq_dim]
    if lengths.size:
        low, high = lengths.min(), lengths.max()
        xp.check(
            (low >= 0) & (high <= limit),
            lambda low, high: f"seq_lens must be in [0, {limit}], but range from {low} to {high}",
            low,
            high,
        )
    if not x.size:
        return x
    steps, ends = xp.arange(limit), lengths[:, None]
    sources = xp.where(steps < ends, ends - 1 - steps, steps)
    rows = xp.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    return xp.moveaxis(
        rows[xp.arange(lengths.size)[:, None], sources], (0, 1), (batch_dim, seq_dim)
    )


@ReverseSequence.gradient
def _sequence_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None]:
    return reverse_sequence(grad, op.inputs[1], op.attrs["seq_dim"], op.attrs["batch_dim"]), None


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps of each sequence `i`, and leave the rest."""
    return ReverseSequence(
        input,
        seq_lengths,
        seq_dim=either("seq_axis", seq_axis, "seq_dim", seq_dim),
        batch_dim=either("batch_axis", batch_axis, "batch_dim", batch_dim),
        name=name,
    )


Roll = Op(
    "Roll(input: T, shift: Tshift, axis: Taxis, *, Tshift: indices, Taxis: indices) -> output: T",
    static=["axis"],
)
Roll.gradient(lambda op, grad: (Roll(grad, -op.inputs[1], op.inputs[2]), None, None))


@Roll.shape
def _rolled_shape(x: Fact, shift: Fact, axes: Fact) -> Dims:
    if len(dims.merge(shift.dims, axes.dims) or ()) > 1:
        raise ValueError("shift and axis must be scalars or vectors")
    listed = value_of(axes)
    if x.dims is not None and listed is not None:
        for axis in listed.ravel():
            dims.axis(axis, len(x.dims))
    return dims.with_rank_at_least(x.dims, 1)


@Roll.kernel
def _roll(xp: Namespace, x: Array, shift: Array, axes: Array) -> Array:
    return xp.roll(x, shift.ravel(), tuple(axes.ravel().tolist())) if x.size and axes.size else x


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Move elements `shift` places along `axis`; those that fall off come round again."""
    return Roll(input, shift, axis, name=name)
