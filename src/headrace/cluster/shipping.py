"""Sending a piece of a plan to the task that runs it.

Nodes refer to ops, and ops to their whole graph. So a piece goes with its own ops in full, and only
the names and shapes of those that they take inputs from. A function's body goes whole.
"""

from __future__ import annotations

import io
import pickle
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.cluster import functions
from headrace.graph import Graph, GraphKeys, Op, Operation, Tensor, registry
from headrace.graph.functions import FunctionGraph
from headrace.graph.storage import Storage
from headrace.runtime.state.cells import Cell, Store

_SMALL = 4096  # elements of a constant that travels even when only its name is needed
_BODY_FIELDS = ("arguments", "results", "captures", "_ops")


class Packer(functions.Pickler):
    """Pickles one piece. `ops` then gives each op that went with it, by its key."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self.ops: dict[tuple[int, str], Operation] = {}
        self._pending: deque[Operation | FunctionGraph] = deque()
        self._bodies: set[Graph] = set()
        self._planned_there: set[Operation] = set()

    def pack(self, piece: Any, own_ops: Iterable[Operation]) -> bytes:
        in_full = set(own_ops)
        self._planned_there = _behind_factories(in_full)
        in_full |= self._planned_there
        with functions.own_modules_by_value():
            self.dump(piece)
            while self._pending:
                item = self._pending.popleft()
                if isinstance(item, FunctionGraph):
                    self.dump((item, {name: vars(item)[name] for name in _BODY_FIELDS}))
                else:
                    self._describe(item, item in in_full or item.graph.building_function)
            self.dump(None)
        return self._file.getvalue()

    def _describe(self, op: Operation, in_full: bool) -> None:
        attrs = {name: value for name, value in op.attrs.items() if in_full or _is_light(value)}
        fields: dict[str, Any] = {"attrs": attrs, "device": op.wanted_device, "_id": op._id}
        if in_full:
            fields["inputs"] = op.inputs
        if op.graph.building_function or op in self._planned_there:
            fields |= {n: getattr(op, n) for n in ("control_inputs", "region", "construct")}
        shapes = [
            (t.dims, t.folded if in_full or _is_light(t.folded) else None) for t in op.outputs
        ]
        local = op.graph.get_collection(GraphKeys.LOCAL_VARIABLES) if "shared_name" in attrs else ()
        try:
            self.dump((op, (in_full, fields, shapes, any(v.op is op for v in local))))
        except Exception as error:
            raise errors.InvalidArgumentError.of(
                f"The function of '{op.name}' cannot be sent to another task: "
                f"{functions.obstacle(attrs.values(), error)} Make that inside the function, or "
                "place the op on the task whose server runs in this process."
            ).attach(op) from None

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return "tensor", value.op, value.value_index
        if isinstance(value, Cell):
            return "cell", value.op, value.private, _declared_attrs(value.op)
        if isinstance(value, Operation):
            if key_of(value) not in self.ops:
                self.ops[key_of(value)] = value
                self._pending.append(value)
            return "op", value.graph, value.name, value.definition, [t.dtype for t in value.outputs]
        if isinstance(value, Graph):
            if isinstance(value, FunctionGraph) and value not in self._bodies:
                self._bodies.add(value)
                self._pending.append(value)
            return "graph", value.serial, type(value) if value.building_function else Graph
        return None

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.size > 1 and not any(value.strides):
            return np.broadcast_to, (value.flat[:1].reshape(()), value.shape)
        return super().reducer_override(value)


def _behind_factories(ops: Iterable[Operation]) -> set[Operation]:
    """The ops that make the datasets of one-shot iterators. The iterator's task runs them."""
    factories = [op.attrs["dataset_factory"] for op in ops if op.type == "OneShotIterator"]
    pending = [tensor.op for factory in factories for tensor in factory.results]
    found: set[Operation] = set()
    while pending:
        if (op := pending.pop()) not in found:
            found.add(op)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return found


def key_of(op: Operation) -> tuple[int, str]:
    return op.graph.serial, op.name


def _is_light(value: Any) -> bool:
    is_large = isinstance(value, np.ndarray) and value.size > _SMALL
    return not (is_large or callable(value) or isinstance(value, Graph))


def _declared_attrs(op: Operation) -> dict[str, Any]:
    return {name: value for name, value in op.attrs.items() if name in op.definition.schema.attrs}


class Catalogue:
    """The ops that one session has sent to a task. Each stays the same object in every piece."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._graphs: dict[int, Graph] = {}
        self._complete: set[Operation | Graph] = set()

    def unpack(self, data: bytes) -> Any:
        unpickler = _Unpacker(io.BytesIO(data))
        unpickler.catalogue = self
        piece = unpickler.load()
        while (record := unpickler.load()) is not None:
            item, description = record
            if item not in self._complete:
                if isinstance(item, Graph):
                    vars(item).update(description)
                    self._complete.add(item)
                else:
                    self._fill(item, *description)
        return piece

    def _fill(
        self, op: Operation, in_full: bool, fields: dict[str, Any], shapes: Any, is_local: bool
    ) -> None:
        vars(op).update(fields)
        for tensor, (dims, folded) in zip(op.outputs, shapes, strict=True):
            tensor.dims, tensor.folded = dims, folded
        for tensor in op.inputs:
            tensor._consumers.append(op)
        if is_local:
            op.graph.add_to_collection(GraphKeys.LOCAL_VARIABLES, op.outputs[0])
        if in_full:
            self._complete.add(op)

    def find(self, kind: str, *parts: Any) -> Any:
        match kind, parts:
            case "tensor", (op, index):
                return op.outputs[index]
            case "cell", (op, is_private, attrs):
                op.attrs = attrs | op.attrs
                return (
                    self._store.own_state(op)
                    if is_private
                    else self._store.variable(Storage.of(op))
                )
            case "op", (graph, name, definition, types):
                if name not in graph._ops:
                    graph._ops[name] = _blank_op(graph, name, definition, types)
                return graph._ops[name]
            case "graph", (serial, graph_type):
                if serial not in self._graphs:
                    graph = self._graphs[serial] = graph_type.__new__(graph_type)
                    Graph.__init__(graph)
                    graph.serial = serial
                return self._graphs[serial]
        raise pickle.UnpicklingError(f"unknown reference {kind!r}")


class _Unpacker(pickle.Unpickler):
    catalogue: Catalogue

    def persistent_load(self, reference: Any) -> Any:
        return self.catalogue.find(*reference)


def _blank_op(graph: Graph, name: str, definition: Op, types: list[Any]) -> Operation:
    op = Operation(graph, registry.lookup("NoOp"), name, (), {})
    op.definition, op.type, op.frames = definition, definition.name, ()
    op.outputs = [Tensor(op, index, dtype) for index, dtype in enumerate(types)]
    return op
