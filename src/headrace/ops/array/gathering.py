"""Taking slices at listed positions, from tensors and from resource variables."""

from __future__ import annotations

import math as scalar_math
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    IndexedSlices,
    Namespace,
    Op,
    Operation,
    Tensor,
    constant,
    constant_value,
    convert_to_tensor,
    dims,
    name_scope,
    value_of,
)
from headrace.graph.batching import Site, shifted
from headrace.graph.regions import COMPILE_ATTR
from headrace.ops import basics, math, state
from headrace.ops.array import joining, reshaping, scattering, selecting, shapes, tiling
from headrace.ops.common import NO_ROW, PADDED_ROWS_ATTR, check_indices


def _gathered_dims(params: Dims, indices: Dims, axis: int, batch_dims: int) -> Dims:
    dims.with_rank_at_least(params, 1, "params")
    if params is None:
        return None
    axis = dims.axis(axis, len(params))
    if indices is None:
        return None
    batch = batch_dims + len(indices) if batch_dims < 0 else batch_dims
    if not 0 <= batch <= min(axis, len(indices)):
        raise ValueError(
            f"batch_dims ({batch_dims}) must be at most axis ({axis}) and the rank of indices"
        )
    shared = map(dims.merge_sizes, params[:batch], indices[:batch])
    return (*shared, *params[batch:axis], *indices[batch:], *params[axis + 1 :])


