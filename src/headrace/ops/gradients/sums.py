"""Adding up the gradients that reach one tensor, and making zero ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import IndexedSlices, Tensor, convert_to_tensor
from headrace.graph.storage import candidates
from headrace.ops import array, control, math, state

Gradient = Tensor | IndexedSlices


def carries_gradient(tensor: Tensor) -> bool:
    dtype = tensor.dtype.base_dtype
    if dtype is dtypes.resource:  # a function's argument may turn out to be a variable's handle
        return tensor.graph.building_function or bool(candidates(tensor))
    return dtype.is_floating or dtype.is_complex or dtype is dtypes.variant


def total(parts: Sequence[Any]) -> Any:
    """Slices stay slices, by concatenation, unless a dense gradient is among them."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].dtype is dtypes.variant:
        return control.lists.ListSum(list(parts))
    if not all(isinstance(part, IndexedSlices) for part in parts):
        return math.add_n([convert_to_tensor(part) for part in parts])
    indices = [part.indices for part in parts]
    if len({index.dtype for index in indices}) > 1:
        indices = [math.cast(index, dtypes.int64) for index in indices]
    values = array.concat([part.values for part in parts], 0)
    return IndexedSlices(values, array.concat(indices, 0), parts[0].dense_shape)


def value_of_handle(tensor: Tensor) -> Tensor:
    """`tensor` or, for a handle, its variable's value: what its gradient is shaped like."""
    return state.read_handle(tensor) if tensor.dtype is dtypes.resource else tensor


def zeros_for(tensor: Tensor) -> Tensor:
    if tensor.dtype is dtypes.variant:
        return control.lists.ListZeros(tensor)
    return array.zeros_like(value_of_handle(tensor))


def no_rows(tensor: Tensor, index_type: dtypes.DType, shape_type: dtypes.DType) -> IndexedSlices:
    """A zero gradient in sparse form."""
    value = value_of_handle(tensor)
    shape = array.shape(value, out_type=shape_type)
    rows = array.zeros(
        array.concat([array.zeros([1], shape_type), shape[1:]], 0), value.dtype.base_dtype
    )
    return IndexedSlices(rows, array.zeros([0], index_type), shape)
