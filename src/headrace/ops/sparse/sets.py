"""The last axis of a tensor as a set: `tf.sets`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    SparseTensor,
    Tensor,
    as_dims,
    convert_to_tensor,
    dims,
)
from headrace.graph.kernels import NUMPY
from headrace.graph.sparse import is_sparse
from headrace.ops.common import require
from headrace.ops.sparse import parts
from headrace.ops.sparse.distances import edit_distance  # noqa: F401 for pickles

_TYPES = "T: int8 | int16 | int32 | int64 | uint8 | uint16 | string"
#: Whether to keep a value that is in neither set, only the first, only the second, or both.
_KEPT = {
    "a-b": np.array([0, 1, 0, 0], bool),
    "b-a": np.array([0, 0, 1, 0], bool),
    "intersection": np.array([0, 0, 0, 1], bool),
    "union": np.array([0, 1, 1, 1], bool),
}


def _members(xp: Namespace, operand: Any, validate: bool) -> tuple[Array, Array, list[int]]:
    """Of a dense array or a sparse one's parts: each value's set, the values, the sets' shape."""
    shape = list(operand[0].shape) if len(operand) == 1 else operand[2].tolist()
    require(xp, len(shape) >= 2, f"Invalid rank {len(shape)}: sets need at least 2 axes.")
    *outer, width = shape
    count = math.prod(outer)
    require(xp, count < 2**63, f"There are too many sets in shape {shape}.")
    if len(operand) == 1:
        return np.arange(count if width else 0).repeat(width), operand[0].ravel(), outer
    # Programs often understate the last size, on which nothing here depends.
    sets = parts.flattened(xp, operand[0][:, :-1], outer, parts.strides(outer))
    if validate:
        parts.check_bounds(xp, operand[0], shape)
        parts.check_order(xp, operand[0])
    return sets, operand[1], outer


def _distinct(sets: Array, values: Array) -> tuple[Array, Array]:
    """The order that sorts the members, and where in it each distinct one begins."""
    if values.dtype == object:
        values = np.unique(values, return_inverse=True)[1]
    order = parts.row_major_order(NUMPY, np.stack([sets, values], 1))
    sets, values, is_new = sets.take(order), values.take(order), np.ones(len(order), bool)
    is_new[1:] = (sets[1:] != sets[:-1]) | (values[1:] != values[:-1])
    return order, is_new.nonzero()[0]


def _run_lengths(sets: Array) -> Array:
    return np.diff(np.flatnonzero(np.diff(sets, prepend=-1, append=-1)))


def _set_operation(name: str, first: str, second: str) -> Op:
    op = Op(
        f"{name}SetOperation({first}, {second}, *, set_operation: str, validate_indices: bool ="
        f" True, {_TYPES}) -> {parts.inputs('result_')}"
    )
    split = first.count(":")

    @op.shape
    def shape(*inputs: Fact) -> list[Dims]:
        ranks = []
        for operand in inputs[:split], inputs[split:]:
            if len(operand) == 1:
                sizes = operand[0].dims
            else:
                sizes = dims.unknown(parts.measure(*operand)[1])
            # Sizes are left to the run: TensorFlow's losses have a branch where they never fit.
            ranks.append(dims.with_rank_at_least(sizes, 2) and dims.unknown(len(sizes or ())))
        merged = dims.merge(*ranks)
        return parts.result_dims(None if merged is None else len(merged))

    @op.numpy
    def kernel(xp: Namespace, *inputs: Array, set_operation: str, validate_indices: bool) -> Any:
        *a, shape = _members(xp, inputs[:split], validate_indices)
        *b, other_shape = _members(xp, inputs[split:], validate_indices)
        require(xp, shape == other_shape, f"Mismatched shapes {shape} vs {other_shape}")
        sets, values = map(np.concatenate, zip(a, b, strict=True))
        order, starts = _distinct(sets, values)
        # The sort is stable, so a value's copies from the first set come first.
        firsts, lasts = order.take(starts), order.take(np.append(starts, len(order))[1:] - 1)
        where = (firsts < len(a[0])).view(np.uint8) + 2 * (lasts >= len(a[0])).view(np.uint8)
        kept = firsts.compress(_KEPT[set_operation].take(where))
        sets = sets.take(kept)
        entries, (_, width) = parts.ragged_indices(_run_lengths(sets))
        outer = (
            np.unravel_index(sets, shape) if len(shape) > 1 and len(sets) else [sets] * len(shape)
        )
        return np.stack([*outer, entries[:, 1]], 1), values.take(kept), [*shape, width]

    return op.no_gradient()


DenseToDenseSetOperation = _set_operation("DenseToDense", "set1: T", "set2: T")
DenseToSparseSetOperation = _set_operation("DenseToSparse", "set1: T", parts.inputs("set2_"))
SparseToSparseSetOperation = _set_operation(
    "SparseToSparse", parts.inputs("set1_"), parts.inputs("set2_")
)


def _combine(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    if is_sparse(a) and not is_sparse(b):
        a, b, operation = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
    first, second = (parts.parts(x) if is_sparse(x) else [convert_to_tensor(x)] for x in (a, b))
    op = [DenseToDenseSetOperation, DenseToSparseSetOperation, SparseToSparseSetOperation][
        is_sparse(a) + is_sparse(b)
    ]
    result = op(*first, *second, set_operation=operation, validate_indices=validate_indices)
    return SparseTensor(*result)


def set_intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The values that `a` and `b`, dense or sparse, both have along the last axis, sorted."""
    return _combine(a, b, "intersection", validate_indices)


def set_union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The values that either has along the last axis, sorted."""
    return _combine(a, b, "union", validate_indices)


def set_difference(
    a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    """The values along the last axis that only `a` has or, without `aminusb`, only `b`."""
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


SetSize = Op(
    f"SetSize({parts.inputs('set_')}, *, validate_indices: bool = True, {_TYPES}) -> size: int32"
)
SetSize.shape(lambda indices, values, shape: (sizes := as_dims(shape)) and sizes[:-1])


@SetSize.numpy
def _set_size(xp: Namespace, *entries: Array, validate_indices: bool) -> Array:
    sets, values, shape = _members(xp, entries, validate_indices)
    order, starts = _distinct(sets, values)
    return np.bincount(sets[order[starts]], minlength=math.prod(shape)).reshape(shape)


def set_size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values along the last axis of a sparse tensor."""
    return SetSize(*parts.parts(a), validate_indices=validate_indices)
