"""Sliding windows of images and volumes, each laid out along the depth."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, dims
from headrace.ops import math
from headrace.ops.array import joining, reshaping, shapes
from headrace.ops.array.padding import pad_array
from headrace.ops.common import either

_ATTRS = "ksizes: list[int], strides: list[int], T: reals, padding: 'SAME' | 'VALID'"
ExtractImagePatches = Op(
    f"ExtractImagePatches(images: T, *, {_ATTRS}, rates: list[int]) -> patches: T"
)
ExtractVolumePatches = Op(f"ExtractVolumePatches(input: T, *, {_ATTRS}) -> patches: T")

_NO_DILATION = (1, 1, 1, 1, 1)


def _window_count(size: int, span: int, stride: int, padding: str) -> int:
    if padding == "VALID" and size + stride < span:
        raise ValueError(f"Negative dimension size caused by subtracting {span} from {size}")
    return -(-size // stride) if padding == "SAME" else (size - span + stride) // stride


@ExtractImagePatches.shape
def _patches_shape(
    x: Fact, *, ksizes: list[int], strides: list[int], padding: str, rates: Sequence[int] = ()
) -> Dims:
    rank = 4 if rates else 5
    rates = rates or _NO_DILATION
    for what, values in (("ksizes", ksizes), ("strides", strides), ("rates", rates)):
        if len(values) != rank or values[0] != 1 or values[-1] != 1 or min(values) < 1:
            raise ValueError(
                f"{what} must be {rank} positive numbers that begin and end with 1, not {values}"
            )
    batch, *space, depth = dims.with_rank(x.dims, rank)
    counts = [
        None if size is None else _window_count(size, (width - 1) * rate + 1, stride, padding)
        for size, width, stride, rate in zip(
            space, ksizes[1:], strides[1:], rates[1:], strict=False
        )
    ]
    return (batch, *counts, dims.product((depth, *ksizes)))


ExtractVolumePatches.shape(_patches_shape)


@ExtractImagePatches.kernel
@ExtractVolumePatches.kernel
def _patches(
    xp: Namespace,
    x: Array,
    *,
    ksizes: list[int],
    strides: list[int],
    padding: str,
    rates: Sequence[int] = _NO_DILATION,
) -> Array:
    borders, places = [], []
    for size, width, stride, rate in zip(
        x.shape[1:-1], *(v[1:] for v in (ksizes, strides, rates)), strict=False
    ):
        span = (width - 1) * rate + 1
        count = _window_count(size, span, stride, padding)
        missing = max((count - 1) * stride + span - size, 0)
        borders.append((missing // 2, missing - missing // 2))
        places.append(xp.for_sizes(size).arange(count)[:, None] * stride + np.arange(width) * rate)
    x = pad_array(xp, x, [(0, 0), *borders, (0, 0)], np.zeros((), x.dtype))
    # One gather, whatever the size of a window: axis i of space becomes axes i and rank + i.
    rank = len(places)
    index = [
        place.reshape([place.shape[a // rank] if a % rank == axis else 1 for a in range(2 * rank)])
        for axis, place in enumerate(places)
    ]
    windows = x[(slice(None), *index)]
    return windows.reshape((*windows.shape[: rank + 1], prod(windows.shape[rank + 1 :])))


@ExtractImagePatches.gradient
@ExtractVolumePatches.gradient
def _patches_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Patches of the pixels' own numbers tell where each part of `grad` belongs."""
    x, rank = op.inputs[0], len(op.attrs["ksizes"])
    batch, depth = shapes.size_along(x, 0), shapes.size_along(x, -1)
    pixels = shapes.size_between(x, 1, -1)
    one_image = joining.concat([[1], shapes.shape(x)[1 : rank - 1], [1]], 0)
    numbers = reshaping.reshape(math.range(1, pixels + 1), one_image)  # padding reads as 0
    attrs = {key: op.attrs[key] for key in op.definition.schema.attrs if key != "T"}
    sources = reshaping.reshape(op.definition(numbers, **attrs), [-1]) - 1
    parts = reshaping.reshape(grad, [batch, shapes.size(sources), depth])
    sums = math.unsorted_segment_sum(reshaping.transpose(parts, [1, 0, 2]), sources, pixels)
    return reshaping.reshape(reshaping.transpose(sums, [1, 0, 2]), shapes.shape(x))


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """Each window of the images, flattened into the depth of one output pixel."""
    ksizes = either("sizes", sizes, "ksizes", ksizes)
    return ExtractImagePatches(
        images, ksizes=ksizes, strides=strides, rates=rates, padding=padding, name=name
    )


def extract_volume_patches(
    input: Any, ksizes: Any, strides: Any, padding: str, name: str | None = None
) -> Tensor:
    """Each window of the volumes, flattened into the depth of one output voxel."""
    return ExtractVolumePatches(input, ksizes=ksizes, strides=strides, padding=padding, name=name)
