"""The same elements in another shape, order of axes, or type."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base.dtypes import DType
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    convert_to_tensor,
    dims,
    name_scope,
    value_of,
)
from headrace.graph.batching import Site, led_by, shifted, unchanged
from headrace.ops import math
from headrace.ops.array import shapes
from headrace.ops.common import check_indices, either

Reshape = Op(
    "Reshape(tensor: T, shape: Tshape, *, Tshape: indices = int32) -> output: T",
    static=["shape"],
    rearranges="tensor",
    idle_in_same_shape=True,
)


class _Misfit(ValueError):
    """The new shape holds another number of elements."""


def _reshaped(old: Dims, wanted: dims.Ranked) -> dims.Ranked:
    if wanted.count(-1) > 1:
        raise ValueError(f"Only one input size may be -1, but the shape is {dims.show(wanted)}")
    if any(size is not None and size < -1 for size in wanted):
        raise ValueError(f"Sizes must be non-negative or -1, but the shape is {dims.show(wanted)}")
    new = tuple(None if size == -1 else size for size in wanted)
    total = 0 if old and 0 in old else dims.product(old)
    if old is None or total is None or new.count(None) > 1:
        return new
    given = dims.product(size for size in new if size is not None)
    if None not in new:
        if given != total:
            raise _Misfit(
                f"Cannot reshape a tensor with {total} elements to shape {dims.show(wanted)} "
                f"({given} elements)"
            )
        return new
    if total == given == 0:
        if -1 not in wanted or None in old:
            return new
        # Nothing settles the free size, so it comes from the axes that are not empty.
        total, given = dims.product(filter(None, old)), dims.product(filter(None, new))
    assert total is not None
    if not given or total % given:
        raise _Misfit(
            f"Dimension size must be evenly divisible by {given} but is {total}, so it cannot "
            f"take the shape {dims.show(wanted)}"
        )
    return tuple(total // given if size is None else size for size in new)


@Reshape.shape
def _reshape_shape(x: Fact, shape: Fact) -> Dims:
    if shape.dims is not None and len(shape.dims) > 1:
        raise ValueError(f"Shape must be rank 1 but is rank {len(shape.dims)}")
    wanted = as_dims(shape)
    if wanted is None:
        return None
    try:
        return _reshaped(x.dims, wanted)
    except _Misfit:
        if isinstance(x, Tensor):
            raise
        raise ValueError(
            f"Input to reshape is a tensor with {dims.product(x.dims)} values, but the requested "
            f"shape {_capacity(wanted)}"
        ) from None


def _capacity(wanted: dims.Ranked) -> str:
    given = dims.product(size for size in wanted if size != -1)
    return f"requires a multiple of {given}" if -1 in wanted else f"has {given}"


@Reshape.kernel
def _reshape(xp: Namespace, x: Array, shape: Array) -> Array:
    wanted = tuple(shape.ravel().tolist())
    return x.reshape(wanted if x.size else _reshaped(x.shape, wanted))


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements, in order, in a new shape. One size may be -1, to take what is left."""
    return Reshape(tensor, shape, name=name)


def as_rows(x: Tensor) -> Tensor:
    """`x` as a matrix, with all its axes but the last joined."""
    width = x.dims[-1] if x.dims else None
    return reshape(x, [-1, shapes.shape(x)[-1] if width is None else width])


