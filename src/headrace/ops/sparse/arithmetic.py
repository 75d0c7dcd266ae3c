"""Element-wise arithmetic between sparse tensors, and with dense ones."""

from __future__ import annotations

from collections.abc import Callable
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

_OPERANDS = f"{parts.inputs('a_')}, {parts.inputs('b_')}"


def _aligned(xp: Namespace, *operands: Array) -> tuple[Array, Array, Array, Array]:
    """The indices that either operand has, both operands' values there, and which both have."""
    a_indices, a_values, a_shape, b_indices, b_values, b_shape = operands
    shapes = f"got {a_shape.tolist()} and {b_shape.tolist()}"
    require(xp, len(a_shape) == len(b_shape), f"Operands do not have the same ranks; {shapes}")
    require(xp, (a_shape == b_shape).all(), f"Operands' shapes do not match: {shapes}")
    indices, places = parts.group_numbers(np.concatenate([a_indices, b_indices]))
    a, b = np.zeros((2, len(indices)), a_values.dtype)
    np.add.at(a, places[: len(a_values)], a_values)
    np.add.at(b, places[len(a_values) :], b_values)
    return indices, a, b, np.bincount(places, minlength=len(indices)) > 1


def _union_shape(*operands: Fact) -> list[Dims]:
    parts.measure(*operands[3:6])
    return parts.result_dims(parts.measure(*operands[:3])[1])


SparseAdd = Op(
    f"SparseAdd({_OPERANDS}, thresh: Treal, *, T: numbers, Treal: reals) -> {parts.inputs('sum_')}"
)
SparseAdd.shape(_union_shape)


@SparseAdd.numpy
def _add(xp: Namespace, *operands: Array) -> tuple[Array, Array, Array]:
    threshold = operands[6]
    require(xp, not threshold.ndim, "The magnitude threshold must be a scalar")
    indices, a, b, in_both = _aligned(xp, *operands[:6])
    total = a + b
    kept = ~(in_both & (np.abs(total) < threshold))
    return indices.compress(kept, 0), total[kept], operands[2]


SparseAddGrad = Op(
    "SparseAddGrad(backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64,"
    " *, T: numbers) -> a_val_grad: T, b_val_grad: T"
)
SparseAddGrad.shape(lambda grad, a, b, total: [dims.with_rank(x.dims, 2)[:1] for x in (a, b)])


@SparseAddGrad.numpy
def _to_operands(xp: Namespace, grad: Array, a: Array, b: Array, total: Array) -> list[Array]:
    return np.split(parts.values_at(np.concatenate([a, b]), total, grad), [len(a)])


@SparseAdd.gradient
def _add_gradient(op: Operation, _: Any, grad: Tensor, __: Any) -> list[Tensor | None]:
    for_a, for_b = SparseAddGrad(grad, op.inputs[0], op.inputs[3], op.outputs[0])
    return [None, for_a, None, None, for_b, None, None]


SparseTensorDenseAdd = Op(
    "SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T, *,"
    " T: numbers, Tindices: indices) -> output: T",
    static=["a_shape"],
)


@SparseTensorDenseAdd.shape
def _dense_sum_shape(indices: Fact, values: Fact, shape: Fact, dense: Fact) -> Dims:
    parts.measure(indices, values, shape)
    return dense.dims


@SparseTensorDenseAdd.kernel
def _add_to_dense(xp: Namespace, indices: Array, values: Array, shape: Array, b: Array) -> Array:
    require(
        xp,
        tuple(shape) == b.shape,
        f"Dimensions must be equal (no broadcasting is supported): the sparse side is "
        f"{shape.tolist()} and the dense side {list(b.shape)}",
    )
    parts.check_bounds(xp, indices, b.shape)
    return xp.scatter(b, tuple(indices.T), values, "add") if indices.size else b


@SparseTensorDenseAdd.gradient
def _add_to_dense_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [None, array.gather_nd(grad, op.inputs[0]), None, grad]


def sparse_add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    """`a + b`: dense if either is. A sparse sum drops what cancels to below `threshold`."""
    threshold = either("threshold", threshold, "thresh", thresh)
    if not is_sparse(a):
        a, b = b, a
    if not is_sparse(a):
        raise TypeError("At least one input should be SparseTensor; do you mean to use tf.add()?")
    a = as_sparse(a)
    if not is_sparse(b):
        return SparseTensorDenseAdd(*a.parts(), b)
    b = as_sparse(b)
    threshold = convert_to_tensor(
        0 if threshold is None else threshold, a.dtype.real_dtype.base_dtype, name="thresh"
    )
    indices, values, shape = SparseAdd(*a.parts(), *b.parts(), threshold)
    known = a.shape.merge_with(b.shape)
    if known.is_fully_defined():
        shape = constant(known.as_list(), dtypes.int64)
    return SparseTensor(indices, values, shape)


def _extreme(name: str, choose: Callable[[Array, Array], Array]) -> Op:
    op = Op(f"{name}({_OPERANDS}, *, T: reals) -> output_indices: int64, output_values: T")
    op.shape(lambda *operands: _union_shape(*operands)[:2])

    @op.numpy
    def kernel(xp: Namespace, *operands: Array) -> tuple[Array, Array]:
        indices, a, b, _ = _aligned(xp, *operands)
        return indices, choose(a, b)

    return op.no_gradient()


