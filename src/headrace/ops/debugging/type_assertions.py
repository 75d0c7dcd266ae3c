"""Assertions about types, which are all decided while building."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import Operation, Tensor, convert_to_tensor, name_scope
from headrace.graph.specs import Composite
from headrace.ops.basics import no_op

_NUMERIC = {
    *("float32", "float64", "complex64", "int8", "int16", "int32", "int64", "uint8"),
    *("qint8", "qint32", "quint8"),
}


def prefix(message: Any) -> str:
    """The user's message, ready to stand before ours."""
    return f"{message}.  " if message else ""


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether `tensor` is a `Tensor` of one of the common number types."""
    return isinstance(tensor, Tensor) and tensor.dtype.name in _NUMERIC


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> Operation:
    """TypeError unless `x` has an integer type. The op does nothing."""
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            raise TypeError(
                f'{prefix(message)}Expected "x" to be integer type.  Found: {x.name} of dtype '
                f"{x.dtype}"
            )
        return no_op("statically_determined_was_integer")


def assert_type(
    tensor: Any, tf_type: Any, message: Any = None, name: str | None = None
) -> Operation:
    """TypeError unless `tensor` has this type. The op does nothing."""
    with name_scope(name, "assert_type", [tensor]):
        tensor = convert_to_tensor(tensor, name="tensor")
        if tensor.dtype != tf_type:
            raise TypeError(
                f"{prefix(message)}{tensor.name} must be of type {tf_type}, not {tensor.dtype}"
            )
        return no_op("statically_determined_correct_type")


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> DType:
    """The float type that `tensors` and `dtype` share, or float32 if there are none."""
    dtype = None if dtype is None else dtypes.as_dtype(dtype)
    for tensor in tensors or ():
        if tensor is None:
            continue
        if dtype is None:
            dtype = tensor.dtype.base_dtype
        if tensor.dtype.base_dtype != dtype:
            raise ValueError(
                f"{getattr(tensor, 'name', tensor)}, type={tensor.dtype.base_dtype}, must be of "
                f"the same type ({dtype})."
            )
    if dtype is not None and not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype}.")
    return dtypes.float32 if dtype is None else dtype


def assert_proper_iterable(values: Any) -> None:
    """TypeError unless `values` is a collection, and not a single tensor, array or string."""
    if isinstance(values, Tensor | Composite | np.ndarray | str | bytes):
        raise TypeError(
            f'Expected argument "values" to be a "proper" iterable.  Found: {type(values)}'
        )
    if not hasattr(values, "__iter__"):
        raise TypeError(f'Expected argument "values" to be iterable.  Found: {type(values)}')
