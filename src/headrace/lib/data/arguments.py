"""Checking and converting the arguments of transformations."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.compat import as_bytes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape, dimension_value
from headrace.graph import Tensor, constant, constant_value, convert_to_tensor, dims, is_tensor
from headrace.graph.facts import constant_value_as_shape
from headrace.graph.specs import TensorSpec
from headrace.graph.values import to_strings
from headrace.lib.data import nest
from headrace.ops import math
from headrace.ops.random.seeds import get_seed

_SEED_MODULUS = 2**31 - 1


def int64(value: Any, name: str, default: int | None = None) -> Tensor:
    """A count. Programs work them out with int32 tensors and with floats that are whole."""
    if is_tensor(value) and value.dtype.base_dtype is dtypes.int32:
        return math.cast(value, dtypes.int64, name)
    value = default if value is None else dimension_value(value)
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return convert_to_tensor(whole, dtypes.int64, name)


def seeds(seed: Any) -> tuple[Any, Any]:
    """The two seeds of a random dataset. Zeros mean that it has none."""
    if not is_tensor(seed):
        first, second = get_seed(seed)
        return int64(first, "seed", 0), int64(second, "seed2", 0)
    first, given = get_seed(1)[0], int64(seed, "seed2") % _SEED_MODULUS
    if not first:
        given += math.cast(math.equal(given, 0), dtypes.int64) * _SEED_MODULUS
    return int64(first, "seed"), given


def static_batch_size(batch_size: Tensor, drop_remainder: Tensor) -> int | None:
    size = constant_value(batch_size) if constant_value(drop_remainder) else None
    return None if size is None or size.ndim or size < 0 else int(size)


def padding(spec: TensorSpec, shape: Any, value: Any) -> tuple[Tensor, Tensor, TensorSpec]:
    """The padded shape and the filler of one component, and its spec once padded."""
    if not isinstance(spec, TensorSpec):
        raise TypeError(
            "Batching of padded sparse tensors is not currently supported: batch() needs no "
            "padding for them."
        )
    wanted, known = partial_shape(shape)
    pairs = zip(known.as_tuple() or (), spec.shape.as_tuple() or (), strict=False)
    ranks = {known.ndims, spec.shape.ndims} - {None}
    if len(ranks) > 1 or any(a is not None and b is not None and a < b for a, b in pairs):
        raise ValueError(
            f"The padded shape {known} is not compatible with the corresponding input component "
            f"shape {spec.shape}."
        )
    return wanted, _filler(value, spec.dtype), TensorSpec(known, spec.dtype)


def partial_shape(shape: Any) -> tuple[Tensor, TensorShape]:
    """An int64 vector with -1 for each unknown size, and the shape that it is known to be."""
    items = shape if isinstance(shape, list | tuple | np.ndarray) else None
    if not is_tensor(shape) and (items is None or not any(map(is_tensor, items))):
        sizes = shape if items is None else [None if size == -1 else size for size in items]
        known = as_shape(None if isinstance(shape, int) and shape == -1 else sizes)
        if known.ndims is None:
            if not isinstance(shape, int):
                raise ValueError("A padded shape needs a known rank, as [None] or [None, 3] has.")
            known = TensorShape([None])
        return constant([-1 if n is None else n for n in known.as_list()], dtypes.int64), known
    parts = shape if items is None else [int64(size, "size", -1) for size in items]
    tensor = convert_to_tensor(parts)
    problem = f"Padded shape {tensor} must be a 1-D tensor of tf.int64 values, but its"
    if tensor.shape.ndims not in (None, 1):
        raise ValueError(f"{problem} shape was {tensor.shape}.")
    if tensor.dtype.base_dtype is not dtypes.int64:
        raise TypeError(f"{problem} element type was {tensor.dtype.name}.")
    return tensor, constant_value_as_shape(tensor)


def _filler(value: Any, dtype: DType) -> Tensor:
    if value is None:
        if dtype is dtypes.variant:
            raise TypeError("Unable to create padding for field of type 'variant'")
        return constant(b"" if dtype is dtypes.string else np.zeros((), dtype.numpy))
    tensor = convert_to_tensor(value, name="padding_value", preferred_dtype=dtype)
    if tensor.shape.ndims not in (None, 0):
        raise ValueError(f"Padding value should be a scalar, but is not: {tensor}")
    if tensor.dtype.base_dtype is not dtype:
        raise TypeError(f"Padding value tensor ({tensor}) does not match output type: {dtype}")
    return tensor


def generated_element(element_spec: Any) -> Callable[[Any], list[np.ndarray]]:
    """What checks each value that a generator yields, and copies it into arrays."""
    specs = nest.flatten(element_spec)
    types = nest.map_structure(lambda spec: spec.dtype, element_spec)
    is_plain_tuple = type(types) is tuple and not any(map(nest.is_sequence, types))

    def convert(yielded: Any) -> list[np.ndarray]:
        try:
            is_alike = is_plain_tuple and type(yielded) is tuple and len(yielded) == len(specs)
            leaves = yielded if is_alike else nest.flatten_up_to(types, yielded)
        except (TypeError, ValueError):
            raise TypeError(
                "`generator` yielded an element that did not match the expected structure. The "
                f"expected structure was {types}, but the yielded element was {yielded}."
            ) from None
        return [_generated_array(leaf, spec) for leaf, spec in zip(leaves, specs, strict=True)]

    return convert


def _generated_array(value: Any, spec: TensorSpec) -> np.ndarray:
    try:
        if spec.dtype is not dtypes.string:
            array = np.array(value, spec.dtype.numpy)
        elif isinstance(value, str | bytes):
            array = np.array(as_bytes(value), object)
        else:
            array = to_strings(value)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(
            "`generator` yielded an element that could not be converted to the expected type. "
            f"The expected type was {spec.dtype.name}, but the yielded element was {value}."
        ) from None
    try:
        dims.merge(array.shape, spec.shape.as_tuple())
    except ValueError:
        raise ValueError(
            f"`generator` yielded an element of shape {array.shape} where an element of shape "
            f"{spec.shape} was expected."
        ) from None
    return array


def file_names(value: Any, name: str) -> Tensor:
    """A string tensor, from paths of any kind."""
    items = value if isinstance(value, list | tuple) else [value]
    plain = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    return convert_to_tensor(plain if items is value else plain[0], dtypes.string, name)


def size_and_drop(size: Any, drop_remainder: Any) -> tuple[Tensor, Tensor]:
    drop = convert_to_tensor(drop_remainder, dtypes.bool, "drop_remainder")
    return int64(size, "batch_size"), drop
