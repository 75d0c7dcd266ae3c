"""`tensor[...]`: Python's indexing, as strided slices."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import Dimension
from headrace.graph import Tensor, convert_to_tensor, is_tensor, name_scope, value_of
from headrace.graph.tensor import overload
from headrace.ops.array import selecting, strided

newaxis = None

INVALID_INDEX = (
    "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
    "tf.int32/tf.int64 tensors are valid indices"
)
_INT32 = np.iinfo(np.int32)


def _scalar(item: Any) -> Any:
    """One position, as an int or an integer tensor."""
    if isinstance(item, Dimension) and item.value is None:
        raise ValueError("Cannot slice at an unknown Dimension. Use tf.shape(x) for that size.")
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item.item()
    if isinstance(item, numbers.Integral | Dimension):
        return max(_INT32.min, min(int(item), _INT32.max - 1))
    if is_tensor(item) and item.dtype.base_dtype in (dtypes.int32, dtypes.int64):
        tensor = convert_to_tensor(item)
        if not tensor.dims:
            return tensor
    raise TypeError(f"{INVALID_INDEX}, got {item!r}. To take several positions use tf.gather.")


def _encode(key: Sequence[Any]) -> tuple[list[list[Any]], strided.Masks]:
    """`begin`, `end` and `strides`, and the masks."""
    entries = []
    masks = dict.fromkeys(strided.Masks._fields, 0)
    for place, item in enumerate(key):
        if isinstance(item, slice):
            masks["begin_mask"] |= (item.start is None) << place
            masks["end_mask"] |= (item.stop is None) << place
            parts = ((item.start, 0), (item.stop, 0), (item.step, 1))
            entries.append([default if part is None else _scalar(part) for part, default in parts])
        elif item is Ellipsis or item is newaxis:
            masks["new_axis_mask" if item is newaxis else "ellipsis_mask"] |= 1 << place
            entries.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= 1 << place
            index = _scalar(item)
            entries.append([index, index + 1, 1])
    return [[entry[which] for entry in entries] for which in range(3)], strided.Masks(**masks)


def _as_tensors(vectors: list[list[Any]]) -> list[Tensor]:
    wide = any(is_tensor(item) and item.dtype.size == 8 for vector in vectors for item in vector)
    dtype = dtypes.int64 if wide else dtypes.int32
    return [convert_to_tensor(vector, dtype, "stack") for vector in vectors]


def _is_mask(key: Any) -> bool:
    if is_tensor(key):
        return key.dtype.base_dtype == dtypes.bool
    return isinstance(key, bool) or (isinstance(key, np.ndarray) and key.dtype == bool)


def _mixes_data_with_ranges(key: Sequence[Any]) -> bool:
    return any(isinstance(item, Tensor) and value_of(item) is None for item in key) and any(
        isinstance(item, slice) and (item.start is not None or item.stop is not None)
        for item in key
    )


def _index_then_cut(x: Tensor, key: Sequence[Any], name: str) -> Tensor:
    """`x[i, 2:5]` as `x[i, :][2:5]`: one vector that held both `i` and 2 could not compile."""
    indices = [slice(None) if isinstance(item, slice) else item for item in key]
    ranges = [
        slice(None) if item is newaxis else item
        for item in key
        if isinstance(item, slice) or item is Ellipsis or item is newaxis
    ]
    for part, part_name in ((indices, "index"), (ranges, name)):
        vectors, masks = _encode(part)
        x = strided.StridedSlice(x, *_as_tensors(vectors), name=part_name, **masks._asdict())
    return x


def _get_item(operand: Any, key: Any) -> Tensor:
    if _is_mask(key):
        return selecting.boolean_mask(operand, key)
    x = convert_to_tensor(operand)
    key = key if isinstance(key, list | tuple) else [key]
    vectors, masks = _encode(key)
    with name_scope(None, "strided_slice", [x]) as scope:
        tensors = _as_tensors(vectors)
        if _mixes_data_with_ranges(key):
            result = _index_then_cut(x, key, scope)
        else:
            result = strided.StridedSlice(x, *tensors, name=scope, **masks._asdict())
    is_variable = operand is not x or x.dtype.is_ref
    strided.allow_assign(result, operand if is_variable else None, tensors, masks)
    return result


overload("__getitem__", _get_item)
