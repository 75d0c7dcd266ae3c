"""Matrix and vector products."""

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
    Tensor,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.dims import Ranked
from headrace.native.blas import multiplied
from headrace.ops import array
from headrace.ops.common import widened
from headrace.ops.math.broadcasting import BroadcastGradientArgs, stretched_axes
from headrace.ops.math.casts import cast
from headrace.ops.math.complex_numbers import conj
from headrace.ops.math.elementwise import SIGNED, is_integer
from headrace.ops.math.reductions import reduce_sum

_BLAS_FLOPS = 2e10
_INTEGER_FLOPS = 1e9
_TRANSPOSES = "transpose_a: bool = False, transpose_b: bool = False"


def _product_dims(a: Ranked, b: Ranked, transpose_a: bool, transpose_b: bool) -> Ranked:
    rows, inner_a = a[:-3:-1] if transpose_a else a[-2:]
    inner_b, columns = b[:-3:-1] if transpose_b else b[-2:]
    dims.merge_sizes(inner_a, inner_b)
    return rows, columns


#: In the time of a call of generated code, XLA's own loop does about this many multiplications.
_WORTH_CALLING = 2**12


def _multiply(xp: Namespace, a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    is_exact = xp.traced and not xp.is_lazy and xp.for_sizes(*a.shape, *b.shape) is not xp
    if is_exact and _is_worth_calling(a, b, transpose_b):
        result = xp.generated(_multiply, widened(a), widened(b), transpose_a, transpose_b)
        if result is not NotImplemented:
            return result
    a = xp.swapaxes(a, -1, -2) if transpose_a else a
    b = xp.transposed(b) if transpose_b else b
    if xp.traced:
        return xp.matmul(a, b)
    a, b = widened(a), widened(b)
    if a.ndim > 2 and b.ndim == 2:  # one call to BLAS, not one for each matrix
        rows = a.reshape(prod(a.shape[:-1]), a.shape[-1])
        return multiplied(rows, b).reshape(*a.shape[:-1], b.shape[-1])
    return multiplied(a, b)


def _is_worth_calling(a: Array, b: Array, transpose_b: bool) -> bool:
    """XLA writes a product with a vector as a loop of its own, which is as fast."""
    sides = *a.shape[-2:], *b.shape[-2:]
    is_large = _multiplications(a, b, transpose_b) >= _WORTH_CALLING
    return is_large and min(sides) > 1 and a.dtype.kind in "fV"


def _multiplications(a: Array, b: Array, transpose_b: bool) -> int:
    batch = prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    return batch * prod(a.shape[-2:]) * b.shape[-2 if transpose_b else -1]


def _seconds(a: Array, b: Array, transpose_b: bool) -> float:
    flops = 2 * _multiplications(a, b, transpose_b)
    return flops / (_INTEGER_FLOPS if is_integer(a) else _BLAS_FLOPS)


MatMul = Op(
    f"MatMul(a: T, b: T, *, {_TRANSPOSES}, T: {SIGNED}) -> product: T",
    by_rows=lambda op: not op.attrs["transpose_a"],
)
SparseMatMul = Op(
    f"SparseMatMul(a: Ta, b: Tb, *, {_TRANSPOSES}, a_is_sparse: bool = False, "
    "b_is_sparse: bool = False, Ta: float32 | bfloat16 = float32, "
    "Tb: float32 | bfloat16 = float32) -> product: float32"
)


@MatMul.shape
@SparseMatMul.shape
def _matmul_shape(a: Fact, b: Fact, *, transpose_a: bool, transpose_b: bool) -> Dims:
    left, right = dims.with_rank(a.dims, 2), dims.with_rank(b.dims, 2)
    try:
        return _product_dims(left, right, transpose_a, transpose_b)
    except ValueError as error:
        if isinstance(a, Tensor):
            raise
        raise ValueError(f"Matrix size-incompatible: {error}") from None


@MatMul.kernel
def _matmul(xp: Namespace, a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    return _multiply(xp, a, b, transpose_a, transpose_b)


@SparseMatMul.kernel
def _mixed(xp: Namespace, a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    return _multiply(xp, widened(a), widened(b), transpose_a, transpose_b)


@MatMul.cost
@SparseMatMul.cost
def _matmul_cost(a: Array, b: Array, *, transpose_b: bool) -> float:
    return _seconds(a, b, transpose_b)


@MatMul.gradient
@SparseMatMul.gradient
def _matmul_gradient(op: Operation, grad: Any) -> tuple[Tensor, Tensor]:
    grad = convert_to_tensor(grad)
    a, b = (conj(cast(operand, grad.dtype)) for operand in op.inputs)
    flip_a, flip_b = op.attrs["transpose_a"], op.attrs["transpose_b"]
    if flip_a:
        for_a = MatMul(b, grad, transpose_a=flip_b, transpose_b=True)
    else:
        for_a = MatMul(grad, b, transpose_b=not flip_b)
    if flip_b:
        for_b = MatMul(grad, a, transpose_a=True, transpose_b=flip_a)
    else:
        for_b = MatMul(a, grad, transpose_a=not flip_a)
    return cast(for_a, op.inputs[0].dtype), cast(for_b, op.inputs[1].dtype)


def _batched(name: str, join_batches: Any) -> Op:
    op = Op(
        f"{name}(x: T, y: T, *, T: {SIGNED}, adj_x: bool = False, adj_y: bool = False) -> output: T"
    )
    op.cost(lambda x, y, *, adj_y: _seconds(x, y, adj_y))

    @op.shape
    def shape(x: Fact, y: Fact, *, adj_x: bool, adj_y: bool) -> Dims:
        left, right = dims.with_rank_at_least(x.dims, 2), dims.with_rank_at_least(y.dims, 2)
        batch = join_batches(left and left[:-2], right and right[:-2])
        matrix = _product_dims(left or (None, None), right or (None, None), adj_x, adj_y)
        return None if batch is None else batch + matrix

    @op.kernel
    def kernel(xp: Namespace, x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Array:
        if x.dtype.kind == "c":
            x, y = x.conj() if adj_x else x, y.conj() if adj_y else y
        return _multiply(xp, x, y, adj_x, adj_y)

    return op


BatchMatMul = _batched("BatchMatMul", dims.merge)
BatchMatMulV2 = _batched("BatchMatMulV2", dims.broadcast)


@BatchMatMul.gradient
@BatchMatMulV2.gradient
def _batched_gradient(op: Operation, grad: Any) -> tuple[Tensor, Tensor]:
    (x, y), grad = op.inputs, convert_to_tensor(grad)
    adj_x, adj_y = op.attrs["adj_x"], op.attrs["adj_y"]
    if adj_x:
        for_x = BatchMatMulV2(y, grad, adj_x=adj_y, adj_y=True)
    else:
        for_x = BatchMatMulV2(grad, y, adj_y=not adj_y)
    for_x = _sum_batches(for_x, x, y)
    shared = y.dims is not None and len(y.dims) == 2 and not adj_x
    if shared:  # one product for the whole batch, with no matrix for each member
        x, grad = array.as_rows(x), array.as_rows(grad)
    if adj_y:
        for_y = BatchMatMulV2(grad, x, adj_x=True, adj_y=adj_x)
    else:
        for_y = BatchMatMulV2(x, grad, adj_x=not adj_x)
    return for_x, for_y if shared else _sum_batches(for_y, y, x)


def _sum_batches(grad: Tensor, x: Tensor, other: Tensor) -> Tensor:
    axes: Any = stretched_axes(x.dims and x.dims[:-2], other.dims and other.dims[:-2])
    if axes == []:
        return grad
    if axes is None:
        axes, _ = BroadcastGradientArgs(array.shape(x)[:-2], array.shape(other)[:-2])
    return array.reshape(reduce_sum(grad, axes), array.shape(x))


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast. Sparse ones have rank 2."""
    if transpose_a and adjoint_a:
        raise ValueError("Only one of transpose_a and adjoint_a can be True.")
    if transpose_b and adjoint_b:
        raise ValueError("Only one of transpose_b and adjoint_b can be True.")
    with name_scope(name, "MatMul", [a, b]) as scope:
        a = convert_to_tensor(a, name="a", dtype_hint=_dtype_of(b))
        b = convert_to_tensor(b, name="b", dtype_hint=a.dtype.base_dtype)
        flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
        is_batched = any(operand.dims is None or len(operand.dims) > 2 for operand in (a, b))
        if is_batched and not (a_is_sparse or b_is_sparse):
            a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
            return BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=scope)
        a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
        mixed = {a.dtype.base_dtype, b.dtype.base_dtype} == {dtypes.float32, dtypes.bfloat16}
        op = SparseMatMul if mixed else MatMul
        return op(a, b, transpose_a=flip_a, transpose_b=flip_b, name=scope)


def _dtype_of(value: Any) -> dtypes.DType | None:
    return value.dtype.base_dtype if hasattr(value, "graph") else None


def sparse_matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The float32 product of two dense matrices, of float32 or bfloat16, that may hold zeros."""
    hints = {"a_is_sparse": a_is_sparse, "b_is_sparse": b_is_sparse}
    return SparseMatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=name, **hints)


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrices `a` applied to the vectors `b`."""
    with name_scope(name, "MatVec", [a, b]):
        column = array.expand_dims(b, -1)
        return array.squeeze(matmul(a, column, transpose_a, adjoint_a=adjoint_a), -1)


Cross = Op("Cross(a: T, b: T, *, T: reals) -> product: T")
Cross.kernel(lambda xp, a, b: xp.cross(widened(a), widened(b)))
Cross.gradient(lambda op, grad: (Cross(op.inputs[1], grad), Cross(grad, op.inputs[0])))


@Cross.shape
def _cross_shape(a: Fact, b: Fact) -> Dims:
    merged = dims.with_rank_at_least(dims.merge(a.dims, b.dims), 1)
    return merged and (*merged[:-1], dims.merge_sizes(merged[-1], 3))


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross products of 3-vectors along the last axis."""
    return Cross(a, b, name=name)
