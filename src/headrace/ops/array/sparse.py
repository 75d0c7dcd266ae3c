"""Feeding sparse tensors, and making them dense."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    SparseTensor,
    Tensor,
    constant,
    dims,
    is_tensor,
    lowerable,
)
from headrace.graph.batching import Site, led_by
from headrace.graph.sparse import as_sparse
from headrace.native import coordinates
from headrace.ops import basics, math
from headrace.ops.array import filling, gathering, reshaping, scattering, shapes
from headrace.ops.natively import natively

SparseToDense = Op(
    "SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T,"
    " default_value: T, *, validate_indices: bool = True, Tindices: indices) -> dense: T",
    static=["output_shape"],
    shared=["default_value"],
)


@SparseToDense.shape
def _dense_shape(indices: Fact, shape: Fact, values: Fact, default: Fact) -> Dims:
    dims.with_rank(default.dims, 0, "default_value")
    if indices.dims is not None:
        if len(indices.dims) > 2:
            raise ValueError("sparse_indices should be a scalar, vector, or matrix")
        count, rank = (*indices.dims, 1, 1)[:2]
        dims.merge(shape.dims, (rank,))
        if values.dims:
            dims.merge(values.dims, (count,))
    return shapes.requested_dims(shape)


def _check_order(xp: Namespace, index: tuple[Array, ...], shape: list[int]) -> None:
    flat = xp.zeros(index[0].shape, np.int64)
    for places, size in zip(index, shape, strict=True):
        flat = flat * size + places
    steps = xp.diff(flat)
    first = xp.argmax(steps <= 0)

    def describe(first: Array, step: Array, row: Array) -> str:
        return (
            f"indices[{first + 1}] = {dims.show(tuple(row))} is "
            f"{'out of order' if step else 'repeated'}. Sort the indices and drop repeats, or "
            "pass validate_indices=False."
        )

    xp.check(steps[first] > 0, describe, first, steps[first], xp.stack(index, 1)[first + 1])


@SparseToDense.kernel
def _to_dense(
    xp: Namespace,
    indices: Array,
    shape: Array,
    values: Array,
    default: Array,
    *,
    validate_indices: bool,
) -> Array:
    rows = indices.reshape((*indices.shape, 1, 1)[:2])
    return _filled(xp, rows, shape.tolist(), values, default, validate_indices)


@lowerable
def _filled(
    xp: Namespace, rows: Array, sizes: list[int], values: Array, default: Array, is_ordered: bool
) -> Array:
    index = scattering.coordinates(xp, rows, sizes)
    dense = xp.full(sizes, default, default.dtype)
    if not dense.size or not rows.shape[0]:
        return dense
    if not index:
        return values.ravel()[-1:].reshape(())
    if is_ordered and rows.shape[0] > 1:
        _check_order(xp, index, sizes)
    return xp.scatter(dense, index, xp.broadcast_to(values, rows.shape[:1]))


@natively(_filled)
def _filled_natively(
    rows: Array, sizes: list[int], values: Array, default: Array, is_ordered: bool
) -> Array:
    dense = np.full(sizes, default, default.dtype)
    steps = [stride // dense.itemsize for stride in dense.strides]
    places, ascends = coordinates.flattened(rows, sizes, steps)
    if places is None or (is_ordered and not ascends):
        return None
    dense.reshape(-1)[places] = values
    return dense


@SparseToDense.batched
def _batched_to_dense(
    site: Site, indices: Array, shape: Array, values: Array, default: Array
) -> Any:
    if indices.ndim != 3 or values.ndim != 2:
        return NotImplemented
    records = np.repeat(np.arange(site.size, dtype=indices.dtype), indices.shape[1])
    joined = np.column_stack([records, indices.reshape(len(records), indices.shape[2])])
    return site.kernel(joined, led_by(site.size, shape), values.ravel(), default)


@SparseToDense.gradient
def _to_dense_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, shape, values, _ = op.inputs
    taken = gathering.gather_nd(grad, reshaping.reshape(indices, [-1, shapes.size(shape)]))
    total = math.reduce_sum(taken)
    return [None, None, total if values.dims == () else taken, math.reduce_sum(grad) - total]


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """`sparse_values` at `sparse_indices`, and `default_value` everywhere else."""
    return SparseToDense(
        sparse_indices,
        output_shape,
        sparse_values,
        default_value,
        validate_indices=validate_indices,
        name=name,
    )


def sparse_tensor_to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """A `SparseTensor` with `default_value`, or zero, in its gaps."""
    sp_input = as_sparse(sp_input)
    if default_value is None:
        default_value = filling.zeros([], sp_input.dtype)
    parts = sp_input.indices, sp_input.dense_shape, sp_input.values
    return sparse_to_dense(*parts, default_value, validate_indices, name)


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A sparse tensor that is fed to each run, as a `SparseTensorValue` or a triple."""

    def part(kind: Any, sizes: Any, suffix: str) -> Tensor:
        return basics.placeholder(kind, sizes, name and f"{name}/{suffix}")

    if is_tensor(shape):
        dense_shape, (rank,) = shape, dims.with_rank(shape.dims, 1)
    else:
        sizes = as_shape(shape).as_tuple()
        rank = None if sizes is None else len(sizes)
        if dims.is_full(sizes):
            dense_shape = constant(sizes, dtypes.int64, name=name and f"{name}/shape")
        else:
            dense_shape = part(dtypes.int64, [rank], "shape")
    values = part(dtype, [None], "values")
    return SparseTensor(part(dtypes.int64, [None, rank], "indices"), values, dense_shape)
