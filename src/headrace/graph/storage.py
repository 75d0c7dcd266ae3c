"""Which variable a reference or a handle stands for."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims
from headrace.base.walking import reachable
from headrace.graph.operation import Operation
from headrace.graph.regions import sources
from headrace.graph.tensor import Tensor


@dataclass(frozen=True)
class Storage:
    """The identity of a variable's state, whichever object, op or handle reaches it."""

    container: str
    name: str
    dtype: DType = field(compare=False)
    dims: Dims = field(compare=False)
    #: An op that declares it. Several may.
    op: Operation = field(compare=False)

    @classmethod
    def of(cls, op: Operation) -> Storage:
        attrs = op.attrs
        name = attrs["shared_name"] or op.name
        return cls(attrs["container"], name, attrs["dtype"], attrs["shape"], op)

    @property
    def number(self) -> int:
        """What its handle is at run time, in any plan of any process."""
        digest = hashlib.blake2b(repr((self.container, self.name)).encode(), digest_size=8)
        return int.from_bytes(digest.digest(), signed=True)


def uncaptured(tensor: Tensor) -> Tensor:
    """The tensor from outside every function that `tensor` stands for, or else itself."""
    while "_captures" in tensor.op.attrs:
        tensor = tensor.op.attrs["_captures"]
    return tensor


def declared_by(tensor: Tensor) -> Storage | None:
    """The variable, if `tensor` is its very reference or handle, maybe captured."""
    op = uncaptured(tensor).op
    return Storage.of(op) if op.definition.holds_variable else None


def candidates(handle: Tensor) -> list[Storage]:
    """The variables that a handle may stand for, through whatever it has passed."""
    if handle.dtype is not dtypes.resource:
        return []
    return list(dict.fromkeys(filter(None, map(declared_by, reachable([handle], carriers)))))


def carriers(tensor: Tensor) -> Iterator[Tensor]:
    tensor = uncaptured(tensor)
    op = tensor.op
    if op.definition.passes_on:
        yield op.inputs[tensor.value_index]
    elif not op.definition.stateful:
        yield from (t for t in sources(op) if t.dtype in (dtypes.resource, dtypes.variant))
