"""Products, as nodes."""

from __future__ import annotations

import math

from headrace.native import blocking, contraction, products
from headrace.native.blocking import Axis, Problem
from headrace.native.framing import Frame
from headrace.native.lazy import building, views
from headrace.native.lazy.building import copy_once, once, reshaped
from headrace.native.lazy.nodes import Call, Kernel, Node, Padded, Shape, View, packed
from headrace.native.lazy.sizes import Unsupported, example, same

#: In bytes. A longer line of an image is not padded in the cache.
_LONGEST_LINE = 128 << 10


def _with_unit_step(matrices: View, axis: int | None = None) -> View:
    """With one, along that axis or else either of the last two. An axis of size one counts."""
    matrices = building.stored(matrices)
    for place in (axis,) if axis else (-1, -2):
        if same(matrices.steps[place], 1) or same(matrices.shape[place], 1):
            steps = list(matrices.steps)
            steps[place] = 1
            return matrices._replace(steps=tuple(steps))
    return _with_unit_step(copy_once(matrices), axis)


def product(a: View, b: View) -> View:
    """Of two stacks of matrices."""
    dtype, rank = a.node.dtype, max(len(a.shape), len(b.shape))
    batch = views.joint_shape([a.shape[:-2], b.shape[:-2]])
    (height, depth), width = a.shape[-2:], b.shape[-1]
    shape = (*batch, height, width)
    if dtype.kind != "f" or depth != b.shape[-2]:
        raise Unsupported("the product is not of floats that fit")
    if same(depth, 1):
        return building.apply("multiply", dtype, [a, b])
    if batch and len(b.shape) == 2:
        return reshaped(product(reshaped(a, (math.prod(a.shape[:-1]), depth)), b), shape)
    a, b = (views.broadcast(side, (*batch, *side.shape[-2:])) for side in (a, b))
    if same(width, 1) and not same(height, 1):
        order = [*range(rank - 2), rank - 1, rank - 2]
        return reshaped(product(views.transposed(b, order), views.transposed(a, order)), shape)
    if len(views.runs(batch, [a.steps, b.steps])[0]) > 2:
        a, b = copy_once(a), copy_once(b)
    if type(height) is int and height <= products.FEW_ROWS:
        return _thin(a, b, shape)
    return contracted(_with_unit_step(a), b, 1)


def _thin(a: View, b: View, shape: Shape) -> View:
    (*batch, height, width), dtype = shape, a.node.dtype
    b = _with_unit_step(b, -2 if same(width, 1) else None)
    method = "rows" if same(b.steps[-1], 1) and not same(width, 1) else "dots"
    a = _with_unit_step(a, -1 if method == "dots" else None)
    sizes, steps = views.runs(tuple(batch), [a.steps, b.steps])
    if len(sizes) > 2:
        return _thin(copy_once(a), copy_once(b), shape)
    sizes, steps = [1, 1, *sizes][-2:], [[0, 0], [0, 0], *steps][-2:]
    left, right = ([steps[0][i], steps[1][i], *side.steps[-2:]] for i, side in enumerate((a, b)))

    def plan(result: View) -> Call:
        every = [*sizes, height, width, a.shape[-1]]
        task, count, work, words = products.launch(dtype, method, every, left, right)
        return Call(task, count, work, [a, b, result, *words])

    return once(("product", a, b), lambda: Kernel(dtype, shape, [a, b], plan))


def _axes(shape: Shape, *steps: Shape) -> list[Axis]:
    sizes, merged = views.runs(shape, steps)
    return [Axis(size, *each) for size, each in zip(sizes, merged, strict=True)]


def _problem(a: View, b: View, rank: int, steps: Shape, is_columnwise: bool) -> Problem:
    first = len(b.shape) - 2
    middle, end = first + rank, len(a.shape) - is_columnwise
    sizes, merged = views.runs(b.shape[:first], [a.steps, steps, b.steps])
    return Problem(
        a.node.dtype,
        _axes(a.shape[first:middle], a.steps[first:], steps[first:]),
        _axes(a.shape[middle:end], a.steps[middle:]),
        b.shape[-1],
        (b.steps[-2], b.steps[-1]),
        [(Axis(size, *each[:2]), each[2]) for size, each in zip(sizes, merged, strict=True)],
        is_columnwise,
    )


def _unpadded(a: View, problem: Problem) -> tuple[View, Problem]:
    """If `a` is a view of padded images, the images themselves, for a kernel that pads them."""
    node = a.node
    if not isinstance(node, Padded) or not blocking.can_frame(problem):
        return a, problem
    moved = [n for n, pair in enumerate(node.widths) if not all(same(width, 0) for width in pair)]
    across = max(moved[-1], 1)
    if moved[0] < across - 1 or across >= len(node.shape):
        return a, problem
    depth, (height, width) = (
        math.prod(node.shape[across + 1 :]),
        node.source.shape[across - 1 : across + 1],
    )
    if example(width * depth) * node.dtype.itemsize > _LONGEST_LINE:
        return a, problem
    frame = Frame(
        height, width * depth, node.widths[across - 1][0], node.widths[across][0] * depth,
        node.shape[across - 1], node.shape[across] * depth, a.offset,
        math.prod(node.shape[:across]),
    )  # fmt: skip
    return building.contiguous(node.source), problem._replace(frame=frame)


def contracted(a: View, b: View, rank: int, is_columnwise: bool = False) -> View:
    """`a` has the axes of a batch, `rank` axes of rows, and those of the depth. It is in memory.

    `b` has the batch, the depth as one axis, and the columns. The result has the batch, the rows
    and the columns. If it `is_columnwise`, then `a` ends with contiguous columns too.
    """
    b = _with_unit_step(b, -1 if is_columnwise else None)
    shape = (*a.shape[: len(b.shape) - 2 + rank], b.shape[-1])
    problem = _problem(a, b, rank, packed(shape), is_columnwise)
    if len(problem.batch) > 2:
        return contracted(copy_once(a), copy_once(b), rank)
    shares, (left, problem) = blocking.shares(problem), _unpadded(a, problem)

    def plan(result: View) -> Call:
        task, count, work, words = contraction.launch(problem, shares, math.prod(shape))
        return Call(task, count, work, [left, b, result, *words, 0])

    def make() -> Node:
        node = Kernel(a.node.dtype, (shares, *shape) if shares > 1 else shape, [left, b], plan)
        node.matrix = (math.prod(shape[:-1]), shape[-1]) if shares == 1 else None
        return node

    result = once(("product", a, b, rank, is_columnwise), make)
    return summed(result) if shares > 1 else result


def summed(parts: View) -> View:
    """Along the first axis, which is short."""
    total, *others = (views.indexed(parts, [n]) for n in range(parts.shape[0]))
    for other in others:
        total = building.apply("add", parts.node.dtype, [total, other])
    return total


def contracted_into(target: View, a: View, b: View, rank: int, is_columnwise: bool) -> Node:
    """The same, as a node that fills some of a `Joined` one. Its columns are contiguous."""
    b = _with_unit_step(b, -1 if is_columnwise else None)
    a, problem = _unpadded(a, _problem(a, b, rank, target.steps, is_columnwise))

    def plan(unused: View) -> Call:
        task, count, work, words = contraction.launch(problem)
        return Call(task, count, work, [a, b, target, *words, 0])

    return Kernel(a.node.dtype, target.shape, [a, b], plan)
