"""Making sparse tensors, and adding or dropping entries."""

from __future__ import annotations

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
    SparseTensor,
    Tensor,
    as_dims,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.sparse import as_sparse, is_sparse
from headrace.ops import array, basics, math
from headrace.ops.common import check_indices
from headrace.ops.sparse import parts
from headrace.ops.sparse.reshaping import sparse_reorder


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The entries of `tensor` that are not zero."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = array.where(math.not_equal(tensor, array.zeros([], tensor.dtype)))
        shape = array.shape(tensor, out_type=dtypes.int64)
        return SparseTensor(indices, array.gather_nd(tensor, indices), shape)


def sparse_eye(
    num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> SparseTensor:
    """A matrix with ones on its diagonal."""
    with name_scope(name, "eye", [num_rows, num_columns]):
        rows = math.cast(num_rows, dtypes.int64)
        columns = rows if num_columns is None else math.cast(num_columns, dtypes.int64)
        diagonal = math.range(math.minimum(rows, columns))
        ones = array.ones_like(diagonal, dtype)
        return SparseTensor(array.stack([diagonal, diagonal], 1), ones, [rows, columns])


def sparse_retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """The entries for which `to_retain` is true."""
    indices, values, shape = parts.parts(sp_input)
    to_retain = convert_to_tensor(to_retain)
    dims.merge(dims.with_rank(to_retain.dims, 1, "Shape of to_retain"), values.dims)
    kept = array.reshape(array.where(to_retain), [-1])
    return SparseTensor(
        array.gather(indices, kept), array.gather(values, kept), basics.identity(shape)
    )


def sparse_mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """The slices of `a` whose index is not among `mask_indices`."""
    with name_scope(name, "sparse_mask", [a.values, mask_indices]) as scope:
        indices, kept = array.setdiff1d(a.indices, mask_indices)
        return IndexedSlices(array.gather(a.values, kept, name=scope), indices, a.dense_shape)


SparseFillEmptyRows = Op(
    f"SparseFillEmptyRows({parts.inputs('', 'dense_shape')}, default_value: T) -> output_indices:"
    " int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64"
)


@SparseFillEmptyRows.shape
def _filled_shape(indices: Fact, values: Fact, shape: Fact, default: Fact) -> list[Dims]:
    dims.with_rank(default.dims, 0, "Shape of default_value")
    count, rank = parts.measure(indices, values, shape)
    sizes = as_dims(shape)
    return [(None, rank), (None,), (sizes[0] if sizes else None,), (count,)]


@SparseFillEmptyRows.numpy
def _fill(xp: Namespace, indices: Array, values: Array, shape: Array, default: Array) -> Any:
    rows = indices[:, :1].ravel()
    check_indices(xp, rows, int(shape[0]), "The row of indices")
    is_empty = np.bincount(rows, minlength=shape[0]) == 0
    (missing,) = is_empty.nonzero()
    if not len(missing) and (rows[1:] >= rows[:-1]).all():
        return indices, values, is_empty, np.arange(len(rows))
    added = np.zeros((len(missing), len(shape)), np.int64)
    added[:, 0] = missing
    order = np.concatenate([rows, missing]).argsort(kind="stable")  # it merges two sorted runs
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    filled = np.concatenate([values, default.repeat(len(added))]).take(order)
    return np.concatenate([indices, added]).take(order, 0), filled, is_empty, places[: len(rows)]


SparseFillEmptyRowsGrad = Op(
    "SparseFillEmptyRowsGrad(reverse_index_map: int64, grad_values: T)"
    " -> d_values: T, d_default_value: T"
)
SparseFillEmptyRowsGrad.shape(lambda places, grad: [dims.with_rank(places.dims, 1), ()])
SparseFillEmptyRowsGrad.numpy(
    lambda xp, places, grad: (grad[places], np.delete(grad, places).sum())
)


@SparseFillEmptyRows.gradient
def _fill_gradient(op: Operation, _: Any, grad: Tensor, *others: Any) -> list[Tensor | None]:
    for_values, for_default = SparseFillEmptyRowsGrad(op.outputs[3], grad)
    return [None, for_values, None, for_default]


def sparse_fill_empty_rows(
    sp_input: Any, default_value: Any, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """The tensor with `default_value` first in each empty row, and which rows those were."""
    entries = parts.parts(sp_input)
    with name_scope(name, "SparseFillEmptyRows", entries):
        indices, values, was_empty, _ = SparseFillEmptyRows(*entries, default_value)
        return SparseTensor(indices, values, entries[2]), was_empty


def sparse_merge(
    sp_ids: Any,
    sp_values: Any,
    vocab_size: Any,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """`sp_values`, with the last index of each replaced by its id, or by its ids from a list."""
    is_several = not is_sparse(sp_ids)
    if is_several and not isinstance(sp_ids, list | tuple):
        raise TypeError(f"sp_ids has to be a SparseTensor or list thereof. Found {type(sp_ids)}")
    sizes = vocab_size if is_several else [vocab_size]
    if not isinstance(sizes, list | tuple):
        raise TypeError(f"vocab_size has to be a list of Tensors or Python ints. Found {sizes!r}")
    for size in sizes:
        if not isinstance(size, Tensor | int | np.integer):
            raise TypeError(f"vocab_size has to be a Tensor or Python int. Found {type(size)}")
    all_ids = [as_sparse(ids) for ids in (sp_ids if is_several else [sp_ids])]
    if len(all_ids) != len(sizes):
        raise ValueError("sp_ids and vocab_size have to have equal lengths.")
    with name_scope(name, "SparseMerge", all_ids[0].parts()):
        columns = [math.cast(ids.values, dtypes.int64)[:, None] for ids in all_ids]
        indices = array.concat([all_ids[0].indices[:, :-1], *columns], 1)
        last = [math.cast(size, dtypes.int64) for size in sizes]
        shape = array.concat([all_ids[0].dense_shape[:-1], last], 0)
        merged = SparseTensor(indices, as_sparse(sp_values).values, shape)
        return merged if already_sorted else sparse_reorder(merged)


def sparse_to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """A dense mask, `vocab_size` wide, that is true at the ids in each row."""
    ids = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", ids.parts()) as scope:
        present = SparseTensor(ids.indices, array.ones_like(ids.values, bool), ids.dense_shape)
        merged = sparse_merge(ids, present, vocab_size, already_sorted=True)
        return array.sparse_tensor_to_dense(merged, False, validate_indices=False, name=scope)
