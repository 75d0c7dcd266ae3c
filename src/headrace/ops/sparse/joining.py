"""Joining sparse tensors, and cutting them up."""

from __future__ import annotations

from collections.abc import Sequence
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
    constant,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.sparse import as_sparse, is_sparse
from headrace.ops import array, math
from headrace.ops.common import either, require
from headrace.ops.sparse import parts
from headrace.ops.sparse.parts import OUTPUTS

SparseConcat = Op(
    "SparseConcat(indices: N * int64, values: N * T, shapes: N * int64, *, concat_dim: int)"
    f" -> {OUTPUTS}",
    static=["shapes"],
    is_native=True,
)


@SparseConcat.shape
def _joined_shape(
    indices: Sequence[Fact], values: Sequence[Fact], shapes: Sequence[Fact]
) -> list[Dims]:
    counts, ranks = zip(*map(parts.measure, indices, values, shapes), strict=True)
    (rank,) = dims.merge(*((rank,) for rank in ranks)) or (None,)
    return parts.result_dims(rank, None if None in counts else sum(counts))


@SparseConcat.kernel
def _concat(
    xp: Namespace, indices: list[Array], values: list[Array], shapes: Any, *, concat_dim: int
) -> tuple[Array, Array, Array]:
    rank = len(shapes[0])
    require(
        xp,
        -rank <= concat_dim < rank,
        f"Concat dimension must be in range [{-rank}, {rank}), got {concat_dim}",
    )
    along = np.arange(rank) == concat_dim % rank
    offset, moved = np.zeros(rank, np.int64), []
    for number, (rows, shape) in enumerate(zip(indices, shapes, strict=True)):
        require(
            xp,
            (shape == shapes[0])[~along].all(),
            f"Input shapes must match outside axis {concat_dim}, but input 0 has "
            f"{shapes[0].tolist()} and input {number} has {shape.tolist()}. "
            "expand_nonconcat_dim=True pads them to the largest.",
        )
        moved.append(rows + offset)
        offset = offset + shape * along
    joined = xp.concatenate(moved)
    order = parts.row_major_order(xp, joined)
    joined, all_values = (
        xp.take(x, order, 0, mode="clip") for x in (joined, xp.concatenate(values))
    )
    return joined, all_values, np.where(along, offset, shapes[0])


@SparseConcat.gradient
def _concat_gradient(op: Operation, _: Any, grad: Tensor, __: Any) -> list[Tensor | None]:
    count = op.attrs["N"]
    indices, shapes = list(op.inputs[:count]), list(op.inputs[2 * count :])
    positions, start = [], constant(0)
    for rows in indices:
        positions.append(start + math.range(array.shape(rows)[0]))
        start += array.shape(rows)[0]
    origins = SparseConcat(indices, positions, shapes, concat_dim=op.attrs["concat_dim"])[1]
    in_order = array.gather(grad, array.invert_permutation(origins))
    return [*[None] * count, *(array.gather(in_order, p) for p in positions), *[None] * count]