def _undo_reshape(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x = op.inputs[0]
    if x.dims is not None and x.dims.count(None) == 1 and 0 not in x.dims:
        sizes: Any = [-1 if size is None else size for size in x.dims]
    else:
        sizes = shapes.shape(x)
    return [reshape(grad, sizes), None][: len(op.inputs)]


Reshape.gradient(_undo_reshape)

ExpandDims = Op(
    "ExpandDims(input: T, dim: Tdim, *, Tdim: indices = int32) -> output: T",
    static=["dim"],
    rearranges="input",
)
ExpandDims.gradient(_undo_reshape)


@ExpandDims.kernel
def _expand(xp: Namespace, x: Array, axis: Array) -> Array:
    index = dims.axis(axis.item(), x.ndim + 1)
    return x.reshape(*x.shape[:index], 1, *x.shape[index:])


@ExpandDims.shape
def _expanded_shape(x: Fact, axis: Fact) -> Dims:
    if dims.product(axis.dims) not in (None, 1):
        raise ValueError("'dim' input must be a tensor with a single value")
    position = value_of(axis)
    if x.dims is None:
        return None
    if position is None:
        return dims.unknown(len(x.dims) + 1)
    index = dims.axis(position.item(), len(x.dims) + 1)
    return (*x.dims[:index], 1, *x.dims[index:])


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """`input` with a new axis of size 1."""
    axis = either("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("Must specify an axis argument to tf.expand_dims()")
    return ExpandDims(input, axis, name=name)


Squeeze = Op(
    "Squeeze(input: T, *, squeeze_dims: list[int] = []) -> output: T",
    rearranges="input",
    idle_in_same_shape=True,
)
Squeeze.gradient(_undo_reshape)


def _squeezed(old: Dims, axes: list[int]) -> Dims:
    if old is None or (not axes and None in old):
        return None
    if not axes:
        return tuple(size for size in old if size != 1)
    dropped = {dims.axis(axis, len(old)) for axis in axes}
    for axis in dropped:
        if old[axis] not in (1, None):
            raise ValueError(
                f"Can not squeeze dim[{axis}], expected a dimension of 1, got {old[axis]}"
            )
    return tuple(size for axis, size in enumerate(old) if axis not in dropped)


Squeeze.shape(lambda x, *, squeeze_dims: _squeezed(x.dims, squeeze_dims))
Squeeze.kernel(lambda xp, x, *, squeeze_dims: x.reshape(_squeezed(x.shape, squeeze_dims)))


@Reshape.batched
@ExpandDims.batched
@Squeeze.batched
def _batched_reshape(site: Site, x: Array, *_: Array) -> Any:
    (shape,) = site.shapes
    return (
        x.reshape(site.size, *shape)
        if shape is not None and dims.is_full(shape)
        else NotImplemented
    )


def squeeze(
    input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    """`input` without the given axes of size 1, or without all of them."""
    axis = either("axis", axis, "squeeze_dims", squeeze_dims)
    return Squeeze(input, squeeze_dims=[axis] if np.isscalar(axis) else axis, name=name)


_TRANSPOSE = "(x: T, perm: Tperm, *, Tperm: indices = int32) -> y: T"
Transpose = Op(f"Transpose{_TRANSPOSE}", static=["perm"], rearranges="x")
Transpose.kernel(lambda xp, x, perm: x.transpose(perm.tolist()))
ConjugateTranspose = Op(f"ConjugateTranspose{_TRANSPOSE}", static=["perm"])
ConjugateTranspose.kernel(lambda xp, x, perm: x.transpose(perm.tolist()).conj())


@Transpose.batched
def _batched_transpose(site: Site, x: Array, perm: Array) -> Any:
    return site.kernel(x, led_by(0, shifted(perm)))


@Transpose.shape
@ConjugateTranspose.shape
def _transposed_shape(x: Fact, perm: Fact) -> Dims:
    (count,) = dims.with_rank(perm.dims, 1, "perm")
    if x.dims is None:
        return dims.unknown(count)
    if count not in (None, len(x.dims)):
        raise ValueError(f"Dimension must be {len(x.dims)} but is {count}: perm lists every axis")
    order = value_of(perm)
    if order is None:
        return x.dims if len(x.dims) < 2 else dims.unknown(len(x.dims))
    axes = [dims.axis(axis, len(x.dims), "perm") for axis in order]
    if len(set(axes)) != len(axes):
        raise ValueError(f"perm must list each axis once, but is {order.tolist()}")
    return tuple(x.dims[axis] for axis in axes)


@Transpose.gradient
@ConjugateTranspose.gradient
def _transpose_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None]:
    order = value_of(op.inputs[1])
    if order is None:
        inverse: Any = invert_permutation(op.inputs[1])
    else:
        inverse = np.argsort(order % max(len(order), 1)).astype(np.int32)
    return transpose(grad, inverse, conjugate=op.definition is ConjugateTranspose), None


def transpose(
    a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """`a` with its axes in the order `perm`, by default reversed."""
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a, name="a")
        if perm is None and a.dims is None:
            perm = math.range(shapes.rank(a) - 1, -1, -1)
        elif perm is None:
            perm = np.arange(len(a.dims or ()), dtype=np.int32)[::-1]
        op = ConjugateTranspose if conjugate and a.dtype.is_complex else Transpose
        return op(a, perm, name=scope)


InvertPermutation = Op("InvertPermutation(x: T, *, T: indices = int32) -> y: T")
InvertPermutation.shape(lambda x: dims.with_rank(x.dims, 1))


@InvertPermutation.kernel
def _invert_permutation(xp: Namespace, x: Array) -> Array:
    check_indices(xp, x, x.size, "x")
    inverse = xp.scatter(xp.full(x.shape, -1, x.dtype), x, xp.arange(x.size, dtype=x.dtype))
    xp.check(xp.all(inverse >= 0), "A value is duplicated in the input, so it is no permutation.")
    return inverse


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """The permutation `y` for which `y[x[i]] == i`."""
    return InvertPermutation(x, name=name)


Bitcast = Op("Bitcast(input: T, *, T: numbers, type: numbers) -> output: type").no_gradient()


def _bitcast_dims(old: Dims, width: int, new_width: int) -> Dims:
    if old is None or width == new_width:
        return old
    if width > new_width:
        return (*old, width // new_width)
    if not old or old[-1] not in (None, new_width // width):
        raise ValueError(f"Cannot bitcast due to shape: the last size must be {new_width // width}")
    return old[:-1]


Bitcast.shape(lambda x, *, T, type: _bitcast_dims(x.dims, T.size, type.size))


@Bitcast.kernel
def _bitcast(xp: Namespace, x: Array, *, T: DType, type: DType) -> Array:
    return xp.ravel(x).view(type.numpy).reshape(_bitcast_dims(x.shape, T.size, type.size))


Bitcast.batched(unchanged)


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes read as another type. A change of width adds or removes a last axis."""
    return Bitcast(input, type=type, name=name)
