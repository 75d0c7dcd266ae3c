"""Making nodes from views: elementwise work, copies, reductions and rows."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.native import code, elementwise, loops, pool, rows
from headrace.native.lazy import views
from headrace.native.lazy.nodes import (
    Call,
    Constant,
    Counting,
    Given,
    Joined,
    Kernel,
    Map,
    Node,
    Padded,
    Reduce,
    Row,
    Shape,
    View,
    alike,
    packed,
    trace,
)  # fmt: skip
from headrace.native.lazy.sizes import Size, Unsupported, example, same

#: What is done at once to sizes.
_ON_SIZES: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "floor_divide": operator.floordiv, "remainder": operator.mod, "negative": operator.neg,
    "maximum": max, "minimum": min, "equal": operator.eq, "not_equal": operator.ne,
    "less": operator.lt, "less_equal": operator.le, "greater": operator.gt,
    "greater_equal": operator.ge, "where": lambda c, x, y: x if c else y, "cast": lambda x: x,
    "fmod": lambda x, y: x % y if x >= 0 and y > 0 else int(np.fmod(int(x), int(y))),
}  # fmt: skip
_ON_NUMBERS: dict[str, Any] = {"cast": np.asarray, "erf": np.vectorize(math.erf, "d")}
#: Finding a row of a larger table means waiting for memory.
_CACHED_BYTES = 1 << 20
#: Beside a sum of so many rows, a further sum of its results costs little.
_MANY_ROWS = 32
_SIZE_TYPES = np.dtype("int32"), np.dtype("int64")


def once(key: Any, make: Callable[[], Node]) -> View:
    made = trace.get().made
    if key not in made:
        made[key] = make()
    return made[key].whole


def constant(array: np.ndarray, dtype: np.dtype | None = None) -> View:
    dtype = dtype or array.dtype
    if not code.is_supported(dtype):
        raise Unsupported(f"there are {dtype} values")
    if array.dtype.hasobject:
        has_sizes = any(type(item) is Size for item in array.flat)
        array = array if has_sizes else array.astype(dtype)
    if array.dtype.hasobject:
        return once((dtype, array.shape, *array.flat), lambda: Constant(array, dtype))
    distinct = array[(*(slice(None if step else 1) for step in array.strides), ...)]
    key = (dtype, distinct.shape, distinct.tobytes()) if distinct.size <= views.FEW else id(array)

    def make() -> Node:
        node = Constant(np.asarray(distinct, order="C"), dtype)
        vars(node)["original"] = array  # so that its id is not used again
        return node

    return views.broadcast(once(key, make), array.shape)


def counting(length: Any, dtype: np.dtype) -> View:
    return View(
        once(("count", dtype), lambda: Counting(dtype, ())).node, (length,), packed((length,))
    )


def _as_data(view: View) -> View:
    """Sizes as a kernel can have them."""
    if not (isinstance(view.node, Constant) and view.node.array.dtype.hasobject):
        return view
    node = view.node
    numbers = counting(1, node.dtype).node
    if type(view.offset) is int and all(same(step, 0) for step in view.steps):
        return View(numbers, view.shape, view.steps, node.array.flat[view.offset])
    parts = [View(numbers, (1,), (0,), item) for item in node.array.flat]
    return view._replace(node=_concatenated(parts, 0).node)


def apply(operation: str, dtype: np.dtype, inputs: Sequence[View]) -> View:
    """`dtype` is that of the result."""
    if not code.is_supported(dtype):
        raise Unsupported(f"there are {dtype} values")
    shape = views.joint_shape([view.shape for view in inputs])
    if all(isinstance(view.node, Constant) for view in inputs):
        known: list[Any] = [views.items(view) for view in inputs]
        if all(items is not None for items in known):
            if not any(items.dtype.hasobject for items in known):
                function = _ON_NUMBERS.get(operation) or getattr(np, operation)
                return constant(np.asarray(function(*known)).astype(dtype))
            is_comparison = dtype == code.BOOL and operation != "cast"
            if operation in _ON_SIZES and (dtype in _SIZE_TYPES or is_comparison):
                each = np.frompyfunc(_ON_SIZES[operation], len(known), 1)
                return constant(np.asarray(each(*known), object), dtype)
    inputs = [_as_data(views.broadcast(view, shape)) for view in inputs]
    # Along an axis where nothing changes, one element is enough.
    moving = (any(not same(view.steps[axis], 0) for view in inputs) for axis in range(len(shape)))
    least = tuple(
        size if moves or same(size, 0) else 1 for size, moves in zip(shape, moving, strict=True)
    )
    inputs = [view._replace(shape=least) for view in inputs]
    result = once((operation, dtype, *inputs), lambda: Map(operation, dtype, inputs))
    return views.broadcast(result, shape)


def copied(view: View) -> Map:
    """A node that nothing else uses."""
    return Map("cast", view.node.dtype, [_as_data(view)])


def stored(view: View) -> View:
    """The same elements, in memory."""
    view = _as_data(view)
    return copy_once(view) if isinstance(view.node, Counting) else view


def copy_once(view: View) -> View:
    return once(("copy", view), lambda: copied(view))


def contiguous(view: View) -> View:
    view = stored(view)
    return view if view.is_packed else copy_once(view)


def reshaped(view: View, shape: Shape) -> View:
    if (known := views.items(view)) is not None and not view.is_packed:
        view = constant(known.copy(), view.node.dtype)
    result = views.reshaped(view, shape) or views.reshaped(copy_once(view), shape)
    assert result is not None
    return result


def concatenated(parts: Sequence[View], axis: int) -> View:
    known: list[Any] = [views.items(part) for part in parts]
    if all(items is not None for items in known):
        return constant(np.concatenate(known, axis), parts[0].node.dtype)
    return _concatenated(
        [part for part in parts if not same(part.shape[axis], 0)] or parts[:1], axis
    )


def _concatenated(parts: Sequence[View], axis: int) -> View:
    if len(parts) == 1 and not isinstance(parts[0].node, Counting):
        return parts[0]
    first, total = parts[0], sum(part.shape[axis] for part in parts)
    joined = Joined(first.node.dtype, (*first.shape[:axis], total, *first.shape[axis + 1 :]))
    copies, start = [], 0
    for part in parts:
        copies.append(
            copied(part).into(View(joined, part.shape, joined.steps, start * joined.steps[axis]))
        )
        start = start + part.shape[axis]
    joined.after = copies
    return joined.whole


def overwritten(background: View, key: Sequence[Any], part: View) -> View:
    """`background`, with `part` at a basic index."""
    joined = Joined(background.node.dtype, background.shape)
    target = views.indexed(joined.whole, key)
    front = copied(views.broadcast(part, target.shape)).into(target)
    front.after, joined.after = [copied(background).into(joined.whole)], [front]
    return joined.whole


def padded(view: View, widths: Sequence[tuple[Any, Any]]) -> View:
    """With zeros. Each element is written once."""
    if all(same(width, 0) for pair in widths for width in pair):
        return view

    def make() -> Node:
        joined, copies = Padded(view, widths), []
        inside, fill = joined.whole, constant(np.zeros((), view.node.dtype))
        for axis, (before, after) in enumerate(widths):
            for start, width in (0, before), (before + view.shape[axis], after):
                if not same(width, 0):
                    border = views.part(inside, axis, start, width)
                    copies.append(copied(views.broadcast(fill, border.shape)).into(border))
            inside = views.part(inside, axis, before, view.shape[axis])
        joined.after = [*copies, copied(view).into(inside)]
        return joined

    return once(("pad", view, *map(tuple, widths)), make)


def _outer_axes(shape: Shape, axes: tuple[int, ...]) -> tuple[int, ...]:
    """Those that a sum over images' pixels leaves till last, so that each thread takes its own."""
    sizes = list(map(example, shape))
    if not axes or axes[-1] == len(shape) - 1 or math.prod(sizes[: axes[0]]) > 1:
        return ()
    for count in range(1, len(axes)):
        outer, inner = (math.prod(sizes[a] for a in part) for part in (axes[:count], axes[count:]))
        if outer >= 2 * pool.thread_count():
            is_repaid = inner >= _MANY_ROWS and math.prod(sizes) >= 4 * pool.WORTH_SHARING
            return axes[:count] if is_repaid else ()
    return ()


