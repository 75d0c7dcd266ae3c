"""Arrays to and from `TensorProto`."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from headrace.base import alignment, dtypes, limits
from headrace.base.compat import as_bytes
from headrace.formats import protos, varint

# The repeated field that lists each type's values, and the NumPy type of one entry. An entry has
# the same bits as a value, or as half of a complex one.
_VALUE_FIELDS: dict[str, tuple[str, Any]] = {
    "float32": ("float_val", np.float32),
    "float64": ("double_val", np.float64),
    "float16": ("half_val", np.uint16),
    "bfloat16": ("half_val", np.uint16),
    "complex64": ("scomplex_val", np.float32),
    "complex128": ("dcomplex_val", np.float64),
    "bool": ("bool_val", np.bool_),
    "int8": ("int_val", np.int8),
    "int16": ("int_val", np.int16),
    "int32": ("int_val", np.int32),
    "int64": ("int64_val", np.int64),
    "uint8": ("int_val", np.uint8),
    "uint16": ("int_val", np.uint16),
    "uint32": ("uint32_val", np.uint32),
    "uint64": ("uint64_val", np.uint64),
    "qint8": ("int_val", np.int8),
    "qint16": ("int_val", np.int16),
    "qint32": ("int_val", np.int32),
    "quint8": ("int_val", np.uint8),
    "quint16": ("int_val", np.uint16),
}
# TensorFlow lists these value by value at any size, and programs read them from there.
_ALWAYS_LISTED = {"float16", "bfloat16", "complex64", "complex128", "bool", "uint16"}


def to_proto(array: Any, dtype: Any = None) -> protos.TensorProto:
    """The message that TensorFlow writes for this value; `dtype` defaults to the array's own."""
    dtype = dtypes.as_dtype(np.asarray(array).dtype if dtype is None else dtype).base_dtype
    array = np.asarray(array, dtype.numpy)
    proto = protos.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=shape_proto(array.shape))
    if dtype is dtypes.string:
        proto.string_val.extend(map(as_bytes, array.flat))
        return proto
    field, entry_type = _value_field(dtype)
    if array.size > 1 and dtype.name not in _ALWAYS_LISTED:
        proto.tensor_content = array.tobytes()
    else:
        getattr(proto, field).extend(array.ravel().view(entry_type).tolist())
    return proto


def from_proto(proto: protos.TensorProto) -> np.ndarray:
    """A new array with the message's value. Where too few values are listed, the last repeats."""
    dtype = dtypes.as_dtype(proto.dtype).base_dtype
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    if proto.tensor_shape.unknown_rank or any(size < 0 for size in shape):
        raise ValueError(f"A TensorProto needs a fully defined shape, not {list(shape)}.")
    size = math.prod(shape)
    content = proto.tensor_content
    if dtype is dtypes.string:
        strings = _split_strings(content, size) if content else list(proto.string_val)
        values = np.array(strings, object)
    else:
        if not content:
            values = listed_values(proto, dtype).copy()
        elif len(content) == size * dtype.size:
            values = np.frombuffer(content, dtype.numpy)
            if values.nbytes >= alignment.WORTH_ALIGNING:
                return alignment.aligned_copy(values.reshape(shape))
            values = values.copy()
        else:
            raise ValueError(
                f"A {dtype.name} TensorProto of shape {list(shape)} needs {size * dtype.size} "
                f"bytes of tensor_content, but has {len(content)}."
            )
    return _filled_to(values, size).reshape(shape)


def list_values(proto: protos.TensorProto, array: np.ndarray, dtype: dtypes.DType) -> None:
    """Append the array's values to the field for their type."""
    if dtype is dtypes.string:
        proto.string_val.extend(map(as_bytes, array.flat))
        return
    field, entry_type = _value_field(dtype)
    entries = np.ascontiguousarray(array).reshape(-1).view(entry_type)
    if entries.dtype.kind == "f" and entries.size:  # packed, they are the array's own bytes
        number = proto.DESCRIPTOR.fields_by_name[field].number
        opening = varint.encode(number << 3 | 2) + varint.encode(entries.nbytes)
        proto.MergeFromString(opening + entries.tobytes())
    else:
        getattr(proto, field).extend(entries.tolist())


def listed_values(proto: protos.TensorProto, dtype: dtypes.DType) -> np.ndarray:
    """The values in the field for their type, as a vector that may be read-only."""
    if dtype is dtypes.string:
        return np.array(list(proto.string_val), object)
    field, entry_type = _value_field(dtype)
    entries = getattr(proto, field)
    if np.dtype(entry_type).kind == "f" and len(entries) > 1000:
        from google.protobuf.unknown_fields import UnknownFieldSet

        last, _ = proto.ListFields()[-1]
        packed, size = proto.SerializeToString(), len(entries) * np.dtype(entry_type).itemsize
        if last.name == field and not len(UnknownFieldSet(proto)):
            return np.frombuffer(packed, dtype.numpy, offset=len(packed) - size)
    return np.fromiter(entries, entry_type, len(entries)).view(dtype.numpy)


def filling(proto: protos.TensorProto) -> np.ndarray | None:
    """The one value, as a scalar, of a message that lists just that for a larger shape."""
    dtype, sizes = dtypes.as_dtype(proto.dtype), [dim.size for dim in proto.tensor_shape.dim]
    if proto.tensor_content or dtype.name not in _VALUE_FIELDS or min(sizes, default=0) < 1:
        return None
    field = _VALUE_FIELDS[dtype.name][0]
    if len(listed := getattr(proto, field)) > 1 or math.prod(sizes) == 1:
        return None
    return from_proto(protos.TensorProto(dtype=proto.dtype, **{field: listed}))


def shape_proto(shape: tuple[int, ...]) -> protos.TensorShapeProto:
    return protos.TensorShapeProto(dim=[{"size": size} for size in shape])


def _value_field(dtype: dtypes.DType) -> tuple[str, Any]:
    if dtype.name not in _VALUE_FIELDS:
        raise TypeError(f"A {dtype.name} tensor has no value that a TensorProto can hold.")
    return _VALUE_FIELDS[dtype.name]


def _split_strings(content: bytes, count: int) -> list[bytes]:
    lengths, start = varint.decode(content, 0, count)
    if start + sum(lengths) != len(content):
        raise ValueError(f"The tensor_content of a TensorProto does not hold {count} strings.")
    bounds = itertools.accumulate(lengths, initial=start)
    return [content[begin:end] for begin, end in itertools.pairwise(bounds)]


def _filled_to(values: np.ndarray, size: int) -> np.ndarray:
    if len(values) >= size:
        return values[:size]
    is_one_number = len(values) < 2 and values.dtype != object
    if size * values.itemsize > limits.RECORD_BYTES and not is_one_number:
        raise ValueError(
            f"A TensorProto lists {len(values)} of its {size} values, and all would be past the "
            f"limit of {limits.RECORD_BYTES} bytes."
        )
    filled = np.zeros(size, values.dtype)
    filled[: len(values)] = values
    if len(values):
        filled[len(values) :] = values[-1:]
    elif values.dtype == object:
        filled.fill(b"")
    return filled
