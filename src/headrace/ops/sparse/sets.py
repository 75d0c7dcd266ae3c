"""The last axis of a tensor as a set: `tf.sets`."""

from __future__ import annotations

import operator
from collections import defaultdict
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
from headrace.graph.sparse import is_sparse
from headrace.ops.common import require
from headrace.ops.sparse import parts

#: The values along the last axis, by the index of the other axes.
Groups = dict[tuple[int, ...], list[Any]]

_TYPES = "T: int8 | int16 | int32 | int64 | uint8 | uint16 | string"
_OPERATIONS = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}


def _groups(indices: Array, values: Array) -> Groups:
    groups: Groups = defaultdict(list)
    for index, value in zip(indices[:, :-1].tolist(), values.tolist(), strict=True):
        groups[tuple(index)].append(value)
    return groups


def _operand(xp: Namespace, operand: Any, validate: bool) -> tuple[Groups, list[int]]:
    """The groups of a dense array or of a sparse one's parts, and the shape that they are in."""
    shape = list(operand[0].shape) if len(operand) == 1 else operand[2].tolist()
    require(xp, len(shape) >= 2, f"Invalid rank {len(shape)}: sets need at least 2 axes.")
    if len(operand) == 1:
        return {at: operand[0][at].tolist() for at in np.ndindex(*shape[:-1])}, shape[:-1]
    # Programs often understate the last size, on which nothing here depends.
    parts.check_bounds(xp, operand[0][:, :-1], shape[:-1])
    if validate:
        parts.check_bounds(xp, operand[0], shape)
        parts.check_order(xp, operand[0])
    return _groups(*operand[:2]), shape[:-1]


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
        a, shape = _operand(xp, inputs[:split], validate_indices)
        b, other_shape = _operand(xp, inputs[split:], validate_indices)
        require(xp, shape == other_shape, f"Mismatched shapes {shape} vs {other_shape}")
        combine, places = _OPERATIONS[set_operation], sorted({*a, *b})
        results = [sorted(combine(set(a.get(at, ())), set(b.get(at, ())))) for at in places]
        entries, (_, width) = parts.ragged_indices([len(result) for result in results])
        outer = np.array(places, np.int64).reshape(len(places), len(shape))[entries[:, 0]]
        dtype = inputs[1 if split > 1 else 0].dtype
        values = np.array([value for result in results for value in result], dtype)
        return np.concatenate([outer, entries[:, 1:]], 1), values, [*shape, width]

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
    groups, shape = _operand(xp, entries, validate_indices)
    sizes = np.zeros(shape, np.int32)
    for at, values in groups.items():
        sizes[at] = len(set(values))
    return sizes


def set_size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values along the last axis of a sparse tensor."""
    return SetSize(*parts.parts(a), validate_indices=validate_indices)