def reduced(operation: str, view: View, axes: tuple[int, ...]) -> View:
    """The axes stay, with size one."""
    dtype = view.node.dtype
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(view.shape))
    neutral = np.asarray(loops.neutral(operation, dtype), dtype)
    if (known := views.items(view)) is not None:
        combine = getattr(np, operation)
        return constant(
            np.asarray(
                combine.reduce(known, axes, known.dtype, None, True, neutral.item()), known.dtype
            ),
            dtype,
        )

    if outer := _outer_axes(view.shape, axes):
        return reduced(operation, reduced(operation, view, axes[len(outer) :]), outer)

    def make() -> Node:
        initial = copied(views.broadcast(constant(neutral), shape))
        return Reduce(operation, _as_data(view), axes, initial)

    return once((operation, view, axes), make)


def _indices(view: View) -> View:
    if view.node.dtype not in _SIZE_TYPES:
        view = apply("cast", _SIZE_TYPES[1], [view])
    return contiguous(view)


def taken(table: View, indices: View, axis: int) -> View:
    """An index outside is clipped."""
    table, indices, dtype = stored(table), _indices(indices), table.node.dtype
    before, length, behind = table.shape[:axis], table.shape[axis], table.shape[axis + 1 :]
    count, width = math.prod(indices.shape), math.prod(behind)
    if length == 0:
        raise Unsupported("there is nothing to take")
    step = table.steps[0]
    if axis or not alike(table.steps[1:], packed(behind)):  # some columns need no copy
        table, step = contiguous(table), width

    def plan(result: View) -> Call:
        total = math.prod(before) * count
        task = rows.take_task(dtype.itemsize, indices.node.dtype)
        seek = 8 if example(length * width) * dtype.itemsize <= _CACHED_BYTES else 64
        words = [table, indices, result, count, length, width, step]
        return Call(task, total, total * (width + seek), words)

    shape = (*before, *indices.shape, *behind)
    return once(
        ("take", table, indices, axis), lambda: Kernel(dtype, shape, [table, indices], plan)
    )


