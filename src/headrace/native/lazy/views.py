"""Other ways to look at the same elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native.lazy.nodes import Constant, Shape, View, alike, packed
from headrace.native.lazy.sizes import Size, Unsupported, same, sliced

#: No more elements than this are worked out one by one, while the program is made.
FEW = 64


def _tidy(view: View, shape: Sequence[Any], steps: Sequence[Any], offset: Any) -> View:
    steps = [0 if same(size, 1) else step for size, step in zip(shape, steps, strict=True)]
    return View(view.node, tuple(shape), tuple(steps), offset)


def joint_shape(shapes: Sequence[Shape]) -> Shape:
    """What they broadcast to."""
    longest = max(shapes, key=len)
    joint = list(longest)
    for shape in shapes:
        for axis, size in enumerate(shape, len(joint) - len(shape)):
            if same(size, joint[axis]) or same(size, 1):
                continue
            if same(joint[axis], 1) or (size != joint[axis] and joint[axis] == 1):
                joint[axis] = size
            elif size != joint[axis] and size != 1:
                raise ValueError("The shapes do not broadcast.")
    return tuple(joint)


def broadcast(view: View, shape: Shape) -> View:
    if alike(view.shape, shape):
        return view
    steps = [0] * (len(shape) - len(view.shape))
    for own, size, step in zip(view.shape, shape[len(steps) :], view.steps, strict=True):
        is_kept = not same(own, 1) and own == size
        if not is_kept and own != 1:
            raise ValueError("The shapes do not broadcast.")
        steps.append(step if is_kept else 0)
    return _tidy(view, shape, steps, view.offset)


def transposed(view: View, axes: Sequence[int]) -> View:
    return _tidy(view, [view.shape[a] for a in axes], [view.steps[a] for a in axes], view.offset)


def indexed(view: View, key: Sequence[Any]) -> View:
    """By integers, slices, None and an ellipsis."""
    skipped = len(view.shape) - sum(item is not None and item is not ... for item in key)
    gap = next((place for place, item in enumerate(key) if item is ...), len(key))
    axes = zip(view.shape, view.steps, strict=True)
    shape, steps, offset = list[Any](), list[Any](), view.offset
    for item in (*key[:gap], *[slice(None)] * skipped, *key[gap + 1 :]):
        size, step = (1, 0) if item is None else next(axes)
        if item is None or isinstance(item, slice):
            start, length, stride = sliced(size, item or slice(None))
            shape.append(length)
            steps.append(step * stride)
        elif -size <= item < size:
            start = item + size if item < 0 else item
        else:
            raise IndexError("The index is out of range.")
        offset = offset + start * step
    return _tidy(view, shape, steps, offset)


def part(view: View, axis: int, start: Any, count: Any, stride: int = 1) -> View:
    """Along one axis, all of it within bounds. Unlike a slice, it makes no conditions."""
    shape, steps = list(view.shape), list(view.steps)
    shape[axis], steps[axis] = count, steps[axis] * stride
    return _tidy(view, shape, steps, view.offset + start * view.steps[axis])


def runs(shape: Shape, steps: Sequence[Shape]) -> tuple[list[Any], list[list[Any]]]:
    """The fewest axes that go through the same elements in order, and each operand's steps."""
    sizes: list[Any] = []
    merged: list[list[Any]] = []
    for axis, size in enumerate(shape):
        if same(size, 1):
            continue
        inner = [each[axis] for each in steps]
        if sizes and all(same(a, b * size) for a, b in zip(merged[-1], inner, strict=True)):
            sizes[-1], merged[-1] = sizes[-1] * size, inner
        else:
            sizes.append(size)
            merged.append(inner)
    return sizes, merged


def reshaped(view: View, shape: Shape) -> View | None:
    """None if that takes a copy. The number of elements must be the same."""
    sizes, steps = runs(view.shape, [view.steps])
    if len(sizes) < 2:
        return _tidy(
            view,
            shape,
            [step * (steps[0][0] if steps else 0) for step in packed(shape)],
            view.offset,
        )
    made: list[Any] = []
    covered = 1
    for size in reversed(shape):
        if not sizes and not same(size, 1):
            return None
        made.append(steps[-1][0] * covered if sizes else 0)
        covered = covered * size
        if sizes and same(covered, sizes[-1]):
            del sizes[-1], steps[-1]
            covered = 1
    return None if sizes else _tidy(view, shape, made[::-1], view.offset)


def items(view: View) -> np.ndarray | None:
    """The elements of a small view of a constant, which are objects if it has sizes."""
    node, geometry = view.node, (*view.shape, *view.steps, view.offset)
    if not isinstance(node, Constant) or any(type(number) is Size for number in geometry):
        return None
    if math.prod(view.shape) > FEW:
        return None
    if view.is_whole:
        return node.array
    places = np.full(view.shape, view.offset)
    grids: Any = np.indices(view.shape, sparse=True)
    for positions, step in zip(grids, view.steps, strict=True):
        places += positions * step
    return node.array.ravel()[places.ravel()].reshape(view.shape)


def known_items(view: View) -> np.ndarray:
    if (found := items(view)) is None:
        raise Unsupported("a value that depends on data is needed at once")
    return found
