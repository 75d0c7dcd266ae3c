"""StridedSlice, its gradient, and assignment through it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import errors
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Ref,
    Tensor,
    as_dims,
    convert_to_tensor,
    dims,
    lowerable,
    value_of,
)
from headrace.graph.batching import Site, led_by
from headrace.native.lazy.sizes import sliced
from headrace.ops import state
from headrace.ops.array import filling, shapes, updates


class Masks(NamedTuple):
    """Bit `i` of each says what entry `i` of `begin`, `end` and `strides` stands for."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0

    @classmethod
    def of(cls, op: Operation) -> Masks:
        return cls(*(op.attrs[name] for name in cls._fields))


class Step(NamedTuple):
    """What happens to one axis. A "new" axis has no input, and an "index" has no output.

    `entry` is its place in `begin`, `end` and `strides`; an axis taken whole may have none.
    """

    kind: str
    entry: int | None = None
    has_begin: bool = False
    has_end: bool = False

    def as_slice(self, begin: Sequence[Any], end: Sequence[Any], strides: Sequence[Any]) -> slice:
        if self.entry is None:
            return slice(None)
        return slice(
            begin[self.entry] if self.has_begin else None,
            end[self.entry] if self.has_end else None,
            strides[self.entry],
        )


def _steps(masks: Masks, count: int, rank: int) -> list[Step]:
    if masks.ellipsis_mask.bit_count() > 1:
        raise ValueError("Multiple ellipses in slice spec not allowed")
    steps: list[Step] = []
    gap = None
    for entry in range(count):
        no_begin, no_end, ellipsis, new, index = (mask >> entry & 1 for mask in masks)
        if ellipsis:
            gap = len(steps)
        else:
            kind = "new" if new else "index" if index else "range"
            steps.append(Step(kind, entry, not no_begin, not no_end))
    used = sum(step.kind != "new" for step in steps)
    if used > rank:
        raise ValueError(f"Index out of range using input dim {rank}; input has only {rank} dims")
    gap = len(steps) if gap is None else gap
    return steps[:gap] + [Step("range")] * (rank - used) + steps[gap:]


def _out_of_bounds(index: Any, axis: Any, size: Any) -> str:
    return f"slice index {index} of dimension {axis} out of bounds. Its size is {size}"


def _sliced_dims(old: Dims, vectors: Sequence[Fact], masks: Masks) -> Dims:
    (count,) = dims.with_rank(dims.merge(*(vector.dims for vector in vectors)), 1)
    if old is None or count is None:
        return None
    begin, end, strides = (as_dims(vector) or (None,) * count for vector in vectors)
    new: list[dims.Size] = []
    axes = iter(enumerate(old))
    for step in _steps(masks, count, len(old)):
        if step.kind == "new":
            new.append(1)
            continue
        axis, size = next(axes)
        if step.entry is None:
            new.append(size)
            continue
        start, stop, stride = begin[step.entry], end[step.entry], strides[step.entry]
        if stride == 0:
            raise ValueError(f"strides[{step.entry}] must be non-zero")
        if step.kind == "index":
            if start is not None and size is not None and not -size <= start < size:
                raise ValueError(_out_of_bounds(start, axis, size))
        elif (
            (step.has_begin and start is None)
            or (step.has_end and stop is None)
            or size is None
            or stride is None
        ):
            new.append(None)
        else:
            new.append(sliced(size, step.as_slice(begin, end, strides))[1])
    return tuple(new)


def numpy_key(shape: Sequence[int], begin: Array, end: Array, strides: Array, masks: Masks) -> Any:
    """The NumPy index, for known positions."""
    vectors = tuple(begin.tolist()), tuple(end.tolist()), tuple(strides.tolist())
    return _key_for(tuple(shape), vectors, masks)


@functools.lru_cache(4096)
def _key_for(shape: Sequence[int], vectors: tuple[Any, ...], masks: Masks) -> Any:
    key: list[Any] = []
    axes = iter(enumerate(shape))
    for step in _steps(masks, len(vectors[0]), len(shape)):
        if step.kind == "new":
            key.append(None)
            continue
        axis, size = next(axes)
        if step.kind == "range":
            key.append(step.as_slice(*vectors))
        elif -size <= (index := vectors[0][step.entry]) < size:
            key.append(index)
        else:
            raise errors.InvalidArgumentError.of(_out_of_bounds(index, axis, size))
    return (*key, ...)  # the ellipsis keeps a single string an array


def _position(xp: Namespace, index: Array, axis: int, size: int) -> Array:
    """A traced index, checked and counted from the front."""
    xp.check((index >= -size) & (index < size), lambda i: _out_of_bounds(i, axis, size), index)
    return xp.where(index < 0, index + size, index)


@lowerable
def _at_position(xp: Namespace, x: Array, index: Array, axis: int) -> Array:
    return xp.take(x, index[None], axis, mode="clip")


@_at_position.on("cpu", "gpu", "tpu")
def _dynamic_index(xp: Namespace, x: Array, index: Array, axis: int) -> Array:
    return xp.lax.dynamic_index_in_dim(x, index, axis)


