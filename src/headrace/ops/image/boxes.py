"""Drawing boxes, and choosing a random one to crop to."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from headrace import native
from headrace.graph import (
    Array,
    Context,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    dims,
    name_scope,
)
from headrace.ops.random.seeds import SEED_ATTRS, get_seed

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


SampleDistortedBoundingBox = Op(
    "SampleDistortedBoundingBoxV2(image_size: T, bounding_boxes: float32, min_object_covered:"
    f" float32, *, T: integers, {SEED_ATTRS}, aspect_ratio_range: list[float] = [0.75, 1.33],"
    " area_range: list[float] = [0.05, 1.0], max_attempts: int = 100,"
    " use_image_if_no_bounding_boxes: bool = False) -> begin: T, size: T, bboxes: float32",
    stateful=True,
).no_gradient()


@SampleDistortedBoundingBox.shape
def _sample_shape(
    size: Fact, boxes: Fact, covered: Fact, *, aspect_ratio_range: Any, area_range: Any
) -> list[Dims]:
    dims.merge(size.dims, (3,))
    dims.merge(boxes.dims, (None, None, 4))
    if len(aspect_ratio_range) != 2 or min(aspect_ratio_range) <= 0:
        raise ValueError(f"Aspect ratio range must be two positive numbers: {aspect_ratio_range}")
    if len(area_range) != 2 or min(area_range) <= 0 or max(area_range) > 1:
        raise ValueError(f"Area range must be two numbers in (0, 1]: {area_range}")
    return [(3,), (3,), (1, 1, 4)]


def _random_window(rng: np.random.Generator, height: int, width: int, attrs: Any) -> Any:
    """The corners of a window with a random aspect ratio, or None if none of that ratio fits."""
    ratio = rng.uniform(*sorted(attrs["aspect_ratio_range"]))
    least, most = (share * height * width for share in attrs["area_range"])
    tallest = min(round(math.sqrt(most / ratio)), int((width + 0.499) / ratio), height)
    rows = int(rng.integers(min(math.ceil(math.sqrt(least / ratio)), tallest), tallest + 1))
    columns = round(rows * ratio)
    if not (least <= rows * columns <= most and rows and columns):
        return None
    top, left = rng.integers([height - rows + 1, width - columns + 1])
    return np.array([top, left, top + rows, left + columns])


@SampleDistortedBoundingBox.numpy
def _sample(
    xp: Namespace, size: Array, boxes: Array, covered: Array, *, op: Operation, context: Context
) -> Any:
    attrs, (height, width) = op.attrs, size[:2].tolist()
    seeds = [attrs["seed"] % 2**64, attrs["seed2"] % 2**64]
    rng = context.resource(op, lambda: np.random.default_rng(seeds if any(seeds) else None))
    xp.check(
        ((boxes >= 0) & (boxes <= 1)).all(), "All bounding box coordinates must be in [0.0, 1.0]"
    )
    xp.check(
        boxes.size or attrs["use_image_if_no_bounding_boxes"],
        "No bounding boxes provided as input. One must enable use_image_if_no_bounding_boxes if "
        "you wish to not provide any bounding boxes.",
    )
    scale, whole = np.array([height, width] * 2), np.array([0, 0, height, width])
    objects = (boxes.reshape(-1, 4) * scale).astype(np.int64) if boxes.size else whole[None]
    areas = (objects[:, 2:] - objects[:, :2]).prod(axis=1)
    for _ in range(attrs["max_attempts"]):
        window = _random_window(rng, height, width, attrs)
        if window is None:
            continue
        sides = np.minimum(objects[:, 2:], window[2:]) - np.maximum(objects[:, :2], window[:2])
        if ((areas >= 1) & (sides.clip(0).prod(axis=1) >= covered * areas)).any():
            break
    else:
        window = whole
    extent = np.array([*(window[2:] - window[:2]), -1])
    return np.array([*window[:2], 0]), extent, (window / scale).reshape(1, 1, 4)


class Window(NamedTuple):
    begin: Tensor
    size: Tensor
    bboxes: Tensor


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Window:
    """A random window that covers enough of some box, for `tf.slice`; failing that, the image."""
    with name_scope(name, "sample_distorted_bounding_box"):
        if not (seed or seed2):
            seed, seed2 = get_seed(None)
        window = SampleDistortedBoundingBox(
            image_size,
            bounding_boxes,
            min_object_covered,
            seed=seed,
            seed2=seed2,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        )
        return Window(*window)
