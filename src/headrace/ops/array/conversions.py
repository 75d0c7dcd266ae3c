"""Lists that hold tensors, and `IndexedSlices`, as dense tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base.dtypes import DType
from headrace.graph import IndexedSlices, Tensor, constant, convert_to_tensor, name_scope
from headrace.graph.convert import register_tensor_conversion_function
from headrace.graph.tensor import Operand
from headrace.ops import basics, math
from headrace.ops.array import joining

_NESTED = (list, tuple)


def _first_tensor(items: Sequence[Any]) -> Any:
    # Looking at the set of types keeps a long list of numbers out of the Python loop.
    if any(issubclass(kind, (Operand, *_NESTED)) for kind in set(map(type, items))):
        for item in items:
            found = _first_tensor(item) if isinstance(item, _NESTED) else item
            if isinstance(found, Operand):
                return found
    return None


def _packed(value: Any, dtype: DType, name: str, may_cast: bool) -> Tensor:
    if isinstance(value, Operand):
        tensor = convert_to_tensor(value)
        if tensor.dtype.base_dtype == dtype:
            return tensor
        if may_cast:
            return math.cast(tensor, dtype)
        raise TypeError(
            f"Cannot convert a list containing a tensor of dtype {tensor.dtype.name} to "
            f"{dtype.name} (Tensor is: {tensor!r}). Convert it with tf.cast."
        )
    first = _first_tensor(value) if isinstance(value, _NESTED) else None
    if first is None:
        return constant(value, dtype, name=name)
    with name_scope(name, values=[first]) as scope:
        items = [_packed(item, dtype, str(index), may_cast) for index, item in enumerate(value)]
        return joining.Pack(items, name=scope)


def _pack_list(value: Sequence[Any], dtype: DType | None, name: str | None, as_ref: bool) -> Any:
    first = None if as_ref else _first_tensor(value)
    if first is None:
        return NotImplemented
    found = first.dtype.base_dtype
    wanted = found if dtype is None else dtype.base_dtype
    return _packed(value, wanted, name or "packed", may_cast=wanted != found)


def _densify(value: IndexedSlices, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if value.as_dense:
        return basics.identity(value.as_dense(), name)
    if value.dense_shape is None:
        raise ValueError(
            f"Tensor conversion requested for IndexedSlices without dense_shape: {value}"
        )
    return math.unsorted_segment_sum(value.values, value.indices, value.dense_shape[0], name=name)


register_tensor_conversion_function(_NESTED, _pack_list, 99)
register_tensor_conversion_function(IndexedSlices, _densify)
