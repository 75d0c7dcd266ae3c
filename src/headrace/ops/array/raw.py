"""Single ops that programs call through TensorFlow's `gen_array_ops`, mostly in gradient rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import Tensor
from headrace.ops.array import gathering, joining, padding, partitions, strided
from headrace.ops.basics import PreventGradient, Snapshot
from headrace.ops.math import BroadcastGradientArgs


def batch_gather_nd(params: Any, indices: Any, batch_dims: int, name: str | None = None) -> Tensor:
    """`gather_nd`, with its arguments in another order."""
    return gathering.gather_nd(params, indices, name, batch_dims)


def broadcast_gradient_args(s0: Any, s1: Any, name: str | None = None) -> list[Tensor]:
    """For each of two shapes, the axes over which a gradient is summed to undo broadcasting."""
    return BroadcastGradientArgs(s0, s1, name=name)


def concat_offset(concat_dim: Any, shape: Sequence[Any], name: str | None = None) -> list[Tensor]:
    """Where each tensor of these shapes begins in their concatenation."""
    return joining.ConcatOffset(concat_dim, shape, name=name)


def concat_v2(values: Sequence[Any], axis: Any, name: str | None = None) -> Tensor:
    """The tensors end to end along `axis`."""
    return joining.ConcatV2(values, axis, name=name)


def mirror_pad(input: Any, paddings: Any, mode: str, name: str | None = None) -> Tensor:
    """`pad`, for the modes "REFLECT" and "SYMMETRIC"."""
    return padding.MirrorPad(input, paddings, mode=mode, name=name)


def parallel_dynamic_stitch(
    indices: Sequence[Any], data: Sequence[Any], name: str | None = None
) -> Tensor:
    """`dynamic_stitch`, for indices that do not repeat."""
    return partitions.ParallelDynamicStitch(indices, data, name=name)


def prevent_gradient(input: Any, message: str = "", name: str | None = None) -> Tensor:
    """`input`, but asking for a gradient through it raises LookupError with `message`."""
    return PreventGradient(input, message=message, name=name)


def snapshot(input: Any, name: str | None = None) -> Tensor:
    """A copy of `input`."""
    return Snapshot(input, name=name)


def strided_slice_grad(
    shape: Any,
    begin: Any,
    end: Any,
    strides: Any,
    dy: Any,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
) -> Tensor:
    """Zeros of `shape`, with `dy` in the place that `strided_slice` would read."""
    masks = strided.Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return strided.StridedSliceGrad(shape, begin, end, strides, dy, name=name, **masks._asdict())
