"""Drawing boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace import native
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Tensor,
    dims,
)
from headrace.ops.image.windows import sample_distorted_bounding_box  # noqa: F401 for pickles

_COLORS = np.array([
    [1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0.5, 0, 0.5, 1],
    [0.5, 0.5, 0, 1], [0.5, 0, 0, 1], [0, 0, 0.5, 1], [0, 1, 1, 1], [1, 0, 1, 1],
])  # fmt: skip
_DRAWN = "*, T: float16 | float32 = float32) -> output: T"

DrawBoundingBoxes = Op(f"DrawBoundingBoxes(images: T, boxes: float32, {_DRAWN}").no_gradient()
DrawBoundingBoxesV2 = Op(
    f"DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32, {_DRAWN}"
).no_gradient()


@DrawBoundingBoxes.shape
@DrawBoundingBoxesV2.shape
def _drawn_shape(images: Fact, boxes: Fact, *colors: Fact) -> Dims:
    shape = dims.with_rank(images.dims, 4)
    dims.merge(dims.with_rank(boxes.dims, 3), (shape[0], None, 4))
    if shape[3] not in (None, 1, 3, 4):
        raise ValueError("Channel depth should be either 1 (GRY), 3 (RGB), or 4 (RGBA)")
    return shape


@DrawBoundingBoxes.numpy
@DrawBoundingBoxesV2.numpy
def _draw(xp: Namespace, images: Array, boxes: Array, colors: Array = _COLORS) -> Array:
    canvases, (height, width, depth) = images.copy(), images.shape[1:]
    colors = (colors if colors.size else _COLORS)[:, :depth]
    xp.check(colors.shape[1] == depth, f"colors must have at least {depth} channels")
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    if depth == 1 and colors.base is _COLORS:
        colors = np.ones((1, 1))
    bits = f"i{images.itemsize}"  # generated code has no float16
    paints = np.ascontiguousarray(colors, images.dtype).view(bits)
    sizes = *corners.shape[:2], height, width, depth
    _outline(canvases.view(bits), np.ascontiguousarray(corners), paints, *sizes)
    return canvases


@native.kernel
def _outline(
    canvases: Any,
    corners: Any,
    paints: Any,
    batch: Any,
    count: Any,
    height: Any,
    width: Any,
    depth: Any,
) -> None:
    for box in range(batch * count):
        image, number = divmod(box, count)
        top, left, bottom, right = [corners[4 * box + side] for side in range(4)]
        paint = paints[number * depth % len(paints) :]
        for row in range(max(top, 0), min(bottom, height - 1) + 1 if left <= right else 0):
            is_edge, line = (row == top) | (row == bottom), (image * height + row) * width
            column = max(left, 0)
            while column <= min(right, width - 1):
                if is_edge | (column == left) | (column == right):
                    for channel in range(depth):
                        canvases[(line + column) * depth + channel] = paint[channel]
                column = column + 1 if is_edge else max(column + 1, right)


def draw_bounding_boxes(
    images: Any, boxes: Any, name: str | None = None, colors: Any = None
) -> Tensor:
    """A batch with the outline of each box, `[y1, x1, y2, x2]` from 0 to 1, in colours by turns."""
    if colors is None:
        return DrawBoundingBoxes(images, boxes, name=name)
    return DrawBoundingBoxesV2(images, boxes, colors, name=name)
