"""The ops behind `TensorArray`. Each takes a list, and one that changes it gives a new list.

An `element_shape` input is a vector with -1 for an unknown size, or the scalar -1.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, as_dims, dims
from headrace.graph.kernels import boxed
from headrace.ops import array, math
from headrace.ops.control.list_values import ElementShape, HostList, TracedList, shape_of_nothing

_READS = "element_shape: int32, *, element_dtype: type"


def _scalar(*inputs: Any) -> Dims:
    return ()


def _element_dims(element_shape: Fact) -> Dims:
    sizes = as_dims(element_shape) if element_shape.dims else None
    return sizes and tuple(None if size is None or size < 0 else size for size in sizes)


def _stacked(count: int | None, element_shape: Fact) -> Dims:
    element = _element_dims(element_shape)
    return None if element is None else (count, *element)


def _known(element_shape: Array) -> ElementShape:
    return None if (element_shape < 0).any() else tuple(element_shape.tolist())


TensorListReserve = Op(
    "TensorListReserve(element_shape: shape_type, num_elements: int32, *, element_dtype: type,"
    " shape_type: indices = int32, dynamic_size: bool = False) -> handle: variant",
    static=["num_elements"],
    host=lambda op: op.attrs["dynamic_size"],
)


@TensorListReserve.shape
def _reserve_shape(element_shape: Fact, size: Fact) -> Dims:
    return dims.with_rank(size.dims, 0, "The size of a TensorArray")


@TensorListReserve.kernel
def _reserve(xp: Namespace, element_shape: Array, size: Array, *, dynamic_size: bool) -> Any:
    if size < 0:
        raise errors.InvalidArgumentError.of(f"Size should be >= 0, not {size}.")
    if xp.traced:
        return TracedList.empty(xp, size.item())
    return HostList(int(size), dynamic_size)


TensorListLength = Op("TensorListLength(input_handle: variant) -> length: int32")
TensorListLength.shape(_scalar)
TensorListLength.kernel(lambda xp, values: values.counted(xp))

TensorListSetItem = Op(
    "TensorListSetItem(input_handle: variant, index: int32, item: element_dtype)"
    " -> output_handle: variant"
)
TensorListSetItem.shape(lambda values, index, item: dims.with_rank(index.dims, 0, "The index"))
TensorListSetItem.kernel(
    lambda xp, values, index, item: values.written(xp, index[None], item[None])
)


@TensorListSetItem.gradient
def _set_item_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    _, index, item = op.inputs
    return [grad, None, TensorListGetItem(grad, index, array.shape(item), element_dtype=item.dtype)]


TensorListScatter = Op(
    "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype,"
    " indices: int32) -> output_handle: variant"
)
TensorListScatter.kernel(lambda xp, values, rows, indices: values.written(xp, indices, rows))

#: Adds rows to the elements of a gradient.
ListAdd = Op(
    "ListAdd(input_handle: variant, tensor: element_dtype, indices: int32) -> output: variant",
    is_own=True,
)
ListAdd.kernel(lambda xp, values, rows, indices: values.added(xp, indices, rows))


@ListAdd.shape
@TensorListScatter.shape
def _scatter_shape(values: Fact, rows: Fact, indices: Fact) -> Dims:
    (count,) = dims.with_rank(indices.dims, 1, "The indices")
    if shape := dims.with_rank_at_least(rows.dims, 1, "The value"):
        dims.merge_sizes(count, shape[0])
    return ()


@ListAdd.gradient
@TensorListScatter.gradient
def _scatter_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    _, rows, indices = op.inputs
    shape = array.shape(rows)[1:]
    return [grad, TensorListGather(grad, indices, shape, element_dtype=rows.dtype), None]


TensorListGetItem = Op(
    f"TensorListGetItem(input_handle: variant, index: int32, {_READS}) -> item: element_dtype",
    static=["element_shape"],
)
TensorListGather = Op(
    f"TensorListGather(input_handle: variant, indices: int32, {_READS}) -> values: element_dtype",
    static=["element_shape"],
)


@TensorListGetItem.shape
def _get_item_shape(values: Fact, index: Fact, element_shape: Fact) -> Dims:
    dims.with_rank(index.dims, 0, "The index")
    return _element_dims(element_shape)


@TensorListGather.shape
def _gather_shape(values: Fact, indices: Fact, element_shape: Fact) -> Dims:
    return _stacked(dims.with_rank(indices.dims, 1, "The indices")[0], element_shape)


@TensorListGather.kernel
@TensorListGetItem.kernel
def _read(
    xp: Namespace, values: Any, indices: Array, shape: Array, *, element_dtype: DType
) -> Array:
    return values.read(xp, indices, _known(shape), element_dtype.numpy)


@TensorListGetItem.gradient
def _get_item_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    rows, indices = array.expand_dims(grad, 0), array.expand_dims(op.inputs[1], 0)
    return [ListAdd(ListZeros(op.inputs[0]), rows, indices), None, None]


@TensorListGather.gradient
def _gather_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    return [ListAdd(ListZeros(op.inputs[0]), grad, op.inputs[1]), None, None]


TensorListStack = Op(
    f"TensorListStack(input_handle: variant, {_READS}) -> tensor: element_dtype",
    static=["element_shape"],
)
TensorListStack.shape(lambda values, element_shape: _stacked(None, element_shape))


@TensorListStack.kernel
def _stack(xp: Namespace, values: Any, shape: Array, *, element_dtype: DType) -> Array:
    return values.read(xp, values.indices(xp), _known(shape), element_dtype.numpy)


@TensorListStack.gradient
def _stack_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    rows = array.shape(op.outputs[0])[0]
    return [ListAdd(ListZeros(op.inputs[0]), grad, math.range(rows)), None]


TensorListConcat = Op(
    "TensorListConcat(input_handle: variant, *, element_dtype: type, element_shape: shape = None)"
    " -> tensor: element_dtype, lengths: int64"
)
TensorListConcat.shape(
    lambda values, *, element_shape: [
        (None, *element_shape[1:]) if element_shape else None,
        (None,),
    ]
)


@TensorListConcat.numpy
def _concat(xp: Namespace, values: HostList, *, element_dtype: DType, element_shape: Any) -> Any:
    dtype, shape = element_dtype.numpy, element_shape if dims.is_full(element_shape) else None
    parts = values.elements(xp, shape, dtype)
    if not parts:
        rest = element_shape[1:] if element_shape and dims.is_full(element_shape[1:]) else None
        return np.zeros((0, *shape_of_nothing(rest)), dtype), np.zeros(0)
    xp.check(all(part.ndim for part in parts), "Concat saw a scalar shape: use stack for scalars.")
    return np.concatenate(parts), np.array([len(part) for part in parts])


@TensorListConcat.xla
def _concat_rows(xp: Namespace, values: TracedList, *, element_dtype: DType) -> Any:
    rows = values.read(xp, values.indices(xp), None, element_dtype.numpy)
    if rows.ndim < 2:
        raise xp.untraceable("joins scalars")
    joined = rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:])
    return joined, np.full(len(rows), rows.shape[1])


@TensorListConcat.gradient
def _concat_gradient(op: Operation, grad: Tensor, _: None) -> Tensor:
    return ListSplit(ListZeros(op.inputs[0]), grad, op.outputs[1])


#: Writes consecutive pieces of a tensor, which may differ in length, as elements 0, 1, ...
ListSplit = Op(
    "ListSplit(input_handle: variant, tensor: element_dtype, lengths: int64) -> output: variant",
    is_own=True,
)


@ListSplit.shape
def _split_shape(values: Fact, tensor: Fact, lengths: Fact) -> Dims:
    dims.with_rank_at_least(tensor.dims, 1, "The value")
    dims.with_rank(lengths.dims, 1, "The lengths")
    return ()


@ListSplit.kernel
def _split(xp: Namespace, values: Any, tensor: Array, lengths: Array) -> Any:
    count = len(lengths)
    if xp.traced and (not isinstance(lengths, np.ndarray) or len(set(lengths.tolist())) != 1):
        raise xp.untraceable("has elements whose shapes differ")
    if lengths.sum() != len(tensor):
        raise errors.InvalidArgumentError.of(
            f"Expected sum of lengths to be equal to values.shape[0], but they add up to "
            f"{lengths.sum()} and the value has shape {list(tensor.shape)}."
        )
    if not xp.traced:
        pieces = np.split(tensor, np.cumsum(lengths)[:-1])[:count]
        return values.written(xp, np.arange(count), pieces)
    rows = tensor.reshape(count, lengths[0], *tensor.shape[1:])
    store = values.added if values.mask is None else values.written
    return store(xp, np.arange(count), rows)


_TensorListSplit = Op(
    "TensorListSplit(tensor: element_dtype, element_shape: shape_type, lengths: int64)"
    " -> output_handle: variant",
    is_registered=False,
)


@ListSplit.portable
def _into_a_new_list(op: Operation, values: Tensor, tensor: Tensor, lengths: Tensor) -> Any:
    return None if op.inputs[0].op.type == "ListZeros" else _TensorListSplit(tensor, -1, lengths)


@ListSplit.gradient
def _split_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    _, tensor, lengths = op.inputs
    return [grad, ListJoin(grad, lengths, array.shape(tensor), element_dtype=tensor.dtype), None]


ListJoin = Op(
    "ListJoin(input_handle: variant, lengths: int64, shape: int32, *, element_dtype: type)"
    " -> tensor: element_dtype",
    static=["shape"],
    is_own=True,
)
ListJoin.shape(lambda values, lengths, shape: as_dims(shape))
ListJoin.gradient(
    lambda op, grad: [ListSplit(ListZeros(op.inputs[0]), grad, op.inputs[1]), None, None]
)


@ListJoin.kernel
def _join(xp: Namespace, values: Any, lengths: Any, shape: Array, *, element_dtype: DType) -> Array:
    if xp.traced and not isinstance(lengths, np.ndarray):
        raise xp.untraceable("has elements whose shapes differ")
    rest, dtype = shape[1:].tolist(), element_dtype.numpy
    pieces = [
        values.read(xp, np.asarray(index), (length, *rest), dtype)
        for index, length in enumerate(lengths.tolist())
    ]
    return xp.concatenate([np.zeros((0, *rest), dtype), *pieces])


#: The zero gradient of a list.
ListZeros: Op = Op(
    "ListZeros(like: variant) -> zeros: variant", shape_only=["like"], is_own=True
).no_gradient()
ListZeros.shape(_scalar)
ListZeros.kernel(lambda xp, like: like.zeros())
ListZeros.fold(lambda like: None)  # with a fold rule, a backward loop does not keep its input

#: The zero gradient of a list of any size.
ListNothing = Op("ListNothing() -> zeros: variant", is_own=True).no_gradient()
ListNothing.shape(_scalar)
ListNothing.kernel(lambda xp: TracedList(0) if xp.traced else HostList(0).zeros())

ListSum = Op("ListSum(inputs: N * variant) -> sum: variant", is_own=True)
ListSum.shape(_scalar)
ListSum.kernel(lambda xp, inputs: functools.reduce(lambda a, b: a.plus(xp, b), inputs))
ListSum.gradient(lambda op, grad: [grad] * len(op.inputs))

#: A list inside a scalar, as a dataset holds it.
ListBox = Op("ListBox(input_handle: variant) -> box: variant", is_own=True).no_gradient()
ListBox.shape(_scalar)
ListBox.numpy(lambda xp, values: boxed(values))
ListUnbox = Op("ListUnbox(box: variant) -> output_handle: variant", is_own=True).no_gradient()
ListUnbox.shape(_scalar)
ListUnbox.numpy(lambda xp, box: box.item())
