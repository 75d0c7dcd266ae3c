"""Attribute values to and from `AttrValue`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.formats import protos, tensors
from headrace.graph import values
from headrace.graph.signature import Attr

if TYPE_CHECKING:
    from headrace.graph.operation import Operation

#: The field of `AttrValue` that holds each kind of attribute.
_FIELDS = {
    "int": "i", "float": "f", "bool": "b", "str": "s", "type": "type", "shape": "shape",
    "tensor": "tensor",
}  # fmt: skip
_PLAIN_KINDS = {bool: "bool", int: "int", float: "float", str: "str", bytes: "str", DType: "type"}


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> protos.TensorProto:
    """The `TensorProto` of a value. One too short for `shape` stands for its last repeated."""
    if allow_broadcast and verify_shape:
        raise ValueError("allow_broadcast and verify_shape are not both allowed.")
    if isinstance(values, protos.TensorProto):
        return values
    wanted = None if dtype is None else dtypes.as_dtype(dtype).base_dtype
    given, array = _fitted(values, wanted, shape, verify_shape)
    if given.size == array.size:
        return tensors.to_proto(array, wanted)
    if allow_broadcast and given.size != 1:
        raise TypeError(f"Expected Tensor's shape: {array.shape}, got {given.shape}.")
    return _listing(given.ravel(), array.shape, wanted)


def make_ndarray(tensor: protos.TensorProto) -> np.ndarray:
    """The value of a `TensorProto`."""
    return tensors.from_proto(tensor)


def _fitted(value: Any, dtype: DType | None, shape: Any, verify: bool) -> tuple[Any, Any]:
    given = values.to_array(value, dtype)
    return given, given if shape is None else values.fitted(given, shape, verify)


def _listing(items: np.ndarray, shape: tuple[int, ...], dtype: DType | None) -> protos.TensorProto:
    """A message that lists only the first values of a tensor."""
    proto = tensors.to_proto(items[:0], dtype)
    for index in range(items.size):
        proto.MergeFrom(tensors.to_proto(items[index, ...], dtype))
    proto.tensor_shape.CopyFrom(tensors.shape_proto(shape))
    return proto


def _tensor(array: np.ndarray, dtype: DType | None = None) -> protos.TensorProto:
    if array.size > 1 and not any(array.strides):  # one value, broadcast
        return _listing(array.flat[:1], array.shape, dtype)
    return tensors.to_proto(array, dtype)


_ENCODE: dict[str, Callable[[Any], Any]] = {
    "int": int,
    "float": float,
    "bool": bool,
    "str": lambda text: text.encode(errors="surrogateescape") if type(text) is str else text,
    "type": lambda dtype: dtypes.as_dtype(dtype).as_datatype_enum,
    "shape": lambda dims: as_shape(dims).as_proto(),
    "tensor": _tensor,
}
_DECODE: dict[str, Callable[[Any], Any]] = {
    "s": lambda data: data.decode(errors="surrogateescape"),
    "type": dtypes.as_dtype,
    "shape": lambda proto: TensorShape(proto).as_tuple(),
    "tensor": tensors.from_proto,
}


def to_attr_value(attr: Attr, value: Any) -> protos.AttrValue:
    field, encode = _FIELDS[attr.kind], _ENCODE[attr.kind]
    if attr.is_list:
        return protos.AttrValue(list={field: [encode(item) for item in value]})
    return protos.AttrValue(**{field: encode(value)})


def stored_attr(op: Operation, name: str) -> protos.AttrValue | None:
    """The attribute as it is serialised, or None for one that is kept in memory only."""
    value = op.attrs[name]
    if isinstance(value, protos.AttrValue):  # imported, and not understood
        return value
    if op.type == "Const" and name == "value":
        return protos.AttrValue(tensor=_tensor(value, op.attrs["dtype"]))
    attr = op.definition.schema.attrs.get(name) or _undeclared(name, value)
    return None if attr.kind == "object" else to_attr_value(attr, value)


def _undeclared(name: str, value: Any) -> Attr:
    """What an attribute such as `_class`, which any op may carry, appears to be."""
    is_list = isinstance(value, list | tuple)
    sample = next(iter(value), "") if is_list else value
    return Attr(name, _PLAIN_KINDS.get(type(sample), "object"), is_list)


def _read(proto: protos.AttrValue, convert: Callable[[str, Any], Any]) -> Any:
    field = proto.WhichOneof("value")
    if field == "list" or field is None:
        lists = proto.list.ListFields()
        return [convert(used.name, item) for used, items in lists for item in items]
    return convert(field, getattr(proto, field))


def from_attr_value(proto: protos.AttrValue) -> Any:
    """The value as an op holds it."""
    return _read(proto, lambda field, item: _DECODE[field](item) if field in _DECODE else item)


def public_attr(op: Operation, name: str) -> Any:
    """What `Operation.get_attr` gives."""
    proto = stored_attr(op, name)
    if proto is None:
        return op.attrs[name]
    return _read(proto, lambda field, item: dtypes.as_dtype(item) if field == "type" else item)
