"""Single ops that programs call through TensorFlow's `gen_array_ops`, mostly in gradient rules."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.ops.array import gathering, joining, padding, partitions, strided
from headrace.ops.basics import PreventGradient, Snapshot
from headrace.ops.common import raw_function
from headrace.ops.math import BroadcastGradientArgs


def batch_gather_nd(params: Any, indices: Any, batch_dims: int, name: str | None = None) -> Tensor:
    """`gather_nd`, with its arguments in another order."""
    return gathering.gather_nd(params, indices, name, batch_dims)


broadcast_gradient_args = raw_function(
    BroadcastGradientArgs,
    "For each of two shapes, the axes over which a gradient is summed to undo broadcasting.",
)
concat_offset = raw_function(
    joining.ConcatOffset, "Where each tensor of these shapes begins in their concatenation."
)
concat_v2 = raw_function(joining.ConcatV2, "The tensors end to end along `axis`.")
mirror_pad = raw_function(padding.MirrorPad, '`pad`, for the modes "REFLECT" and "SYMMETRIC".')
parallel_dynamic_stitch = raw_function(
    partitions.ParallelDynamicStitch, "`dynamic_stitch`, for indices that do not repeat."
)
prevent_gradient = raw_function(
    PreventGradient,
    "`input`, but asking for a gradient through it raises LookupError with `message`.",
)
snapshot = raw_function(Snapshot, "A copy of `input`.")
strided_slice_grad = raw_function(
    strided.StridedSliceGrad,
    "Zeros of `shape`, with `dy` in the place that `strided_slice` would read.",
)
