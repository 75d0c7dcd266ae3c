"""Lists and optionals, as TensorFlow's `While`, `If` and `Case` and their gradients use them.

Headrace builds none of these ops itself. They run on the host.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace.base.dtypes import DType
from headrace.graph import Array, Namespace, Op
from headrace.graph.kernels import boxed
from headrace.ops.control.list_values import HostList

_Empty = Op(
    "EmptyTensorList(element_shape: shape_type, max_num_elements: int32, *, element_dtype: type)"
    " -> handle: variant"
)
_Empty.shape(lambda element_shape, most: ())
_Empty.numpy(lambda xp, element_shape, most: HostList(0, grows=True))

_PushBack = Op(
    "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> output_handle: variant"
)
_PushBack.shape(lambda values, item: ())
_PushBack.numpy(lambda xp, values, item: values.added(xp, np.array([values.size]), [item]))

_PopBack = Op(
    "TensorListPopBack(input_handle: variant, element_shape: int32, *, element_dtype: type)"
    " -> output_handle: variant, tensor: element_dtype"
)
_PopBack.shape(lambda values, element_shape: [(), None])

_ElementShape = Op(
    "TensorListElementShape(input_handle: variant, *, shape_type: indices)"
    " -> element_shape: shape_type"
)
_ElementShape.numpy(lambda xp, values: np.array(values.element_shape()))

#: A gradient clears an element by writing over it, which a `TensorArray` would refuse.
ListReplace = Op(
    "ListReplace(input_handle: variant, index: int32, item: T) -> output: variant", is_own=True
)
ListReplace.shape(lambda values, index, item: ())
ListReplace.numpy(lambda xp, values, index, item: values.replaced(int(index), item))

ListResize = Op(
    "ListResize(input_handle: variant, size: int32) -> output_handle: variant", is_own=True
)
ListResize.shape(lambda values, size: ())
ListResize.numpy(lambda xp, values, size: values.resized(int(size)))


def _unboxed(row: np.ndarray) -> Any:
    """An element may itself be a list."""
    return row.item() if row.dtype == object and isinstance(row[()], HostList) else row


@_PopBack.numpy
def _pop(xp: Namespace, values: HostList, shape: Array, *, element_dtype: DType) -> Any:
    xp.check(values.size > 0, "Trying to pop from an empty list.")
    last = values.size - 1
    return values.resized(last), _unboxed(values.element(xp, last, None, element_dtype.numpy))


#: `ZerosLike` and `AddN` of lists and of optionals, which hold what a branch computed.
VariantZeros = Op("VariantZeros(x: variant) -> y: variant", is_own=True)
VariantZeros.shape(lambda x: ())
VariantSum = Op("VariantSum(x: variant, y: variant) -> sum: variant", is_own=True)
VariantSum.shape(lambda x, y: ())


def _optional(components: Iterable[Any]) -> np.ndarray:
    return boxed(list(components))


@VariantZeros.numpy
def _zeros(xp: Namespace, x: Any) -> Any:
    if isinstance(x, HostList):
        return x.zeroed(lambda row: np.asarray(_zeros(xp, _unboxed(row))))
    if x.dtype != object:
        return np.zeros_like(x)
    return _optional(_zeros(xp, part) for part in x.item()) if isinstance(x.item(), list) else x


@VariantSum.numpy
def _sum(xp: Namespace, x: Any, y: Any) -> Any:
    if isinstance(x, HostList):
        return x.plus(xp, y)
    if x.dtype != object:
        return x + y
    if not (isinstance(x.item(), list) and isinstance(y.item(), list)):
        return y if x.item() is None else x
    return _optional(_sum(xp, *pair) for pair in zip(x.item(), y.item(), strict=True))
