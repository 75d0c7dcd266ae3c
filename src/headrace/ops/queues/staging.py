"""`StagingArea`: a plain FIFO between the steps of a pipeline, which cannot be closed."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from headrace.base import errors
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import (
    Array,
    Context,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    get_default_graph,
    name_scope,
)
from headrace.graph.kernels import resource_key
from headrace.ops import basics
from headrace.ops.queues.api import as_names, as_types, in_order
from headrace.ops.queues.kernels import SHARING_ATTRS


def _staging_op(name: str, inputs: str = "", outputs: str = "") -> Op:
    attrs = f"capacity: int = 0, memory_limit: int = 0, dtypes: list[type], {SHARING_ATTRS}"
    return Op(f"{name}({inputs}*, {attrs}){outputs}", host=True, waits=True).no_gradient()


Stage = _staging_op("Stage", "values: dtypes, ")
Unstage = _staging_op("Unstage", outputs=" -> values: dtypes")
StagePeek = _staging_op("StagePeek", "index: int32, ", " -> values: dtypes")
StageSize = _staging_op("StageSize", outputs=" -> size: int32")
StageClear = _staging_op("StageClear")
StageSize.shape(lambda: ())


def _area(op: Operation, context: Context) -> tuple[deque[list[Array]], threading.Condition]:
    return context.resource(resource_key("stage", op), lambda: (deque(), threading.Condition()))


def _bytes(values: Sequence[Array]) -> int:
    return sum(value.nbytes for value in values)


@Stage.numpy
def _stage(xp: Namespace, values: Sequence[Array], *, op: Operation, context: Context) -> None:
    held, changed = _area(op, context)
    capacity, limit, size = op.attrs["capacity"], op.attrs["memory_limit"], _bytes(values)
    if 0 < limit < size:
        raise errors.ResourceExhaustedError.of(
            f"Attempted to insert tensors with combined size of '{size}' bytes into Staging Area "
            f"with a memory limit of '{limit}'."
        )

    def has_room() -> bool:
        is_full = 0 < capacity <= len(held)
        return not is_full and (not limit or size + sum(map(_bytes, held)) <= limit)

    with changed:
        context.wait(changed, has_room)
        held.append([value.copy() for value in values])
        changed.notify_all()


@Unstage.numpy
def _unstage(xp: Namespace, *, op: Operation, context: Context) -> list[Array]:
    held, changed = _area(op, context)
    with changed:
        context.wait(changed, lambda: held)
        changed.notify_all()
        return held.popleft()


@StagePeek.numpy
def _peek(xp: Namespace, index: Array, *, op: Operation, context: Context) -> list[Array]:
    held, changed = _area(op, context)
    with changed:
        context.wait(changed, lambda: len(held) > index)
        return [value.copy() for value in held[int(index)]]


@StageSize.numpy
def _size(xp: Namespace, *, op: Operation, context: Context) -> int:
    return len(_area(op, context)[0])


@StageClear.numpy
def _clear(xp: Namespace, *, op: Operation, context: Context) -> None:
    held, changed = _area(op, context)
    with changed:
        held.clear()
        changed.notify_all()


class StagingArea:
    """Holds at most `capacity` elements and `memory_limit` bytes, in host memory; 0 is no limit."""

    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        self.name = shared_name or get_default_graph().unique_name(type(self).__name__)
        self.dtypes, self.capacity, self.memory_limit = as_types(dtypes), capacity, memory_limit
        self.names = as_names(names, len(self.dtypes))
        self.shapes: list[TensorShape] = [as_shape(s) for s in shapes or [None] * len(self.dtypes)]
        if len(self.shapes) != len(self.dtypes):
            raise ValueError("StagingArea shapes must be the same length as dtypes")
        with name_scope(f"{self.name}_root"):
            self._root = basics.no_op()

    def _apply(self, op: Op, suffix: str, name: str | None, *inputs: Any) -> Any:
        with self._root.graph.colocate_with(self._root):
            return op(
                *inputs,
                dtypes=self.dtypes,
                shared_name=self.name,
                capacity=self.capacity,
                memory_limit=self.memory_limit,
                name=name or f"{self.name}_{suffix}",
            )

    def put(self, values: Any, name: str | None = None) -> Operation:
        """Add one element, waiting for room."""
        values = in_order(values, self.names, "Staging Area")
        if len(values) != len(self.dtypes):
            raise ValueError(f"Unexpected number of inputs {len(values)} vs {len(self.dtypes)}")
        tensors = list(map(convert_to_tensor, values, self.dtypes))
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            tensor.shape.assert_is_compatible_with(shape)
        return self._apply(Stage, "put", name, tensors)

    def _element(self, tensors: list[Tensor]) -> Any:
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            tensor.set_shape(shape)
        return dict(zip(self.names, tensors, strict=True)) if self.names else tensors

    def get(self, name: str | None = None) -> Any:
        """Take the oldest element, waiting for one."""
        return self._element(self._apply(Unstage, "get", name))

    def peek(self, index: Any, name: str | None = None) -> Any:
        """The element at `index`, which stays."""
        return self._element(self._apply(StagePeek, "peek", name, index))

    def size(self, name: str | None = None) -> Tensor:
        return self._apply(StageSize, "size", name)

    def clear(self, name: str | None = None) -> Operation:
        return self._apply(StageClear, "clear", name)