def _gather(xp: Namespace, params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    axis %= params.ndim
    shape = _gathered_dims(params.shape, indices.shape, axis, batch_dims)
    if dims.product(params.shape[:axis]):  # else no index is ever looked at
        check_indices(xp, indices, params.shape[axis])
    if not params.size or not indices.size:
        return xp.zeros(shape, params.dtype)
    if batch_dims == 0:
        return xp.take(params, xp.ravel(indices), axis, mode="clip").reshape(shape)
    batch = scalar_math.prod(indices.shape[:batch_dims])
    inner = scalar_math.prod(params.shape[axis + 1 :])
    blocks = xp.asarray(params).reshape(batch, -1, params.shape[axis], inner)
    if blocks.shape[1] == 1:
        return blocks[:, 0][xp.arange(batch)[:, None], indices.reshape(batch, -1)].reshape(shape)
    taken = blocks[xp.arange(batch)[:, None], :, indices.reshape(batch, -1)]
    return taken.swapaxes(1, 2).reshape(shape)


GatherV2 = Op(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis, *, batch_dims: int = 0,"
    " Tindices: indices, Taxis: indices) -> output: Tparams",
    static=["axis"],
    rearranges="params",
    takes_little=True,
)
GatherV2.kernel(
    lambda xp, params, indices, axis, *, batch_dims: _gather(
        xp, params, indices, axis.item(), batch_dims
    )
)


@GatherV2.batched
def _batched_gather(site: Site, params: Array, indices: Array, axis: Array) -> Any:
    if site.op.attrs["batch_dims"]:
        return NotImplemented
    if not params.strides[0] and axis == 0:  # one table, repeated
        return site.kernel(params[0], indices, axis)
    if not indices.strides[0]:
        return site.kernel(params, indices[0, ...], shifted(axis))
    return site.kernel(params, indices, shifted(axis), batch_dims=1)


@GatherV2.shape
def _gather_shape(params: Fact, indices: Fact, axis: Fact, *, batch_dims: int) -> Dims:
    position = value_of(axis)
    if position is not None:
        return _gathered_dims(params.dims, indices.dims, position.item(), batch_dims)
    if params.dims is None or indices.dims is None:
        return None
    return dims.unknown(len(params.dims) - 1 + len(indices.dims[batch_dims:]))


Gather = Op(
    "Gather(params: Tparams, indices: Tindices, *, validate_indices: bool = True,"
    " Tindices: indices) -> output: Tparams",
    rearranges="params",
    takes_little=True,
)
Gather.shape(lambda params, indices: _gathered_dims(params.dims, indices.dims, 0, 0))
Gather.kernel(lambda xp, params, indices: _gather(xp, params, indices, 0, 0))

ResourceGather = Op(
    "ResourceGather(resource: resource, indices: Tindices, *, batch_dims: int = 0,"
    " validate_indices: bool = True, dtype: type, Tindices: indices) -> output: dtype",
    reads=["resource"],
)
ResourceGather.shape(
    lambda variable, indices, *, batch_dims: _gathered_dims(
        state.variable_dims(variable), indices.dims, batch_dims, batch_dims
    )
)
ResourceGather.kernel(
    lambda xp, variable, indices, *, batch_dims: _gather(
        xp, variable.read(), indices, batch_dims, batch_dims
    )
)


def _source_shape(op: Operation) -> Tensor:
    """The shape of what `op` gathers from."""
    source = op.inputs[0]
    if source.dtype != dtypes.resource:
        return shapes.shape(source)
    known = state.variable_dims(source)
    if dims.is_full(known):
        return constant(known, dtypes.int32)
    return shapes.shape(state.ReadVariableOp(source, dtype=op.outputs[0].dtype))


@Gather.gradient
@GatherV2.gradient
@ResourceGather.gradient
def _gather_gradient(op: Operation, grad: Tensor) -> list[Any]:
    indices = op.inputs[1]
    sizes, batch_dims = _source_shape(op), op.attrs.get("batch_dims", 0)
    axis = value_of(op.inputs[2]) if op.definition is GatherV2 else batch_dims
    axis = math.cast(op.inputs[2], dtypes.int32) if axis is None else int(axis)
    grad = convert_to_tensor(grad)
    if isinstance(axis, int) and axis == 0:
        if indices.op.attrs.get(PADDED_ROWS_ATTR):
            grad, indices = _without_padding(grad, indices.op.inputs[1])
        if indices.dims is None or len(indices.dims) != 1:
            indices = reshaping.reshape(indices, [-1])
            grad = reshaping.reshape(grad, joining.concat([shapes.shape(indices), sizes[1:]], 0))
        result: Any = IndexedSlices(grad, indices, sizes)
    else:
        result = _sum_along(grad, indices, sizes, axis, batch_dims)
    return [result] + [None] * (len(op.inputs) - 1)


def _without_padding(grad: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """In a compiled region shapes are fixed, so there the padding stays for the update to skip."""
    is_real = math.not_equal(rows, NO_ROW)
    if COMPILE_ATTR in is_real.op.attrs:
        return grad, rows
    return selecting.boolean_mask(grad, is_real), selecting.boolean_mask(rows, is_real)


def _sum_along(grad: Tensor, indices: Tensor, sizes: Tensor, axis: Any, batch_dims: int) -> Tensor:
    """Add each slice of `grad` to where it was taken from, in a tensor of shape `sizes`."""
    if batch_dims < 0:
        batch_dims = constant_value(shapes.rank(indices) + batch_dims).item()
    batch = shapes.size_between(indices, 0, batch_dims)
    taken = shapes.size_between(indices, batch_dims, None)
    outer, length = math.reduce_prod(sizes[batch_dims:axis]), sizes[axis]
    inner = math.reduce_prod(sizes[axis:][1:])
    rows = math.cast(reshaping.reshape(indices, [batch, taken]), dtypes.int32)
    if batch_dims:
        rows += reshaping.expand_dims(math.range(batch) * length, 1)
    slices = reshaping.transpose(
        reshaping.reshape(grad, [batch, outer, taken, inner]), [0, 2, 1, 3]
    )
    sums = math.unsorted_segment_sum(slices, rows, batch * length)
    sums = reshaping.reshape(sums, [batch, length, outer, inner])
    return reshaping.reshape(reshaping.transpose(sums, [0, 2, 1, 3]), sizes)


def _is_resource_variable(value: Any) -> bool:
    return hasattr(value, "handle") and not value.dtype.is_ref


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`. Indices are always validated.

    The first `batch_dims` axes of both are paired up, and `axis` defaults to the next.
    """
    if axis is None:
        axis = batch_dims
    if _is_resource_variable(params) and not batch_dims and constant_value(axis) == 0:
        rows = ResourceGather(params.handle, indices, dtype=params.dtype, name=name or "Gather")
        return basics.identity(rows)
    return GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """`gather` with every axis of `indices` but the last as a batch axis."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if indices.dims is None:
            raise ValueError("batch_gather does not allow indices with unknown shape.")
        return gather(params, indices, batch_dims=len(indices.dims) - 1)


GatherNd = Op(
    "GatherNd(params: Tparams, indices: Tindices, *, Tindices: indices) -> output: Tparams",
    takes_little=True,
)
ResourceGatherNd = Op(
    "ResourceGatherNd(resource: resource, indices: Tindices, *, dtype: type, Tindices: indices)"
    " -> output: dtype",
    reads=["resource"],
)


@GatherNd.shape
@ResourceGatherNd.shape
def _gather_nd_shape(params: Fact, indices: Fact) -> Dims:
    return scattering.slices_dims(state.variable_dims(params), indices.dims)


@GatherNd.kernel
def _gather_nd(xp: Namespace, params: Array, indices: Array) -> Array:
    coordinates = scattering.coordinates(xp, indices, params.shape)
    shape = scattering.slices_dims(params.shape, indices.shape)
    if not coordinates:
        return xp.broadcast_to(params, shape)
    if not params.size:
        return xp.zeros(shape, params.dtype)
    return xp.asarray(params)[coordinates].reshape(shape)


ResourceGatherNd.kernel(lambda xp, variable, indices: _gather_nd(xp, variable.read(), indices))


@GatherNd.gradient
@ResourceGatherNd.gradient
def _gather_nd_gradient(op: Operation, grad: Tensor) -> tuple[Any, None]:
    indices, sizes = op.inputs[1], _source_shape(op)
    if indices.shape.ndims == 1:  # one place; ScatterNd would read a vector as a list of rows
        indices, grad = reshaping.expand_dims(indices, 0), reshaping.expand_dims(grad, 0)
    if indices.dims is not None and indices.dims[1:] == (1,):
        return IndexedSlices(convert_to_tensor(grad), reshaping.squeeze(indices, 1), sizes), None
    return scattering.scatter_nd(indices, grad, math.cast(sizes, indices.dtype)), None


def gather_nd(params: Any, indices: Any, name: str | None = None, batch_dims: Any = 0) -> Tensor:
    """The elements or slices of `params` whose coordinates are the last axis of `indices`."""
    if batch_dims := _batch_count(batch_dims):
        with name_scope(name, "BatchGatherND", [params, indices]):
            params, indices = convert_to_tensor(params), convert_to_tensor(indices)
            for what, tensor in (("indices", indices), ("params", params)):
                if tensor.dims is not None and batch_dims >= len(tensor.dims):
                    raise ValueError(f"batch_dims = {batch_dims} must be less than rank({what})")
            params.shape[:batch_dims].assert_is_compatible_with(indices.shape[:batch_dims])
            return GatherNd(params, with_batch_coordinates(indices, batch_dims))
    if _is_resource_variable(params):
        rows = ResourceGatherNd(params.handle, indices, dtype=params.dtype, name=name or "GatherNd")
        return basics.identity(rows)
    return GatherNd(params, indices, name=name)


def _batch_count(batch_dims: Any) -> int:
    count = constant_value(batch_dims)
    if count is None or np.size(count) != 1:
        raise TypeError(f"batch_dims must be an int that is known before the run, not {batch_dims}")
    if np.any(np.less(count, 0)):
        raise ValueError(f"batch_dims must not be negative, but is {count}.")
    return int(np.ravel(count)[0])


def with_batch_coordinates(indices: Tensor, batch_dims: int) -> Tensor:
    """`indices`, each led by its own position along the first `batch_dims` axes."""
    column = joining.concat([shapes.shape(indices)[:-1], [1]], 0)
    columns = []
    for axis in range(batch_dims):
        places = math.cast(math.range(shapes.size_along(indices, axis)), indices.dtype)
        if indices.dims is None:
            line = joining.concat([[-1], tiling.tile([1], [shapes.rank(indices) - axis - 1])], 0)
        else:
            line = constant([-1] + [1] * (len(indices.dims) - axis - 1))
        columns.append(tiling.broadcast_to(reshaping.reshape(places, line), column))
    return joining.concat([*columns, indices], -1)


UnravelIndex = Op(
    "UnravelIndex(indices: Tidx, dims: Tidx, *, Tidx: indices = int32) -> output: Tidx"
)


@UnravelIndex.shape
def _unravel_shape(indices: Fact, sizes: Fact) -> Dims:
    rank = dims.with_rank(sizes.dims, 1, "dims")
    if indices.dims is not None and len(indices.dims) > 1:
        raise ValueError("The indices can only be scalar or vector")
    return None if indices.dims is None else rank + indices.dims


@UnravelIndex.kernel
def _unravel(xp: Namespace, indices: Array, sizes: Array) -> Array:
    sizes = sizes.astype(np.int64)
    xp.check(
        xp.all((indices >= 0) & (indices < xp.prod(sizes))),
        lambda sizes: f"index is out of bound as with dims {sizes.tolist()}",
        sizes,
    )
    sizes = xp.maximum(sizes, 1).reshape((-1,) + (1,) * indices.ndim)
    return indices // (xp.cumprod(sizes[::-1], 0)[::-1] // sizes) % sizes


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates, one row an axis, of positions in a flattened tensor of shape `dims`."""
    return UnravelIndex(indices, dims, name=name)