def _static_inputs(op: Operation) -> list[str]:
    """Indices that depend on data can be traced, since they leave the result's shape alone."""
    begin, masks = op.inputs[1], Masks.of(op)
    count = dims.product(begin.dims)
    whole = masks.begin_mask & masks.end_mask
    fixed = whole | masks.ellipsis_mask | masks.new_axis_mask | masks.shrink_axis_mask
    if count is not None and ~fixed & ((1 << count) - 1) == 0 and value_of(begin) is None:
        return ["strides"]
    return ["begin", "end", "strides"]


_SPEC = "begin: Index, end: Index, strides: Index"
_ATTRS = "Index: indices, " + ", ".join(f"{name}: int = 0" for name in Masks._fields)

StridedSlice = Op(
    f"StridedSlice(input: T, {_SPEC}, *, {_ATTRS}) -> output: T",
    static=_static_inputs,
    offsets=["begin", "end"],
    rearranges="input",
    shared=["begin", "end", "strides"],
)


def _with_masks(rule: Any) -> Any:
    """Hands a rule or kernel the five mask attributes as one last argument."""

    def wrapper(
        *inputs: Any,
        begin_mask: int,
        end_mask: int,
        ellipsis_mask: int,
        new_axis_mask: int,
        shrink_axis_mask: int,
    ) -> Any:
        masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
        return rule(*inputs, masks)

    return wrapper


@StridedSlice.shape
@_with_masks
def _slice_shape(x: Fact, begin: Fact, end: Fact, strides: Fact, masks: Masks) -> Dims:
    return _sliced_dims(x.dims, (begin, end, strides), masks)


@StridedSlice.kernel
@_with_masks
def _slice(
    xp: Namespace, x: Array, begin: Array, end: Array, strides: Array, masks: Masks
) -> Array:
    if xp.is_known(begin) and xp.is_known(end):
        return x[numpy_key(x.shape, begin, end, strides, masks)]
    steps = [step for step in _steps(masks, len(begin), x.ndim) if step.kind != "new"]
    for axis, step in enumerate(steps):
        if step.kind == "index":
            index = _position(xp, begin[step.entry], axis, x.shape[axis])
            if x.shape[axis]:
                x = _at_position(xp, x, index, axis)
            else:
                x = xp.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)
    origin = np.zeros_like(strides)
    return x[numpy_key(x.shape, origin, origin, strides, masks)]


@StridedSlice.batched
def _batched_slice(site: Site, x: Array, begin: Array, end: Array, strides: Array) -> Any:
    masks = {name: mask << 1 for name, mask in Masks.of(site.op)._asdict().items()}
    return site.kernel(x, led_by(0, begin), led_by(site.size, end), led_by(1, strides), **masks)


@StridedSlice.gradient
def _slice_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, *vectors = op.inputs
    sizes = shapes.shape(x, out_type=vectors[0].dtype)
    return [StridedSliceGrad(sizes, *vectors, grad, **Masks.of(op)._asdict()), None, None, None]


# `dy` tells how long each range is, so this compiles wherever the slice begins.
StridedSliceGrad = Op(
    f"StridedSliceGrad(shape: Index, {_SPEC}, dy: T, *, {_ATTRS}) -> output: T",
    static=["shape", "strides"],
)
StridedSliceGrad.shape(lambda shape, *others: shapes.requested_dims(shape))


@StridedSliceGrad.numpy
@_with_masks
def _embed(
    xp: Namespace, shape: Array, begin: Array, end: Array, strides: Array, dy: Array, masks: Masks
) -> Array:
    result = np.zeros(shape.tolist(), dy.dtype)
    result[numpy_key(result.shape, begin, end, strides, masks)] = dy
    return result


@lowerable
def _embed_traced(
    xp: Namespace, shape: Array, begin: Array, end: Array, strides: Array, dy: Array, masks: Masks
) -> Array:
    sizes = shape.tolist()
    if not dy.size or 0 in sizes:
        return xp.zeros(sizes, dy.dtype)
    is_known = xp.is_known(begin)
    lengths = iter(dy.shape)
    block: list[int] = []
    starts, gaps, backward = [], [], []
    for step in _steps(masks, len(begin), len(sizes)):
        length = 1 if step.kind == "index" else next(lengths)
        if step.kind == "new":
            continue
        size = sizes[len(block)]
        stride = 1 if step.entry is None or step.kind == "index" else int(strides[step.entry])
        first = 0 if stride > 0 else size - 1
        if (step.has_begin or step.kind == "index") and is_known:
            given = begin.tolist()[step.entry]
            first = max(given + size, 0) if given < 0 else min(given, size - 1)
        elif step.has_begin or step.kind == "index":
            given = begin[step.entry]
            first = xp.clip(xp.where(given < 0, given + size, given), 0, size - 1)
        if stride < 0:
            backward.append(len(block))
        starts.append(first + min(stride, 0) * (length - 1))
        gaps.append(abs(stride) - 1)
        block.append(length)
    dy, zero = xp.flip(dy.reshape(block), backward), xp.zeros((), dy.dtype)
    if is_known:
        axes = zip(sizes, starts, block, gaps, strict=True)
        edges = [(low, size - low - (n - 1) * (gap + 1) - 1, gap) for size, low, n, gap in axes]
        return xp.lax.pad(dy, zero, edges)
    spread = xp.lax.pad(dy, zero, [(0, 0, gap) for gap in gaps])
    corner = [xp.asarray(start, begin.dtype) for start in starts]
    return xp.lax.dynamic_update_slice(xp.zeros(sizes, dy.dtype), spread, corner)


