"""Python values as arrays, by TensorFlow's rules on types."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.base import alignment, dtypes
from headrace.base.compat import as_bytes
from headrace.base.dtypes import DType
from headrace.base.shapes import Dimension, TensorShape, as_shape
from headrace.native import texts

_INT32 = np.iinfo(np.int32)
#: The kinds of Python value that each kind of dtype takes without losing anything.
_ACCEPTS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "V": "biufV", "c": "biufc"}


def to_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """A new array. Python numbers pick 32-bit types; NumPy values keep theirs, or are cast."""
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert a partially known TensorShape to a Tensor: {value}")
        if dtype not in (None, dtypes.int32, dtypes.int64):
            raise TypeError(f"Cannot convert a TensorShape to dtype: {dtype}")
        value, dtype = value.as_list(), dtype or (None if len(value) else dtypes.int32)
        if dtype is dtypes.int32 and (largest := max(value, default=0)) > _INT32.max:
            raise ValueError(
                f"Cannot convert a TensorShape to int32: a dimension is too large ({largest})"
            )
    if type(value) is np.ndarray and value.nbytes >= alignment.WORTH_ALIGNING:
        wanted = value.dtype.newbyteorder("=") if dtype is None else dtype.numpy
        if value.dtype.kind in "biufc" and wanted.kind != "O":
            with np.errstate(all="ignore"):
                return alignment.aligned_copy(value, wanted)
    from_numpy = hasattr(value, "__array__")
    array = _plain(value)
    if array.dtype.kind == "O":
        if dtype not in (None, dtypes.string):
            raise TypeError(f"Expected {dtype.name}, got {_sample(value)} instead.")
        return array
    if dtype is None:
        return array if from_numpy else _narrowed(array)
    target = dtype.numpy
    lossless = array.dtype.kind in _ACCEPTS.get(target.kind, "")
    if array.size and not lossless and not (from_numpy and target.kind != "O"):
        raise TypeError(f"Expected {dtype.name}, got {_sample(value)} instead.")
    with np.errstate(all="ignore"):
        return array.astype(target, copy=False)


def to_strings(value: Any, copy: bool | None = True) -> np.ndarray:
    """An object array of bytes. `copy` is as for `np.array`."""
    items = np.array(value, object, copy=copy, order="C")
    if texts.are_bytes(items):
        return items
    try:
        return np.fromiter(map(str.encode, items.flat), object, items.size).reshape(items.shape)
    except TypeError:
        encoded = (bytes(as_bytes(item)) for item in items.flat)
        return np.fromiter(encoded, object, items.size).reshape(items.shape)


def fitted(array: np.ndarray, shape: Any, verify_shape: bool = False) -> np.ndarray:
    """`array` in the given shape, its last element repeated to fill it."""
    wanted = tuple(int(size) for size in as_shape(shape))
    if verify_shape and array.shape != wanted:
        raise TypeError(f"Expected Tensor's shape: {wanted}, got {array.shape}.")
    size = math.prod(wanted)
    if array.size == size:
        return array if array.shape == wanted else array.reshape(wanted)
    if array.size == 1:
        return np.broadcast_to(array.reshape(()), wanted)
    if array.size > size:
        raise ValueError(
            f"Too many elements provided. Needed at most {size}, but received {array.size}"
        )
    if array.size == 0:
        return np.full(wanted, b"" if array.dtype == object else 0, array.dtype)
    return np.concatenate([array.ravel(), array.ravel()[[-1] * (size - array.size)]]).reshape(
        wanted
    )


def _plain(value: Any) -> np.ndarray:
    """A numeric array, or an object array of bytes."""
    try:
        array = np.array(value, order="C")
    except UnicodeDecodeError:  # text beside bytes that are not ASCII
        array = np.array(value, object)
    except ValueError as error:
        raise ValueError(
            f"Argument must be a dense tensor, but its rows differ in length: {_sample(value)}. "
            "Pad them to one length. NumPy calls this setting an array element with a sequence."
        ) from error
    if array.dtype.kind not in "OSU":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    array = np.array(value, dtype=object)  # NumPy's own strings lose trailing NULs
    items = [_element(item, value) for item in array.flat]
    texts = sum(isinstance(item, str | bytes | bytearray) for item in items)
    if texts == len(items):
        return to_strings(array)
    numbers = np.array(items)
    if texts or numbers.dtype.kind == "O" or numbers.ndim != 1:
        raise TypeError(
            f"Failed to convert object of type {type(value)} to Tensor. Contents: "
            f"{_sample(value)}. All elements must be numbers, or all strings."
        )
    return numbers.reshape(array.shape)


def _element(item: Any, value: Any) -> Any:
    if isinstance(item, Dimension):
        if item.value is None and item is value:
            raise ValueError(
                "Cannot convert an unknown Dimension to a Tensor. Use tf.shape(x) for that size."
            )
        if item.value is None:
            raise TypeError(
                f"Failed to convert object of type {type(value)} to Tensor. Contents: {value}. A "
                "size that is unknown until run time comes from tf.shape(x), or is -1 in a reshape."
            )
        return item.value
    if value is None:
        raise ValueError("None values not supported.")
    return item


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.float64:
        with np.errstate(over="ignore"):
            return array.astype(np.float32)
    if array.dtype == np.int64 and (
        not array.size or (array.min() >= _INT32.min and array.max() <= _INT32.max)
    ):
        return array.astype(np.int32)
    return array


def _sample(value: Any) -> str:
    import reprlib

    return f"{reprlib.repr(value)} of type '{type(value).__name__}'"
