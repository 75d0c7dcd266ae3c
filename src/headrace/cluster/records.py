"""Values as records of plain data, in MessagePack, with their arrays beside them as raw buffers.

None, booleans, numbers, text, bytes, lists and maps stand for themselves. Any other value is the
map `{None: [kind, *parts]}`. Reading a record runs none of the sender's code.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np
from google.protobuf.message import DecodeError

from headrace.base import errors
from headrace.base.dtypes import DType, as_dtype
from headrace.ops.control.history import HostHistory, UnstackedHistory

_TEXT_ERRORS = "surrogatepass"  # the name of a file need not be UTF-8
_NAMES = {dtype.numpy: dtype.name for dtype in DType._by_enum.values() if not dtype.is_ref}
del _NAMES[np.dtype(object)]
_ELEMENTS = {name: element for element, name in _NAMES.items()}
#: What comes of reading a record of the wrong form.
FAULTS = ValueError, TypeError, LookupError, AttributeError, ImportError, OverflowError, DecodeError


class Malformed(ValueError):
    """What was received is not a record of this format."""


class Writer:
    """Writes the records of one message. They refer to `buffers` by position."""

    def __init__(self) -> None:
        self.buffers: list[np.ndarray] = []
        #: By their ids, the arrays that are in `buffers`, each with its record.
        self._arrays: dict[int, tuple[np.ndarray, Any]] = {}

    def write(self, value: Any) -> bytes:
        return msgpack.packb(
            value,
            default=self._as_map,
            strict_types=True,
            unicode_errors=_TEXT_ERRORS,
            buf_size=1024,
        )

    def _as_map(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.dtype not in _NAMES:
            return {None: self.record(value)}
        if (key := id(value)) not in self._arrays:
            order: Any = "F" if value.flags.fnc else "C"  # so that a transpose is not copied
            record = ["array", _NAMES[value.dtype], [*value.shape], order, len(self.buffers)]
            self._arrays[key] = value, {None: record}
            self.buffers.append(value.ravel(order).view(np.uint8))
        return self._arrays[key][1]

    def record(self, value: Any) -> list[Any]:
        match value:
            case np.ndarray() if value.dtype == object:
                return ["objects", [*value.shape], value.ravel().tolist()]
            case bytes():  # of NumPy's own kind
                return ["scalar", np.array(bytes(value), object)]
            case np.generic() if value.dtype in _NAMES:
                return ["scalar", np.asarray(value)]
            case _ if hasattr(value, "addressable_shards"):  # one of JAX's arrays
                return self._as_map(np.asarray(value))[None]
            case _ if type(value) is tuple:
                return ["tuple", *value]
            case _ if not type(value).__module__.startswith("headrace."):
                return self.other(value)
            case tuple():
                return ["fields", name_of(type(value)), value._asdict()]  # type: ignore[attr-defined]
            case DType():
                return ["dtype", value.name]
            case HostHistory():
                return ["history", *value]
            case UnstackedHistory():
                return ["history", *value.unstacked()]
            case _ if dataclasses.is_dataclass(value):
                return ["fields", name_of(type(value)), vars(value)]
            case _ if hasattr(value, "SerializeToString"):
                return ["proto", name_of(type(value)), value.SerializeToString()]
        return self.other(value)

    def other(self, value: Any) -> list[Any]:
        raise errors.InvalidArgumentError.of(
            f"A value that holds a {type(value).__name__} cannot cross between tasks. If it is a "
            "dataset, make it and its iterator on one task."
        )


class Reader:
    """Reads the records of one message. Their arrays are views of `buffers`."""

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def read(self, record: Any) -> Any:
        try:
            return msgpack.unpackb(
                record,
                object_hook=self._from_map,
                strict_map_key=False,
                unicode_errors=_TEXT_ERRORS,
            )
        except FAULTS as error:
            raise Malformed(repr(error)[:200]) from None

    def _from_map(self, pairs: dict[Any, Any]) -> Any:
        match pairs.get(None):
            case None:
                return pairs
            case "array", name, shape, order, index:
                flat = np.frombuffer(self._buffers[index], _ELEMENTS[name])
                return flat.reshape(shape, order=order)
        return self.value(pairs[None])

    def value(self, record: list[Any]) -> Any:
        match record:
            case "objects", shape, items:
                return np.fromiter(items, object, len(items)).reshape(shape)
            case "scalar", array:
                return array[()]
            case "tuple", *items:
                return tuple(items)
            case "dtype", name:
                return as_dtype(name)
            case "history", *items:
                return HostHistory(items)
            case "fields", name, fields if issubclass(named(name), tuple):
                return named(name)._make(map(fields.__getitem__, named(name)._fields))
            case "fields", name, fields:
                return filled(blank(name), fields)
            case "proto", name, content:
                return named(name).FromString(content)
        raise ValueError(f"no record begins {record[:1]} and has {len(record)} parts")


def name_of(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


@functools.cache
def named(name: str) -> Any:
    """One of Headrace's own classes or functions."""
    module, _, own_name = name.partition(":")
    found = module.startswith("headrace.") and getattr(importlib.import_module(module), own_name)
    if not found or name_of(found) != name:
        raise ValueError(f"Headrace has no {name}")
    return found


def blank(name: str) -> Any:
    dataclasses.fields(named(name))  # which refuses any other class
    return object.__new__(named(name))


def filled(item: Any, fields: dict[str, Any]) -> Any:
    if missing := [field.name for field in dataclasses.fields(item) if field.name not in fields]:
        raise ValueError(f"a {type(item).__name__} lacks {missing}")
    vars(item).update(fields)
    return item
