"""A digest of all that decides the code of a segment, so that another process can find it."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from headrace.base.dtypes import DType
from headrace.graph import Operation, Tensor
from headrace.runtime.planning.ir import Block, Constants, Node, Temporary, Value
from headrace.runtime.state.cells import Cell

#: Attributes that only name other ops. What follows from them is in the nodes.
_LINKS = {"_captures", "_class", "_state_of"}
#: The order of the nodes says as much as these do.
_UNUSED_FIELDS = {"after", "completes"}


class _Opaque(Exception):
    """Something whose meaning cannot be written down, such as a function."""


def fingerprint(
    nodes: Sequence[Node], details: Any, constants: Constants, passed: Collection[Value]
) -> str | None:
    """None if there can be none. Only the shapes count of the constants that are `passed` in."""
    writer = _Writer(constants, set(passed))
    try:
        return hashlib.sha256(repr(writer.plain([nodes, details])).encode()).hexdigest()
    except _Opaque:
        return None


class _Writer:
    def __init__(self, constants: Constants, passed: set[Value]) -> None:
        self._constants, self._passed = constants, passed
        self._numbers: dict[Value | Cell, int] = {}

    def plain(self, item: Any) -> Any:
        """`item` as numbers, strings and lists. Names are left out: they change no code."""
        if item is None or isinstance(item, str | bytes | int | float | complex):
            return item
        if isinstance(item, Tensor | Temporary | Cell):
            return self._numbered(item)
        if isinstance(item, list | tuple):
            return [self.plain(part) for part in item]
        if isinstance(item, dict):
            return {"items": self.plain(list(item.items()))}
        if isinstance(item, DType | np.dtype):
            return item.name
        if isinstance(item, np.ndarray | np.generic):
            return _array(np.asarray(item))
        if isinstance(item, Operation):
            return self._operation(item)
        if isinstance(item, Node | Block):
            names = [f.name for f in dataclasses.fields(item) if f.name not in _UNUSED_FIELDS]
            if isinstance(item, Node) and item.is_inert:
                names = []
            return [type(item).__name__, *(self.plain(getattr(item, name)) for name in names)]
        raise _Opaque

    def _numbered(self, item: Value | Cell) -> Any:
        """A number for each value and cell, with what it is when it is first met."""
        if item in self._numbers:
            return self._numbers[item]
        self._numbers[item] = len(self._numbers)
        if isinstance(item, Cell):
            return ["cell", item.dtype.name, item.shape, item.private]
        if item not in self._constants:
            return ["value", item.dtype.name, item.dims]
        constant = self._constants[item]
        return [
            "constant",
            item.dtype.name,
            constant.shape,
            item in self._passed or _array(constant),
        ]

    def _operation(self, op: Operation) -> Any:
        if not op.definition.is_built_in:
            raise _Opaque
        attrs = sorted((name, value) for name, value in op.attrs.items() if name not in _LINKS)
        return [op.type, self.plain(attrs), [tensor.dtype.name for tensor in op.inputs]]


def _array(array: np.ndarray) -> list[Any]:
    if array.dtype == object:
        content = repr(array.tolist()).encode()
    elif array.size and not any(array.strides):  # one value, broadcast
        content = b"=" + array.flat[0].tobytes()
    else:
        content = b":" + array.tobytes()
    return [array.dtype.name, array.shape, hashlib.sha256(content).hexdigest()]
