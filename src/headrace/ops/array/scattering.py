"""Putting slices at listed coordinates of a new tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, dims
from headrace.ops.array import filling, gathering, shapes


def slices_dims(whole: Dims, indices: Dims) -> Dims:
    """The shape of the slices of `whole` at the coordinates in the last axis of `indices`."""
    dims.with_rank_at_least(indices, 1, "indices")
    if whole is None or indices is None or indices[-1] is None:
        return None
    if indices[-1] > len(whole):
        raise ValueError(
            f"indices.shape[-1] must be <= params.rank, but saw indices shape: "
            f"{dims.show(indices)} and params shape: {dims.show(whole)}"
        )
    return indices[:-1] + whole[indices[-1] :]


def checked_target(whole: Dims, indices: Dims, updates: Dims) -> Dims:
    """`whole`, once it is clear that `updates` fit it at `indices`."""
    if indices is not None and len(indices) == 1:
        indices += (1,)  # a plain vector lists rows
    expected = slices_dims(whole, indices)
    try:
        dims.merge(expected, updates)
    except ValueError:
        raise ValueError(
            f"Must have updates.shape = indices.shape[:-1] + shape[indices.shape[-1]:], which is "
            f"{dims.show(expected)}, but got {dims.show(updates)}"
        ) from None
    return whole


def coordinates(xp: Namespace, indices: Array, shape: Sequence[int]) -> tuple[Array, ...]:
    """One flat vector for each indexed axis. The run fails if a coordinate is outside `shape`."""
    depth, positions = indices.shape[-1], indices.shape[:-1]
    if not depth:
        return ()
    rows = xp.asarray(indices).reshape(-1, depth)

    def describe(position: Array, row: Array) -> str:
        where = ",".join(str(i) for i in np.unravel_index(position, positions))
        return f"indices[{where}] = {row.tolist()} does not index into shape {dims.show((*shape,))}"

    if rows.size:
        outside = xp.any((rows < 0) | (rows >= xp.known(shape[:depth], np.int64)), axis=1)
        first = xp.argmax(outside)
        xp.check(~outside[first], describe, first, rows[first])
    return tuple(rows[:, axis] for axis in range(depth))


def located(
    xp: Namespace, indices: Array, updates: Array, shape: Sequence[int]
) -> tuple[tuple[Array, ...], Array]:
    """The index and the updates as `xp.scatter` takes them."""
    index = coordinates(xp, indices[:, None] if indices.ndim == 1 else indices, shape)
    xp.check(np.bool_(len(index) > 0), "The last axis of indices must hold at least 1 coordinate")
    return index, updates.reshape((index[0].size, *shape[len(index) :]))


def _scattered(xp: Namespace, x: Array, indices: Array, updates: Array, mode: str) -> Array:
    index, updates = located(xp, indices, updates, x.shape)
    if x.dtype == bool and mode == "add":
        mode = "max"
    return xp.scatter(x, index, updates, mode) if x.size else x


ScatterNd = Op(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices, *, Tindices: indices) -> output: T",
    static=["shape"],
)
ScatterNd.shape(
    lambda indices, updates, shape: checked_target(
        shapes.requested_dims(shape), indices.dims, updates.dims
    )
)
ScatterNd.gradient(lambda op, grad: (None, gathering.gather_nd(grad, op.inputs[0]), None))


@ScatterNd.kernel
def _scatter_nd(xp: Namespace, indices: Array, updates: Array, shape: Array, *, T: Any) -> Array:
    zeros = xp.full(shape.tolist(), filling.zero_of(T), T.numpy)
    return _scattered(xp, zeros, indices, updates, "add")


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    """Zeros of `shape`, with `updates` added at the coordinates `indices`."""
    return ScatterNd(indices, updates, shape, name=name)


def _tensor_scatter_shape(x: Fact, indices: Fact, updates: Fact) -> Dims:
    return checked_target(x.dims, indices.dims, updates.dims)


def _tensor_scatter(name: str) -> Op:
    op = Op(f"{name}(tensor: T, indices: Tindices, updates: T, *, Tindices: indices) -> output: T")
    op.shape(_tensor_scatter_shape)
    return op


TensorScatterAdd = _tensor_scatter("TensorScatterAdd")
TensorScatterAdd.kernel(lambda xp, x, indices, rows: _scattered(xp, x, indices, rows, "add"))
TensorScatterAdd.gradient(lambda op, grad: (grad, None, gathering.gather_nd(grad, op.inputs[1])))

TensorScatterSub = _tensor_scatter("TensorScatterSub")
TensorScatterSub.kernel(lambda xp, x, indices, rows: _scattered(xp, x, indices, -rows, "add"))
TensorScatterSub.gradient(lambda op, grad: (grad, None, -gathering.gather_nd(grad, op.inputs[1])))

TensorScatterUpdate = _tensor_scatter("TensorScatterUpdate")
TensorScatterUpdate.kernel(lambda xp, x, indices, rows: _scattered(xp, x, indices, rows, "set"))


@TensorScatterUpdate.gradient
def _update_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None, Tensor]:
    _, indices, updates = op.inputs
    untouched = TensorScatterUpdate(grad, indices, filling.zeros_like(updates))
    return untouched, None, gathering.gather_nd(grad, indices)


def tensor_scatter_add(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
    """A copy of `tensor` with `updates` added at the coordinates `indices`."""
    return TensorScatterAdd(tensor, indices, updates, name=name)


def tensor_scatter_sub(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
    """A copy of `tensor` with `updates` subtracted at the coordinates `indices`."""
    return TensorScatterSub(tensor, indices, updates, name=name)


def tensor_scatter_update(
    tensor: Any, indices: Any, updates: Any, name: str | None = None
) -> Tensor:
    """A copy of `tensor` with `updates` in place of what was at the coordinates `indices`."""
    return TensorScatterUpdate(tensor, indices, updates, name=name)
