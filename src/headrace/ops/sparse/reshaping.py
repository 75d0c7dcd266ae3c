"""Moving a sparse tensor's entries about, while their number stays the same."""

from __future__ import annotations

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
    constant,
    control_dependencies,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
    value_of,
)
from headrace.graph.sparse import as_sparse, is_sparse
from headrace.native import coordinates
from headrace.ops import array, basics, debugging, math
from headrace.ops.common import require
from headrace.ops.natively import natively
from headrace.ops.sparse import parts

SparseReorder = Op(
    f"SparseReorder({parts.inputs('input_')}) -> output_indices: int64, output_values: T",
    is_native=True,
)


@SparseReorder.shape
def _reordered_shape(indices: Fact, values: Fact, shape: Fact) -> list[Dims]:
    count, rank = parts.measure(indices, values, shape)
    return [(count, rank), (count,)]


@SparseReorder.kernel
def _reorder(xp: Namespace, indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    order = parts.row_major_order(xp, indices)
    return xp.take(indices, order, 0, mode="clip"), xp.take(values, order, 0, mode="clip")


@SparseReorder.gradient
def _reorder_gradient(op: Operation, _: Any, grad: Tensor) -> list[Tensor | None]:
    """`grad`, which follows the indices once they are sorted, in their own order."""
    indices, _, shape = op.inputs
    _, origins = SparseReorder(indices, math.range(array.shape(indices)[0]), shape)
    return [None, array.gather(grad, array.invert_permutation(origins)), None]


def sparse_reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same tensor with its entries in row-major order, which most sparse ops expect."""
    indices, values, shape = parts.parts(sp_input)
    indices, values = SparseReorder(indices, values, shape, name=name)
    return SparseTensor(indices, values, basics.identity(shape))


SparseReshape = Op(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64)"
    " -> output_indices: int64, output_shape: int64",
    static=["input_shape", "new_shape"],
    is_native=True,
)


@SparseReshape.shape
def _reshaped_shape(indices: Fact, shape: Fact, new_shape: Fact) -> list[Dims]:
    (rank,) = dims.with_rank(new_shape.dims, 1, "Shape of new_shape")
    return [(parts.measure(indices, None, shape)[0], rank), (rank,)]


def _resolved(total: int, sizes: list[int]) -> list[int]:
    """`sizes`, with a -1 replaced by what makes them hold `total` elements."""
    if sizes.count(-1) > 1:
        raise ValueError(f"At most one dimension can be -1: only one output dimension in {sizes}")
    if min(sizes, default=0) < -1:
        raise ValueError(f"Sizes must be non-negative or -1, not {sizes}")
    fixed = prod(size for size in sizes if size != -1)
    if -1 not in sizes and fixed != total:
        raise ValueError(
            f"Input to reshape is a tensor with {total} dense values, but the requested shape has "
            f"{fixed}"
        )
    if -1 in sizes and (not fixed or total % fixed):
        raise ValueError(
            f"Input to reshape is a SparseTensor with {total} dense values, but the requested "
            f"shape requires a multiple of {fixed}"
        )
    return [total // fixed if size == -1 else size for size in sizes]


@SparseReshape.kernel
def _reshape(xp: Namespace, indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    old = shape.tolist()
    try:
        new = _resolved(prod(old), new_shape.tolist())
    except ValueError as error:
        require(xp, False, str(error))
    if new == old:
        return indices, shape
    return _moved(xp, indices, old, new), np.array(new, np.int64)


@lowerable
def _moved(xp: Namespace, indices: Array, old: list[int], new: list[int]) -> Array:
    flat = xp.sum(indices * parts.strides(old), axis=1, keepdims=True)
    places = flat // np.maximum(parts.strides(new), 1)
    inner = places[:, 1:] % np.maximum(np.array(new[1:], np.int64), 1)
    return xp.concatenate([places[:, :1], inner], axis=1)


@natively(_moved)
def _moved_natively(indices: Array, old: list[int], new: list[int]) -> Array:
    if not new or prod(old) >= 2**63:
        return None
    places, _ = coordinates.flattened(indices, old, parts.strides(old))
    return None if places is None else coordinates.unflattened(places, new)


def sparse_reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The sparse form of the reshaped dense tensor. One size may be -1."""
    sp_input = as_sparse(sp_input)
    shape = math.cast(shape, dtypes.int64)
    with name_scope(name, "SparseReshape", sp_input.parts()) as scope:
        indices, new_shape = SparseReshape(
            sp_input.indices, sp_input.dense_shape, shape, name=scope
        )
        total, sizes = sp_input.shape.num_elements(), value_of(shape)
        if sizes is not None and total is not None:
            try:
                new_shape = constant(_resolved(total, sizes.tolist()), dtypes.int64)
            except ValueError as error:
                raise ValueError(
                    f"Cannot reshape a tensor with {total} elements to shape {sizes.tolist()}. "
                    f"{error}."
                ) from None
        return SparseTensor(indices, basics.identity(sp_input.values), new_shape)


def sparse_transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """The tensor with its axes in the order `perm`, by default reversed."""
    indices, values, shape = parts.parts(sp_input)
    with name_scope(name, "SparseTranspose", [indices]):
        if perm is None:
            perm = math.range(array.size(shape) - 1, -1, -1)
        moved = SparseTensor(array.gather(indices, perm, axis=1), values, array.gather(shape, perm))
        return sparse_reorder(moved)


def sparse_expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """The tensor with a new axis of size 1, by default the last."""
    if not is_sparse(sp_input):
        raise TypeError("Input must be a SparseTensor. For a dense one use tf.expand_dims.")
    indices, values, shape = parts.parts(sp_input)
    with name_scope(name, "expand_dims", [indices]):
        axis = -1 if axis is None else axis
        if not isinstance(axis, int | np.integer):
            raise TypeError(f"axis must be an integer value, not {axis!r}")
        rank = (shape.dims and shape.dims[0]) or array.size(shape)
        if isinstance(rank, int):
            axis = dims.axis(axis, rank + 1)
        elif axis < 0:
            axis = rank + 1 + axis
        zeros = array.zeros([array.shape(indices)[0], 1], dtypes.int64)
        return SparseTensor(
            array.concat([indices[:, :axis], zeros, indices[:, axis:]], 1),
            values,
            array.concat([shape[:axis], [1], shape[axis:]], 0),
        )


def sparse_reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same entries in a larger shape or, by default, in the smallest that holds them."""
    indices, values, shape = map(basics.identity, parts.parts(sp_input))
    if new_shape is None:
        return SparseTensor(indices, values, math.maximum(math.reduce_max(indices, 0), -1) + 1)
    wanted = math.cast(convert_to_tensor(new_shape), dtypes.int64)
    dims.merge(dims.with_rank(wanted.dims, 1), shape.dims)
    old, new = as_dims(shape), value_of(wanted)
    if new is not None and dims.is_full(old):
        if (new < old).any():
            raise ValueError(
                "Requested new_shape should have dimension sizes >= sp_input.shape. "
                f"Found new_shape {new.tolist()}, sp_input.shape {dims.show(old)}."
            )
        return SparseTensor(indices, values, wanted)
    with control_dependencies([debugging.assert_equal(array.shape(shape), array.shape(wanted))]):
        fits = debugging.assert_less_equal(shape, wanted)
    return SparseTensor(indices, values, basics.with_dependencies([fits], wanted))
