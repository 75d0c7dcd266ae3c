"""Non-max suppression: keeping the best of boxes that overlap."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims, name_scope, value_of
from headrace.native import suppression

_NO_FLOOR = float("-inf")


def _chosen(
    xp: Namespace, boxes: Array, scores: Array, limit: Any, iou: Any, floor: Any, sigma: Any = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    xp.check(0 <= (iou := float(iou)) <= 1, "iou_threshold must be in [0, 1]")
    return suppression.chosen(boxes, scores, int(limit), iou, float(floor), float(sigma))


def _length(boxes: Fact, scores: Fact, limit: Fact, *numbers: Fact, padded: bool = False) -> Dims:
    count, corners = dims.with_rank(boxes.dims, 2)
    dims.merge_sizes(corners, 4)
    dims.merge_sizes(count, dims.with_rank(scores.dims, 1)[0])
    for number in limit, *numbers:
        dims.with_rank(number.dims, 0)
    size = value_of(limit) if padded else None
    return (None if size is None else int(size),)


def _padded(chosen: np.ndarray, size: Any, pad: bool) -> np.ndarray:
    return np.append(chosen, np.zeros(int(size) - len(chosen), chosen.dtype)) if pad else chosen


_TYPES = "T: float16 | float32 = float32"
_INPUTS = (
    "boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, score_threshold:"
    f" T_threshold, *, {_TYPES}, T_threshold: float16 | float32 = float32"
)
_PAD = "pad_to_max_output_size: bool = False"

NonMaxSuppressionV3 = Op(f"NonMaxSuppressionV3({_INPUTS}) -> selected_indices: int32")
NonMaxSuppressionV3.shape(_length)


@NonMaxSuppressionV3.numpy
def _suppress(
    xp: Namespace, boxes: Array, scores: Array, limit: Array, iou: Array, floor: Array
) -> Array:
    counts, chosen, _ = _chosen(xp, boxes, scores, limit, iou, floor)
    return chosen[0, : counts[0]]


NonMaxSuppressionV4 = Op(
    f"NonMaxSuppressionV4({_INPUTS}, {_PAD}) -> selected_indices: int32, valid_outputs: int32"
)
NonMaxSuppressionV4.shape(
    lambda *inputs, pad_to_max_output_size: [_length(*inputs, padded=pad_to_max_output_size), ()]
)


@NonMaxSuppressionV4.numpy
def _suppress_and_count(xp: Namespace, *inputs: Array, pad_to_max_output_size: bool) -> Any:
    chosen = _suppress(xp, *inputs)
    return _padded(chosen, inputs[2], pad_to_max_output_size), len(chosen)


NonMaxSuppressionV5 = Op(
    "NonMaxSuppressionV5(boxes: T, scores: T, max_output_size: int32, iou_threshold: T,"
    f" score_threshold: T, soft_nms_sigma: T, *, {_TYPES}, {_PAD})"
    " -> selected_indices: int32, selected_scores: T, valid_outputs: int32"
).no_gradient()


@NonMaxSuppressionV5.shape
def _soft_shape(*inputs: Fact, pad_to_max_output_size: bool) -> list[Dims]:
    length = _length(*inputs, padded=pad_to_max_output_size)
    return [length, length, ()]


@NonMaxSuppressionV5.numpy
def _suppress_softly(xp: Namespace, *inputs: Array, pad_to_max_output_size: bool) -> Any:
    xp.check(inputs[5] >= 0, "soft_nms_sigma_val must be >= 0")
    (count,), *found = _chosen(xp, *inputs)
    return *(_padded(part[0, :count], inputs[2], pad_to_max_output_size) for part in found), count


NonMaxSuppressionWithOverlaps = Op(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: int32,"
    " overlap_threshold: float32, score_threshold: float32) -> selected_indices: int32"
)


@NonMaxSuppressionWithOverlaps.shape
def _overlaps_shape(overlaps: Fact, scores: Fact, *numbers: Fact) -> Dims:
    dims.merge(overlaps.dims, dims.with_rank(scores.dims, 1) * 2)
    return (None,)


@NonMaxSuppressionWithOverlaps.numpy
def _suppress_by_overlaps(
    xp: Namespace, overlaps: Array, scores: Array, limit: Array, threshold: Array, floor: Array
) -> Array:
    rule = int(limit), float(threshold), float(floor)
    counts, chosen, _ = suppression.chosen(overlaps, scores, *rule, are_overlaps=True)
    return chosen[0, : counts[0]]


CombinedNonMaxSuppression = Op(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32,"
    " max_total_size: int32, iou_threshold: float32, score_threshold: float32, *, pad_per_class:"
    " bool = False, clip_boxes: bool = True) -> nmsed_boxes: float32, nmsed_scores: float32,"
    " nmsed_classes: float32, valid_detections: int32"
).no_gradient()


@CombinedNonMaxSuppression.shape
def _combined_shape(
    boxes: Fact, scores: Fact, per_class: Fact, total: Fact, *numbers: Fact, pad_per_class: bool
) -> list[Dims]:
    batch, count, classes = dims.with_rank(scores.dims, 3)
    kinds = dims.with_rank(boxes.dims, 4)[2]
    dims.merge(boxes.dims, (batch, count, None, 4))
    if classes is not None and kinds not in (None, 1, classes):
        raise ValueError("third dimension of boxes must be either 1 or the number of classes")
    size, each = value_of(total), value_of(per_class)
    if pad_per_class and size is not None:
        size = None if each is None or classes is None else min(size, each * classes)
    shape = batch, None if size is None else int(size)
    return [(*shape, 4), shape, shape, (batch,)]


@CombinedNonMaxSuppression.numpy
def _suppress_by_class(xp: Namespace, *inputs: Array, pad_per_class: bool, clip_boxes: bool) -> Any:
    boxes, scores, per_class, total, iou, floor = inputs
    xp.check(per_class > 0 and total > 0, "max_total_size and the size per class must be > 0")
    batch, _, classes = scores.shape
    size = int(min(total, per_class * classes) if pad_per_class else total)
    counts, chosen, found = _chosen(xp, boxes, scores, per_class, iou, floor)
    rows, totals = np.zeros((batch, size, 6), np.float32), np.zeros(batch, np.int32)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    for image in range(batch):
        own = slice(image * classes, (image + 1) * classes)
        kinds, places = (np.arange(chosen.shape[1]) < counts[own, None]).nonzero()
        best = np.argsort(-found[own][kinds, places], kind="stable")[:size]
        at, table, totals[image] = (kinds[best], places[best]), rows[image, : len(best)], len(best)
        table[:, :4], table[:, 4] = boxes[image, chosen[own][at], at[0]], found[own][at]
        table[:, 5] = at[0]
    corners = rows[..., :4].clip(0, 1) if clip_boxes else rows[..., :4]
    return corners, rows[..., 4], rows[..., 5], totals


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_FLOOR,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, leaving out any that overlaps a better one too much."""
    with name_scope(name, "non_max_suppression"):
        return NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, score_threshold)


