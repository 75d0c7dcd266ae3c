"""The product of a sparse matrix and a dense one."""

from __future__ import annotations

from typing import Any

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
    lowerable,
    name_scope,
)
from headrace.native import segments as native_segments
from headrace.ops import array, math
from headrace.ops.common import require, widened
from headrace.ops.math.segments import combine_rows
from headrace.ops.natively import natively
from headrace.ops.sparse import parts

SparseTensorDenseMatMul = Op(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T, *,"
    " T: numbers, Tindices: indices = int64, adjoint_a: bool = False, adjoint_b: bool = False)"
    " -> product: T",
    static=["a_shape"],
)


@SparseTensorDenseMatMul.shape
def _product_shape(
    indices: Fact, values: Fact, shape: Fact, b: Fact, *, adjoint_a: bool, adjoint_b: bool
) -> Dims:
    parts.measure(indices, values, shape)
    rows, inner = dims.with_rank(as_dims(shape), 2, "Shape of A")[:: -1 if adjoint_a else 1]
    depth, columns = dims.with_rank(b.dims, 2, "Shape of B")[:: -1 if adjoint_b else 1]
    if None not in (inner, depth) and inner != depth:
        raise ValueError(
            f"Dimensions must be equal, but are {inner} and {depth}. Cannot multiply A and B "
            "because inner dimension does not match: is one of them transposed"
        )
    return rows, columns


@SparseTensorDenseMatMul.kernel
def _multiply(
    xp: Namespace,
    indices: Array,
    values: Array,
    shape: Array,
    b: Array,
    *,
    adjoint_a: bool,
    adjoint_b: bool,
) -> Array:
    height, inner = shape.tolist()[:: -1 if adjoint_a else 1]
    values, b = widened(values), widened(b)
    if adjoint_a and values.dtype.kind == "c":
        values = xp.conj(values)
    if adjoint_b:
        b = xp.conj(b.T)
    # The shape rule is skipped for input shapes that have run before, but `shape` is a value.
    if inner != b.shape[0]:
        message = "Cannot multiply A and B because inner dimension does not match"
        require(xp, False, f"{message}: {inner} vs. {b.shape[0]}")
    return _product(xp, b, indices, values, height, int(adjoint_a))


@lowerable
def _product(
    xp: Namespace, b: Array, indices: Array, values: Array, height: int, axis: int
) -> Array:
    """`axis` of the sparse matrix is the one that stays."""
    parts.check_bounds(xp, indices, [b.shape[0], height] if axis else [height, b.shape[0]])
    if not (values.size and b.size and height):
        return xp.zeros((height, b.shape[1]), b.dtype)
    terms = values[:, None] * xp.take(b, indices[:, 1 - axis], axis=0, mode="clip")
    return combine_rows(xp, terms, indices[:, axis], height)


@natively(_product, fuses=True)
def _native_product(b: Array, indices: Array, values: Array, height: int, axis: int) -> Array:
    pairs = indices.ravel()
    return native_segments.combined(b, height, pairs[axis:], pairs[1 - axis :], values, step=2)


@SparseTensorDenseMatMul.gradient
def _product_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, values, shape, b = op.inputs
    adjoint_a, adjoint_b = op.attrs["adjoint_a"], op.attrs["adjoint_b"]
    for_b = SparseTensorDenseMatMul(indices, values, shape, grad, adjoint_a=not adjoint_a)
    if adjoint_b:
        b, for_b = array.transpose(b, conjugate=True), array.transpose(for_b, conjugate=True)
    rows, columns = indices[:, int(adjoint_a)], indices[:, int(not adjoint_a)]
    terms = array.gather(grad, rows) * math.conj(array.gather(b, columns))
    for_values = math.reduce_sum(terms, 1)
    return [None, math.conj(for_values) if adjoint_a else for_values, None, for_b]


def sparse_tensor_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """`sp_a @ b`, as a dense matrix. The entries may be in any order, and repeats add up."""
    entries = parts.parts(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [*entries, b]):
        b = convert_to_tensor(b, name="b")
        return SparseTensorDenseMatMul(*entries, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
