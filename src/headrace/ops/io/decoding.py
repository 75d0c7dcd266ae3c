"""Turning strings into tensors: raw bytes, CSV rows, serialised tensors and JSON."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace import native
from headrace.base.compat import as_bytes
from headrace.base.dtypes import DType, as_dtype
from headrace.formats import compression, csv, protos, tensors
from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims
from headrace.graph.batching import Site, unchanged
from headrace.native import memory, texts
from headrace.ops.common import either, known_int, same_shape

_RAW_ATTRS = "out_type: numbers | bool, little_endian: bool = True"
DecodeRaw = Op(f"DecodeRaw(bytes: string, *, {_RAW_ATTRS}) -> output: out_type", host=True)
DecodePaddedRaw = Op(
    f"DecodePaddedRaw(input_bytes: string, fixed_length: int32, *, {_RAW_ATTRS})"
    " -> output: out_type",
    host=True,
    shared=["fixed_length"],
)


@DecodeRaw.shape
def _raw_shape(strings: Fact) -> Dims:
    return None if strings.dims is None else (*strings.dims, None)


@native.python_kernel
def _copy_rows(strings: Any, length: Any, rows: Any) -> Any:
    """Each string, cut or padded. It gives the index of the first of another length, or -1."""
    odd = -1
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        memory.copy(rows[index * length :], data, min(size, length))
        if size != length:
            memory.clear(rows[index * length + size :], max(length - size, 0))
            odd = index if odd < 0 else odd
    return odd


def _raw(strings: Array, length: int, out_type: DType, little_endian: bool, pads: bool) -> Array:
    rows = np.empty(strings.size * length, np.uint8)
    if (index := _copy_rows(strings.ravel(), length, rows)) >= 0 and not pads:
        raise ValueError(
            f"DecodeRaw requires input strings to all be the same size, but element {index} has "
            f"size {len(strings.flat[index])} != {length}. Decode them before batching."
        )
    if length % out_type.size:
        raise ValueError(
            f"Input to DecodeRaw has length {length} that is not a multiple of {out_type.size}, "
            f"the size of {out_type.name}. Decode with the type that was written."
        )
    values = rows.view(out_type.numpy)
    values = values if little_endian else values.byteswap()
    return values.reshape(*strings.shape, length // out_type.size)


@DecodeRaw.numpy
def _decode_raw(xp: Namespace, strings: Array, *, out_type: DType, little_endian: bool) -> Array:
    length = len(strings.flat[0]) if strings.size else 0
    return _raw(strings, length, out_type, little_endian, pads=False)


@DecodeRaw.batched
def _batched_decode(site: Site, strings: Array) -> Any:
    return site.kernel(strings) if len(set(map(len, strings.flat))) == 1 else NotImplemented


@DecodePaddedRaw.shape
def _padded_shape(strings: Fact, fixed_length: Fact, *, out_type: DType) -> Dims:
    length = known_int(fixed_length, "fixed_length")
    if length is not None and length <= 0:
        raise ValueError(f"fixed_length ({length}) must be greater than zero")
    size = None if length is None else length // out_type.size
    return None if strings.dims is None else (*strings.dims, size)


@DecodePaddedRaw.numpy
def _decode_padded(
    xp: Namespace, strings: Array, length: Array, *, out_type: DType, little_endian: bool
) -> Array:
    return _raw(strings, int(length), out_type, little_endian, pads=True)


DecodePaddedRaw.batched(unchanged)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Any = None,
) -> Tensor:
    """The numbers that each string's bytes spell, along a new last axis."""
    strings = either("input_bytes", input_bytes, "bytes", bytes)
    if out_type is None:
        raise ValueError("decode_raw() needs an out_type.")
    return DecodeRaw(strings, out_type=out_type, little_endian=little_endian, name=name)


def decode_raw_v2(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: Any = None,
    name: str | None = None,
) -> Tensor:
    """`decode_raw`, after cutting or padding each string to `fixed_length` bytes."""
    if fixed_length is None:
        return decode_raw(input_bytes, out_type, little_endian, name)
    return DecodePaddedRaw(
        input_bytes, fixed_length, out_type=out_type, little_endian=little_endian, name=name
    )


DecodeCompressed = Op(
    'DecodeCompressed(bytes: string, *, compression_type: str = "") -> output: string',
    elementwise=True,
)
DecodeCompressed.shape(same_shape)


@DecodeCompressed.numpy
def _decompress(xp: Namespace, strings: Array, *, compression_type: str) -> Array:
    if not (kind := compression.checked_type(compression_type)):
        return strings
    plain = [b"".join(compression.inflate([item], kind, "the string")) for item in strings.flat]
    return np.array(plain, object).reshape(strings.shape)


def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    """Each string, decompressed from "GZIP" or "ZLIB"."""
    return DecodeCompressed(bytes, compression_type=compression_type, name=name)