class Padded(NamedTuple):
    selected_indices: Tensor
    valid_outputs: Tensor


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_FLOOR,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> Padded:
    """`non_max_suppression`, padded with zeros if asked, and how many boxes were chosen."""
    inputs = boxes, scores, max_output_size, iou_threshold, score_threshold
    with name_scope(name, "non_max_suppression_padded"):
        return Padded(*NonMaxSuppressionV4(*inputs, pad_to_max_output_size=pad_to_max_output_size))


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_FLOOR,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The chosen boxes and their scores, which overlap lowers if `soft_nms_sigma` is positive."""
    with name_scope(name, "non_max_suppression_with_scores"):
        chosen, lowered, _ = NonMaxSuppressionV5(
            boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma
        )
        return chosen, lowered


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = _NO_FLOOR,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression`, given how much each pair of boxes overlaps."""
    with name_scope(name, "non_max_suppression_overlaps"):
        return NonMaxSuppressionWithOverlaps(
            overlaps, scores, max_output_size, overlap_threshold, score_threshold
        )


class Detections(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_FLOOR,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    """For each image, the best of what `non_max_suppression` keeps in each class, zero-padded."""
    limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
    options: dict[str, Any] = {"pad_per_class": pad_per_class, "clip_boxes": clip_boxes}
    with name_scope(name, "combined_non_max_suppression"):
        return Detections(*CombinedNonMaxSuppression(boxes, scores, *limits, **options))