def row(table: Given, index: View) -> View:
    """Without a copy, so the program must not replace `table`. An index outside is clipped."""
    if table.shape[0] == 0:
        raise Unsupported("there is nothing to take")
    index = stored(apply("cast", _SIZE_TYPES[0], [index]) if index.node.dtype != "int32" else index)
    return once(("row", table, index), lambda: Row(table, index))


def scattered(table: View, indices: View, updates: View, operation: str | None) -> View:
    """`updates` are combined into the rows, or take their places. An index outside is dropped."""
    dtype, each = table.node.dtype, table.shape[1:]
    updates = contiguous(views.broadcast(updates, (*indices.shape, *each)))
    indices, count, width = _indices(indices), math.prod(indices.shape), math.prod(each)

    def plan(result: View) -> Call:
        task = rows.scatter_task(
            dtype, indices.node.dtype, elementwise.OPERATIONS.get(operation or "")
        )
        # Each share reads all the indices.
        shares = 1 << max(min(pool.thread_count(), example(width) // 16).bit_length() - 1, 0)
        words = [updates, indices, result, count, table.shape[0], width, shares]
        return Call(task, shares, count * width, words)

    initial = copied(table)
    node = Kernel(dtype, table.shape, [updates, indices], plan)
    node.owner, node.after = initial, [initial]
    return node.whole