DecodeCSV = Op(
    "DecodeCSV(records: string, record_defaults: OUT_TYPE, *,"
    ' OUT_TYPE: list[float32 | float64 | int32 | int64 | string], field_delim: str = ",",'
    ' use_quote_delim: bool = True, na_value: str = "", select_cols: list[int] = [])'
    " -> output: OUT_TYPE",
    host=True,
    shared=["record_defaults"],
)


@DecodeCSV.shape
def _csv_shapes(records: Fact, defaults: Sequence[Fact]) -> list[Dims]:
    for default in defaults:
        if default.dims is not None and len(default.dims) > 1:
            raise ValueError(f"Shape must be at most rank 1 but is rank {len(default.dims)}")
        if default.dims not in (None, (), (0,), (1,), (None,)):
            raise ValueError(
                "Shape of a default must be a length-0 or length-1 vector, or a scalar"
            )
    return [records.dims] * len(defaults)


@DecodeCSV.numpy
def _decode_csv(
    xp: Namespace,
    records: Array,
    defaults: Sequence[Array],
    *,
    OUT_TYPE: Sequence[DType],
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: Sequence[int],
) -> list[Array]:
    dialect = csv.Dialect(
        as_bytes(field_delim), use_quote_delim, as_bytes(na_value), tuple(select_cols)
    )
    if len(dialect.delimiter) != 1:
        raise ValueError(f"field_delim should be only 1 char, not {field_delim!r}.")
    columns = [
        csv.Column(dtype, default.item() if default.size else None)
        for dtype, default in zip(OUT_TYPE, defaults, strict=True)
    ]
    parsed = csv.parse_rows(records, columns, dialect)
    return [values.reshape(records.shape) for values in parsed]


DecodeCSV.batched(unchanged)


def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor for each column, shaped like `records`. An empty default makes a field required."""
    if select_cols is not None:
        if any(a >= b for a, b in itertools.pairwise(select_cols)):
            raise ValueError("select_cols is not strictly increasing.")
        if min(select_cols, default=0) < 0:
            raise ValueError("select_cols contains negative values.")
        if len(select_cols) != len(record_defaults):
            raise ValueError("Length of select_cols and record_defaults do not match.")
    return DecodeCSV(
        records,
        record_defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
        name=name,
    )


def decode_csv_v2(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    return decode_csv(
        records, record_defaults, field_delim, use_quote_delim, name, na_value, select_cols
    )


ParseTensor = Op(
    "ParseTensor(serialized: string, *, out_type: type) -> output: out_type", host=True
)
SerializeTensor = Op("SerializeTensor(tensor: T) -> serialized: string", host=True)
SerializeTensor.shape(lambda tensor: ())


@ParseTensor.numpy
def _parse_tensor(xp: Namespace, serialized: Array, *, out_type: DType) -> Array:
    from google.protobuf.message import DecodeError

    if serialized.ndim:
        raise ValueError(
            f"Expected `serialized` to be a scalar, got shape: {dims.show(serialized.shape)}"
        )
    try:
        proto = protos.TensorProto.FromString(serialized.item())
        held = as_dtype(proto.dtype)
    except (DecodeError, TypeError, KeyError):
        raise ValueError(
            f"Could not parse `serialized` as TensorProto: {csv.quoted(serialized.item())}. It "
            "must come from tf.serialize_tensor; for an array's own bytes use tf.decode_raw."
        ) from None
    if held != out_type:
        raise ValueError(
            f"Type mismatch between parsed tensor ({held.name}) and dtype ({out_type.name})"
        )
    return tensors.from_proto(proto)


@SerializeTensor.numpy
def _serialize_tensor(xp: Namespace, tensor: Array, *, T: DType) -> Array:
    if tensor.dtype == object:
        proto = tensors.to_proto(tensor, T)
    else:
        shape = tensors.shape_proto(tensor.shape)
        proto = protos.TensorProto(
            dtype=T.as_datatype_enum, tensor_shape=shape, tensor_content=tensor.tobytes()
        )
    return np.array(proto.SerializeToString(), object)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The tensor that a serialised `TensorProto` holds."""
    return ParseTensor(serialized, out_type=out_type, name=name)


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """A serialised `TensorProto`, which `parse_tensor` reads."""
    return SerializeTensor(tensor, name=name)


DecodeJSONExample = Op("DecodeJSONExample(json_examples: string) -> binary_examples: string")
DecodeJSONExample.shape(same_shape)


@DecodeJSONExample.numpy
def _decode_json(xp: Namespace, texts: Array) -> Array:
    from google.protobuf import json_format

    try:
        examples = [json_format.Parse(text, protos.Example()) for text in texts.flat]
    except json_format.ParseError as error:
        raise ValueError(f"Error while parsing JSON: {error}") from None
    return np.array([item.SerializeToString() for item in examples], object).reshape(texts.shape)


def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    """Each `Example`, from protobuf's JSON form to the binary one."""
    return DecodeJSONExample(json_examples, name=name)


for _op in (DecodeRaw, DecodePaddedRaw, DecodeCSV, ParseTensor, SerializeTensor):
    _op.no_gradient()
