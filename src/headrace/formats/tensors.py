"""Arrays to and from `TensorProto`."""

from __future__ import annotations

import functools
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
_CONTENT = bytes([4 << 3 | 2])  # the tag of `tensor_content`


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


def to_bytes(array: np.ndarray) -> bytes:
    """`to_proto(array)`, serialised."""
    if array.size > 1 and (opening := _opening(array.dtype, array.shape)):
        return opening + array.tobytes()
    return to_proto(array).SerializeToString()


def from_bytes(data: bytes) -> np.ndarray:
    """`from_proto` of a serialised message, but it may be a read-only and unaligned view."""
    if len(data) > 3 and (layout := _layout(data[: 4 + data[3]])):
        opening, length, dtype, shape = layout
        if len(data) == length and data.startswith(opening):
            return np.ndarray(shape, dtype, data, len(opening))
    return from_proto(protos.TensorProto.FromString(data))


@functools.lru_cache(1024)
def _opening(dtype: np.dtype, shape: tuple[int, ...]) -> bytes | None:
    """What comes before the elements, if they are stored as they lie in memory."""
    if dtype.kind not in "iuf" or (own := dtypes.as_dtype(dtype)).name in _ALWAYS_LISTED:
        return None
    proto = protos.TensorProto(dtype=own.as_datatype_enum, tensor_shape=shape_proto(shape))
    return proto.SerializeToString() + _CONTENT + varint.encode(math.prod(shape) * own.size)


@functools.lru_cache(1024)
def _layout(start: bytes) -> tuple[bytes, int, np.dtype, tuple[int, ...]] | None:
    """The opening, length, dtype and shape of such a message, from its first two fields."""
    from google.protobuf.message import DecodeError

    try:
        proto = protos.TensorProto.FromString(start)
        dtype = np.dtype(dtypes.as_dtype(proto.dtype).numpy)
    except (DecodeError, TypeError):
        return None
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    opening = _opening(dtype, shape) if min(shape, default=0) > 0 else None
    length = len(opening or b"") + math.prod(shape) * dtype.itemsize
    return (opening, length, dtype, shape) if opening else None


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