StridedSliceGrad.xla(_with_masks(_embed_traced))


@_embed_traced.on("native")
def _embed_in_place(xp: Namespace, shape: Array, *rest: Any) -> Array:
    begin, end, strides, dy, masks = rest
    sizes = shape.tolist()
    if xp.is_known(begin) and xp.is_known(end):
        return xp.embedded(dy, shape, numpy_key(sizes, begin, end, strides, masks), 0)
    origin, thin, is_there = np.zeros_like(strides), list(sizes), np.True_
    steps = [step for step in _steps(masks, len(begin), len(sizes)) if step.kind != "new"]
    for axis, step in enumerate(steps):
        if step.kind == "index":
            thin[axis] = 1
            places = xp.arange(sizes[axis]).reshape(-1, *[1] * (len(sizes) - 1 - axis))
            is_there = is_there & (places == _position(xp, begin[step.entry], axis, sizes[axis]))
    block = xp.embedded(dy, thin, numpy_key(thin, origin, origin, strides, masks), 0)
    return xp.where(is_there, block, 0)


@StridedSliceGrad.gradient
def _embed_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [None] * 4 + [StridedSlice(grad, *op.inputs[1:4], **Masks.of(op)._asdict())]


StridedSliceAssign = Op(
    f"StridedSliceAssign(ref: Ref[T], {_SPEC}, value: T, *, {_ATTRS}) -> output_ref: Ref[T]",
    static=_static_inputs,
    offsets=["begin", "end"],
    writes=["ref"],
).no_gradient()
ResourceStridedSliceAssign = Op(
    f"ResourceStridedSliceAssign(ref: resource, {_SPEC}, value: T, *, {_ATTRS})",
    static=_static_inputs,
    offsets=["begin", "end"],
    writes=["ref"],
)


@StridedSliceAssign.shape
@ResourceStridedSliceAssign.shape
@_with_masks
def _assign_shape(
    variable: Fact, begin: Fact, end: Fact, strides: Fact, value: Fact, masks: Masks
) -> Dims:
    whole = state.variable_dims(variable)
    part = _sliced_dims(whole, (begin, end, strides), masks)
    if dims.product(part) == 0 == dims.product(value.dims):
        return whole
    try:
        dims.merge(part, value.dims)
    except ValueError:
        raise ValueError(
            f"sliced l-value shape {dims.show(part)} does not match r-value shape "
            f"{dims.show(value.dims)}. Use tf.broadcast_to"
        ) from None
    return whole


@StridedSliceAssign.kernel
@ResourceStridedSliceAssign.kernel
@_with_masks
def _assign(
    xp: Namespace,
    variable: Ref,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    masks: Masks,
) -> None:
    shape = variable.read().shape
    steps = [step for step in _steps(masks, len(begin), len(shape)) if step.kind != "new"]
    while steps and steps[-1].entry is None:
        steps.pop()
    if not steps:
        variable.write(value.reshape(shape))
        return
    places = [
        xp.reshape(_position(xp, xp.asarray(begin)[step.entry], axis, size), 1)
        if step.kind == "index"
        else np.arange(*step.as_slice(begin, end, strides).indices(size))
        for axis, (step, size) in enumerate(zip(steps, shape, strict=False))
    ]
    block = (*map(len, places), *shape[len(places) :])
    variable.scatter(tuple(xp.meshgrid(*places, indexing="ij")), value.reshape(block))


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """What `x[...]` does, spelled out. Given `var`, the result has an `assign` method."""
    if strides is None:
        strides = filling.ones_like(begin)
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    result = StridedSlice(input_, begin, end, strides, name=name, **masks._asdict())
    allow_assign(result, var, result.op.inputs[1:], masks)
    return result


def allow_assign(result: Any, variable: Any, vectors: Sequence[Any], masks: Masks) -> None:
    """Give `result`, which is that slice of `variable`, its `assign` method."""

    def assign(val: Any, name: str | None = None) -> Any:
        """Set this part of the variable, and give the whole new value."""
        if variable is None:
            raise ValueError("Sliced assignment is only supported for variables")
        if name is None:
            with result.graph.name_scope(f"{result.op.name}/"):
                return assign(val, "_assign")
        if state.is_ref(variable):
            return StridedSliceAssign(variable, *vectors, val, name=name, **masks._asdict())
        value = convert_to_tensor(val, variable.dtype)
        op = ResourceStridedSliceAssign(
            variable.handle, *vectors, value, name=name, **masks._asdict()
        )
        return updates.read_after(variable, op)

    result.assign = assign
