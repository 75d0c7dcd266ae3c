"""Non-max suppression. The best box that waits is compared with those chosen, and no others."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import functions, pool
from headrace.native.code import select
from headrace.native.kernels import kernel
from headrace.native.ordering import key_of
from headrace.native.translator import routine

_LANES = 8
#: What is kept of a chosen box: two lower edges, two upper ones, and its area.
_MEASURES = tuple(range(5))
#: The boxes that wait are the leaves of a tree, and each node holds the best of this many.
_FAN = 8
_GONE, _LOW = -(2**63), 2**32 - 1


def _entry(score: Any, index: Any) -> Any:
    """One number that is greater for a better box, or for the earlier of two as good."""
    return key_of(score) << 32 | _LOW - index


@routine
def _hold_best(tree: Any, node: Any) -> None:
    tree[node] = tree.load(_FAN * node + 1, _FAN).folded(functions.maximum)


@routine
def _replace(tree: Any, node: Any, entry: Any) -> None:
    tree[node] = entry
    while node:
        node = (node - 1) // _FAN
        _hold_best(tree, node)


@routine
def _measured(corners: Any) -> Any:
    top, bottom = min(corners[0], corners[2]), max(corners[0], corners[2])
    left, right = min(corners[1], corners[3]), max(corners[1], corners[3])
    return top, left, bottom, right, (bottom - top) * (right - left)


@routine
def _overlaps(box: Any, kept: Any, stride: Any, first: Any, lanes: int) -> Any:
    """Intersection over union, with as many chosen boxes. It is zero if a corner is NaN."""
    top, left, bottom, right, area = [kept.load(n * stride + first, lanes) for n in _MEASURES]
    height, width = min(box[2], bottom) - max(box[0], top), min(box[3], right) - max(box[1], left)
    shared = height * width
    is_shared = (height > 0) & (shared > 0) & (area + box[4] > 0)
    return select(is_shared, shared / (area + box[4] - shared), 0.0)


@routine
def _select(
    boxes: Any, step: Any, scores: Any, sizes: Any, rule: Any, room: Any, out: Any, form: str
) -> Any:
    (count, classes, limit), (threshold, floor, decay) = sizes, rule
    (tree, kept, lowered, seen), (chosen, chosen_scores) = room, out
    leaves, total, stride = (count + _FAN - 3) // (_FAN - 1), 0, limit + _LANES
    for at in range(count, count + _FAN):
        tree[leaves + at] = _GONE
    for at in range(count):
        given = scores[at * classes]
        tree[leaves + at] = select(given > floor, _entry(given, at), _GONE)
        if form == "soft":
            lowered[at], seen[at] = scores[at * classes], 0
    for node in range(leaves - 1, -1, -1):
        _hold_best(tree, node)
    while tree[0] != _GONE and total < limit:
        best, stays = ~tree[0] & _LOW, True
        score = lowered[best] if form == "soft" else scores[best * classes]
        if form == "given":
            for other in range(total):
                stays &= boxes[best * count + chosen[other]] < threshold
        else:
            box = _measured(boxes[best * step :])
        if form == "hard":
            # Past the last that is chosen, the lanes hold empty boxes.
            for first in range(0, total, _LANES):
                if functions.any_lane(_overlaps(box, kept, stride, first, _LANES) >= threshold):
                    stays = False
                    break
        if form == "soft":
            for other in range(seen[best], total):
                overlap = _overlaps(box, kept, stride, other, 0)
                if overlap:
                    score *= functions.exp(decay * overlap * overlap)
                stays &= (overlap < threshold) & (score > floor)
            is_changed, lowered[best], seen[best] = score != lowered[best], score, total
            if stays and is_changed:
                _replace(tree, leaves + best, _entry(score, best))
                continue
        _replace(tree, leaves + best, _GONE)
        if stays:
            chosen[total], chosen_scores[total] = best, score
            if form != "given":
                for n in _MEASURES:
                    kept[n * stride + total] = box[n]
            total += 1
    return total


@kernel
def _suppress(
    start: Any,
    stop: Any,
    boxes: Any,
    scores: Any,
    count: Any,
    classes: Any,
    kinds: Any,
    limit: Any,
    threshold: Any,
    floor: Any,
    decay: Any,
    room: Any,
    found: Any,
    *,
    form: str,
) -> None:
    """`found` has, for each class of each image, the number chosen, their indices and scores."""
    measures = len(_MEASURES) * (limit + _LANES)
    own_room = room[start * (3 * count + measures + _FAN) :]
    lowered, kept = own_room.view(np.float32), own_room[count:].view(np.float32)
    tree = own_room[count + measures :]
    rule = np.float32(threshold), np.float32(floor), np.float32(decay)
    for number in range(start, stop):
        image, kind = divmod(number, classes)
        for at in range(measures):
            kept[at] = 0.0
        own = found[number * (2 * limit + 1) :]
        own[0] = _select(
            boxes[4 * (image * count * kinds + min(kind, kinds - 1)) :],
            4 * kinds,
            scores[image * count * classes + kind :],
            (count, classes, limit),
            rule,
            (tree, kept, lowered, lowered[count:].view(np.int32)),
            (own[1:], own[1 + limit :].view(np.float32)),
            form,
        )


def chosen(
    boxes: np.ndarray,
    scores: np.ndarray,
    limit: int,
    threshold: float,
    floor: float,
    sigma: float = 0.0,
    are_overlaps: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class of each image: how many boxes are chosen, their indices and their scores.

    `scores` is a vector, or [images, boxes, classes]. Each box has four corners, for all classes or
    for each; or, beside a vector, its overlap with every other. With `sigma`, an overlap under the
    threshold lowers a score. The results are rows, which zeros pad.
    """
    images, count, classes = scores.shape if scores.ndim == 3 else (1, len(scores), 1)
    kinds, problems = boxes.shape[2] if scores.ndim == 3 else 1, images * classes
    needed = count * count if are_overlaps else 4 * images * count * kinds
    if boxes.size != needed or kinds not in (1, classes):
        raise ValueError(f"boxes of shape {boxes.shape} do not fit scores of shape {scores.shape}")
    limit = max(min(limit, count, count if threshold > 0 or are_overlaps else 1), 0)
    found = np.zeros((problems, 2 * limit + 1), np.int32)
    pool.spread(
        _suppress,
        problems,
        10 * scores.size,
        np.ascontiguousarray(boxes, np.float32),
        np.ascontiguousarray(scores, np.float32),
        count,
        classes,
        kinds,
        limit,
        threshold,
        floor,
        -0.5 / sigma if sigma else 0.0,
        np.empty(problems * (3 * count + len(_MEASURES) * (limit + _LANES) + _FAN), np.int64),
        found,
        form="given" if are_overlaps else "soft" if sigma else "hard",
    )
    return found[:, 0], found[:, 1 : limit + 1], found[:, limit + 1 :].view(np.float32)