def sparse_concat(
    axis: Any,
    sp_inputs: Any,
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """The tensors joined along `axis`. `expand_nonconcat_dim` lets their other sizes differ."""
    axis = either("axis", axis, "concat_dim", concat_dim)
    if not isinstance(sp_inputs, list | tuple) or is_sparse(sp_inputs):
        raise TypeError("Inputs must be a list or tuple of SparseTensors.")
    if len(sp_inputs) == 1:
        return as_sparse(sp_inputs[0])
    indices, values, shapes = map(list, zip(*map(parts.parts, sp_inputs), strict=True))
    if expand_nonconcat_dim or expand_nonconcat_dims:
        largest = math.reduce_max(array.stack(shapes), 0)
        rank = array.size(largest)
        along = math.equal(math.range(rank), axis % rank)
        shapes = [array.where(along, shape, largest) for shape in shapes]
    return SparseTensor(*SparseConcat(indices, values, shapes, concat_dim=axis, name=name))


def _window(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> Any:
    inside = np.ones(len(indices), bool)
    for column, first, length in zip(indices.T, start, size, strict=True):
        inside &= (column >= first) & (column - first < length)
    (kept,) = inside.nonzero()
    return _from(indices.take(kept, 0), start), values[kept], np.clip(shape - start, 0, size)


def _from(indices: Array, start: Array) -> Array:
    """`indices - start`. NumPy is slow along a short last axis."""
    return indices - start[None].repeat(len(indices), 0)


SparseSlice = Op(f"SparseSlice({parts.inputs('')}, start: int64, size: int64) -> {OUTPUTS}")


@SparseSlice.shape
def _slice_shape(indices: Fact, values: Fact, shape: Fact, start: Fact, size: Fact) -> list[Dims]:
    _, rank = parts.measure(indices, values, shape)
    dims.merge((rank,), start.dims, size.dims)
    return parts.result_dims(rank)


SparseSlice.numpy(lambda xp, *arguments: _window(*arguments))

SparseSliceGrad = Op(
    "SparseSliceGrad(backprop_val_grad: T, input_indices: int64, input_start: int64,"
    " output_indices: int64, *, T: numbers) -> val_grad: T"
)
SparseSliceGrad.shape(lambda grad, indices, start, kept: dims.with_rank(indices.dims, 2)[:1])
SparseSliceGrad.numpy(
    lambda xp, grad, indices, start, kept: parts.values_at(_from(indices, start), kept, grad)
)


@SparseSlice.gradient
def _slice_gradient(op: Operation, _: Any, grad: Tensor, __: Any) -> list[Tensor | None]:
    spread = SparseSliceGrad(grad, op.inputs[0], op.inputs[3], op.outputs[0])
    return [None, spread, None, None, None]


def sparse_slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The window of `size` at `start`, cut short where the tensor ends."""
    entries = parts.parts(sp_input)
    start, size = convert_to_tensor(start, dtypes.int64), convert_to_tensor(size, dtypes.int64)
    with name_scope(name, "SparseSlice", entries) as scope:
        return SparseTensor(*SparseSlice(*entries, start, size, name=scope))


SparseSplit = Op(
    f"SparseSplit(split_dim: int64, {parts.inputs('')}, *, num_split: int) -> output_indices:"
    " num_split * int64, output_values: num_split * T, output_shape: num_split * int64"
)


@SparseSplit.shape
def _split_shape(axis: Fact, indices: Fact, values: Fact, shape: Fact, *, num_split: int) -> Any:
    _, rank = parts.measure(indices, values, shape)
    return [[part] * num_split for part in parts.result_dims(rank)]


@SparseSplit.numpy
def _split(
    xp: Namespace, axis: Array, indices: Array, values: Array, shape: Array, *, num_split: int
) -> Any:
    rank = len(shape)
    require(
        xp, -rank <= axis < rank, f"Input dim should be between 0 and rank ({rank}), got {axis}"
    )
    require(
        xp,
        1 <= num_split <= shape[axis],
        f"Input num_split should be between 1 and the splitting dimension size ({shape[axis]}), "
        f"got {num_split}",
    )
    start, size, pieces = np.zeros_like(shape), shape.copy(), []
    for number in range(num_split):
        size[axis] = shape[axis] // num_split + (number < shape[axis] % num_split)
        pieces.append(_window(indices, values, shape, start, size))
        start[axis] += size[axis]
    return list(zip(*pieces, strict=True))


class KeywordRequired:
    def __repr__(self) -> str:
        return "KeywordRequired()"


_KEYWORDS_ONLY = KeywordRequired()


def sparse_split(
    keyword_required: Any = _KEYWORDS_ONLY,
    sp_input: Any = None,
    num_split: Any = None,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> list[SparseTensor]:
    """`num_split` pieces along `axis`. If the size does not divide, the first are one longer."""
    if not isinstance(keyword_required, KeywordRequired):
        raise ValueError(
            "Keyword arguments are required for this function: sp_input=, num_split= and axis=."
        )
    axis = either("axis", axis, "split_dim", split_dim)
    for keyword, value in {"sp_input": sp_input, "num_split": num_split, "axis": axis}.items():
        if value is None:
            raise ValueError(f"{keyword} is required")
    pieces = SparseSplit(axis, *parts.parts(sp_input), num_split=num_split, name=name)
    return [SparseTensor(*piece) for piece in zip(*pieces, strict=True)]