SparseSparseMaximum = _extreme("SparseSparseMaximum", np.maximum)
SparseSparseMinimum = _extreme("SparseSparseMinimum", np.minimum)


def sparse_maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The element-wise maximum, where a missing entry counts as zero."""
    a, b = parts.parts(sp_a), parts.parts(sp_b)
    indices, values = SparseSparseMaximum(*a, *b, name=name)
    return SparseTensor(indices, values, a[2])


def sparse_minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The element-wise minimum, where a missing entry counts as zero."""
    a, b = parts.parts(sp_a), parts.parts(sp_b)
    indices, values = SparseSparseMinimum(*a, *b, name=name)
    return SparseTensor(indices, values, a[2])


def _dense_at(xp: Namespace, indices: Array, shape: Array, dense: Array) -> Array:
    """The elements that meet the sparse entries, once `dense` is broadcast to `shape`."""
    sizes = shape.tolist()
    pairs = zip(dense.shape[::-1], sizes[::-1], strict=False)
    require(
        xp,
        dense.ndim <= len(sizes) and all(own in (1, size) for own, size in pairs),
        "SparseDenseBinaryOpShared broadcasts dense to sparse only; got incompatible shapes: "
        f"{sizes} vs. {list(dense.shape)}",
    )
    if not indices.shape[0]:
        return xp.zeros(0, dense.dtype)
    own = (1,) * (len(sizes) - dense.ndim) + dense.shape
    flat = parts.flattened(xp, indices, sizes, parts.strides(own) * (np.array(own) > 1))
    return xp.take(xp.ravel(dense), flat, 0, mode="clip")


def _with_dense(name: str, combine: Callable[[Namespace, Array, Array], Array]) -> Op:
    op = Op(
        f"SparseDenseCwise{name}({parts.inputs('sp_')}, dense: T, *, T: numbers) -> output: T",
        static=["sp_shape"],
    )
    op.shape(lambda indices, values, shape, dense: parts.measure(indices, values, shape)[:1])
    op.kernel(
        lambda xp, rows, values, shape, dense: combine(
            xp, values, _dense_at(xp, rows, shape, dense)
        )
    )
    return op


def _quotient(xp: Namespace, x: Array, y: Array) -> Array:
    return math.truncated_quotient(xp, x, y) if x.dtype.kind in "iu" else x / y


SparseDenseCwiseAdd = _with_dense("Add", lambda xp, x, y: x + y)
SparseDenseCwiseMul = _with_dense("Mul", lambda xp, x, y: x * y)
SparseDenseCwiseDiv = _with_dense("Div", _quotient)


@SparseDenseCwiseAdd.gradient
@SparseDenseCwiseMul.gradient
@SparseDenseCwiseDiv.gradient
def _with_dense_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    indices, values, shape, dense = op.inputs
    dense_shape = array.shape(dense, out_type=dtypes.int64)
    padding = array.ones([array.size(shape) - array.size(dense_shape)], dtypes.int64)
    full_shape = array.concat([padding, dense_shape], 0)
    places = math.minimum(indices, full_shape - 1)
    met = math.conj(array.gather_nd(array.reshape(dense, full_shape), places))
    if op.definition is SparseDenseCwiseAdd:
        for_values, for_met = grad, grad
    elif op.definition is SparseDenseCwiseMul:
        for_values, for_met = grad * met, grad * math.conj(values)
    else:
        for_values, for_met = grad / met, -grad * math.conj(op.outputs[0]) / met
    for_dense = array.reshape(array.scatter_nd(places, for_met, full_shape), dense_shape)
    for_dense.set_shape(dense.shape)
    return [None, for_values, None, for_dense]


def _on_entries(op: Op, sparse: Any, dense: Any, name: str | None) -> SparseTensor:
    indices, values, shape = parts.parts(sparse)
    return SparseTensor(indices, op(indices, values, shape, dense, name=name), shape)


def sparse_dense_cwise_add(sp_t: Any, dense_t: Any) -> SparseTensor:
    """`dense_t`, broadcast, added to the entries that `sp_t` has, and to no others."""
    return _on_entries(SparseDenseCwiseAdd, sp_t, dense_t, None)


def _true_divide(sparse: SparseTensor, dense: Any) -> SparseTensor:
    with name_scope(None, "truediv", sparse.parts()) as scope:
        dense = convert_to_tensor(dense, sparse.dtype.base_dtype, name="y")
        if sparse.dtype.is_integer:
            wide = dtypes.float32 if sparse.dtype.size <= 2 else dtypes.float64
            values, dense = math.cast(sparse.values, wide), math.cast(dense, wide)
            sparse = SparseTensor(sparse.indices, values, sparse.dense_shape)
        return _on_entries(SparseDenseCwiseDiv, sparse, dense, scope)


def overload_operators() -> None:
    operators = {
        "__mul__": lambda x, y: _on_entries(SparseDenseCwiseMul, x, y, "mul"),
        "__rmul__": lambda x, y: _on_entries(SparseDenseCwiseMul, x, y, "mul"),
        "__div__": lambda x, y: _on_entries(SparseDenseCwiseDiv, x, y, "div"),
        "__truediv__": _true_divide,
    }
    for name, function in operators.items():
        setattr(SparseTensor, name, function)
