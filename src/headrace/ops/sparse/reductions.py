"""Sums, maxima and softmax over the entries that a sparse tensor has."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    SparseTensor,
    Tensor,
    as_dims,
    lowerable,
    name_scope,
    value_of,
)
from headrace.native import coordinates
from headrace.ops import array, math
from headrace.ops.common import either, named, reduced_dims, require
from headrace.ops.math.counting import combine_scalars
from headrace.ops.natively import natively
from headrace.ops.sparse import parts

_REDUCTION = f"{parts.inputs('input_')}, reduction_axes: int32, *, keep_dims: bool = False"


def _kept_axes(xp: Namespace, axes: Array, rank: int) -> np.ndarray:
    """A mask of the axes that are not reduced."""
    for axis in axes.ravel().tolist():
        require(
            xp,
            -rank <= axis < rank,
            f"Invalid reduction dimension {axis}, for input with {rank} dimensions.",
        )
    kept = np.ones(rank, bool)
    kept[axes.ravel()] = False
    return kept


def _dense_dims(indices: Fact, values: Fact, shape: Fact, axes: Fact, *, keep_dims: bool) -> Dims:
    parts.measure(indices, values, shape)
    sizes, chosen = as_dims(shape), value_of(axes)
    if (
        sizes is None
        or chosen is None
        or not ((-len(sizes) <= chosen) & (chosen < len(sizes))).all()
    ):
        return None
    return reduced_dims(sizes, {axis % len(sizes) for axis in chosen.ravel().tolist()}, keep_dims)


@lowerable
def _places(xp: Namespace, indices: Array, shape: Array, kept: Array, steps: Array) -> Array:
    """As in TensorFlow, an index may be out of bounds along an axis that is reduced."""
    return parts.flattened(xp, indices * kept, np.maximum(shape, ~kept).tolist(), steps)


natively(_places)(lambda indices, shape, _, steps: coordinates.flattened(indices, shape, steps)[0])


def _reductions(name: str, types: str, mode: str) -> tuple[Op, Op]:
    """The op with a dense result, and the one with a sparse result."""
    dense = Op(
        f"SparseReduce{name}({_REDUCTION}, T: {types}) -> output: T",
        static=["input_shape", "reduction_axes"],
        is_native=True,
    )
    dense.shape(_dense_dims)
    sparse = Op(f"SparseReduce{name}Sparse({_REDUCTION}, T: {types}) -> {parts.OUTPUTS}")
    sparse.shape(lambda *inputs: parts.result_dims(None))

    @dense.kernel
    def to_dense(
        xp: Namespace, indices: Array, values: Array, shape: Array, axes: Array, *, keep_dims: bool
    ) -> Array:
        kept = _kept_axes(xp, axes, len(shape))
        sizes = np.where(kept, shape, 1).tolist()
        places = _places(xp, indices, shape, kept, parts.strides(sizes) * kept)
        result = combine_scalars(xp, values, places, prod(sizes), mode)
        if mode == "max":
            counts = combine_scalars(xp, xp.ones(values.shape, np.int32), places, prod(sizes))
            result = xp.where(counts > 0, result, 0)
        return result.reshape(sizes if keep_dims else shape[kept].tolist())

    @sparse.numpy
    def to_sparse(
        xp: Namespace, indices: Array, values: Array, shape: Array, axes: Array, *, keep_dims: bool
    ) -> tuple[Array, Array, Array]:
        kept = _kept_axes(xp, axes, len(shape))
        rows, groups = parts.group_numbers(indices * kept if keep_dims else indices[:, kept])
        result = combine_scalars(xp, values, groups, len(rows), mode)
        return rows, result, np.where(kept, shape, 1) if keep_dims else shape[kept]

    return dense, sparse


SparseReduceSum, SparseReduceSumSparse = _reductions("Sum", "numbers", "add")
SparseReduceMax, SparseReduceMaxSparse = _reductions("Max", "reals", "max")


@SparseReduceSum.gradient
def _sum_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, _, shape, axes = op.inputs
    rank = array.size(shape)
    reduced = math.equal(math.range(rank)[:, None], array.reshape(axes, [-1]) % rank)
    sizes = array.where(math.reduce_any(reduced, 1), array.ones_like(shape), shape)
    spread = array.gather_nd(array.reshape(grad, sizes), math.minimum(indices, sizes - 1))
    return [None, spread, None, None]


def _reducer(op: Op, name: str, doc: str) -> Callable[..., Any]:
    def reduce(
        sp_input: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        reduction_axes: Any = None,
        keep_dims: bool | None = None,
    ) -> Any:
        axis = either("axis", axis, "reduction_axes", reduction_axes)
        keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
        entries = parts.parts(sp_input)
        if axis is None:
            axis = math.range(array.size(entries[2]))
        result = op(*entries, math.cast(axis, dtypes.int32), keep_dims=bool(keepdims))
        return result if isinstance(result, Tensor) else SparseTensor(*result)

    return named(reduce, name, doc)


sparse_reduce_sum = _reducer(
    SparseReduceSum, "sparse_reduce_sum", "The sums over `axis`, or all axes, as a dense tensor."
)
sparse_reduce_max = _reducer(
    SparseReduceMax, "sparse_reduce_max", "The greatest entries along `axis`; zero where none is."
)
sparse_reduce_sum_sparse = _reducer(
    SparseReduceSumSparse, "sparse_reduce_sum_sparse", "`sparse_reduce_sum`, with a sparse result."
)
sparse_reduce_max_sparse = _reducer(
    SparseReduceMaxSparse, "sparse_reduce_max_sparse", "`sparse_reduce_max`, with a sparse result."
)

SparseSoftmax = Op(
    f"SparseSoftmax({parts.inputs('sp_')}, *, T: float32 | float64) -> output: T", is_native=True
)
SparseSoftmax.shape(lambda *entries: parts.measure(*entries)[:1])


@SparseSoftmax.kernel
def _softmax(xp: Namespace, indices: Array, values: Array, shape: Array) -> Array:
    require(xp, len(shape) >= 2, f"Input should have rank >= 2, but has rank {len(shape)}")
    if not values.size:
        return values
    # Rows are numbered among those that have entries, so that a huge dense shape costs nothing.
    rows, count = _row_numbers(xp, indices[:, :-1]), values.size + 1
    powers = xp.exp(values - combine_scalars(xp, values, rows, count, "max")[rows])
    return powers / combine_scalars(xp, powers, rows, count)[rows]


def _row_numbers(xp: Namespace, indices: Array) -> Array:
    if not xp.traced:
        return parts.group_numbers(indices)[1]
    order = parts.row_major_order(xp, indices)
    ordered = xp.asarray(indices)[order]
    numbers = xp.cumsum(xp.any(ordered != xp.roll(ordered, 1, axis=0), axis=1))
    return xp.scatter(numbers, order, numbers)


@SparseSoftmax.gradient
def _softmax_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    (indices, _, shape), result = op.inputs, op.outputs[0]
    totals = SparseReduceSum(indices, grad * result, shape, [-1])
    return [None, (grad - array.gather_nd(totals, indices[:, :-1])) * result, None]


def sparse_softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """Softmax along the last axis, over the entries that are present."""
    indices, values, shape = parts.parts(sp_input)
    with name_scope(name, "SparseSoftmax", [indices, values]):
        return SparseTensor(indices, SparseSoftmax(indices, values, shape), shape)
