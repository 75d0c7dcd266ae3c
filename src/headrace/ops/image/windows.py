"""Choosing a random window to crop to."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Ref,
    Tensor,
    dims,
    name_scope,
)
from headrace.ops.random import philox
from headrace.ops.random.seeds import SEED_ATTRS, get_seed

_ATTEMPTS_AT_ONCE = 8

SampleDistortedBoundingBox = Op(
    "SampleDistortedBoundingBoxV2(image_size: T, bounding_boxes: float32, min_object_covered:"
    f" float32, *, T: integers, {SEED_ATTRS}, aspect_ratio_range: list[float] = [0.75, 1.33],"
    " area_range: list[float] = [0.05, 1.0], max_attempts: int = 100,"
    " use_image_if_no_bounding_boxes: bool = False) -> begin: T, size: T, bboxes: float32",
).no_gradient()
SampleDistortedBoundingBox.state(philox.initial_state)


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


def _attempts(stream: philox.Stream, count: int) -> Iterator[list[float]]:
    """Four fractions for each."""
    for first in range(0, count, _ATTEMPTS_AT_ONCE):
        numbers = np.arange(first, min(first + _ATTEMPTS_AT_ONCE, count), dtype=np.uint64)
        yield from (np.array(stream.blocks(numbers)).T / 2**32).tolist()


def _window(draws: Sequence[float], height: int, width: int, attrs: Any) -> list[int] | None:
    """The corners of a window with a random aspect ratio, or None if none of that ratio fits."""
    narrowest, widest = attrs["aspect_ratio_range"]
    ratio = narrowest + draws[0] * (widest - narrowest)
    least, most = (share * height * width for share in attrs["area_range"])
    tallest = min(round(math.sqrt(most / ratio)), int((width + 0.499) / ratio), height)
    shortest = min(math.ceil(math.sqrt(least / ratio)), tallest)
    rows = shortest + int(draws[1] * (tallest - shortest + 1))
    columns = round(rows * ratio)
    if not (least <= rows * columns <= most and rows and columns):
        return None
    top, left = int(draws[2] * (height - rows + 1)), int(draws[3] * (width - columns + 1))
    return [top, left, top + rows, left + columns]


def _covers(window: Sequence[int], box: Sequence[int], share: float) -> bool:
    area = (box[2] - box[0]) * (box[3] - box[1])
    rows, columns = (min(window[i + 2], box[i + 2]) - max(window[i], box[i]) for i in (0, 1))
    return area >= 1 and max(rows, 0) * max(columns, 0) >= share * area


@SampleDistortedBoundingBox.numpy
def _sample(
    xp: Namespace, size: Array, boxes: Array, covered: Array, *, op: Operation, state: Ref
) -> Any:
    attrs, (height, width, _), listed = op.attrs, size.tolist(), boxes.reshape(-1, 4).tolist()
    xp.check(
        all(0 <= edge <= 1 for box in listed for edge in box),
        "All bounding box coordinates must be in [0.0, 1.0]",
    )
    xp.check(
        listed or attrs["use_image_if_no_bounding_boxes"],
        "No bounding boxes provided as input. One must enable use_image_if_no_bounding_boxes if "
        "you wish to not provide any bounding boxes.",
    )
    scale, whole, share = [height, width] * 2, [0, 0, height, width], covered.item()
    objects = [[int(edge * n) for edge, n in zip(box, scale, strict=True)] for box in listed]
    count = max(attrs["max_attempts"], 0)
    for draws in _attempts(philox.reserve(xp, state, count), count):
        window = _window(draws, height, width, attrs)
        if window and any(_covers(window, box, share) for box in objects or [whole]):
            break
    else:
        window = whole
    top, left, bottom, right = window
    return [top, left, 0], [bottom - top, right - left, -1], [[np.divide(window, scale)]]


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
