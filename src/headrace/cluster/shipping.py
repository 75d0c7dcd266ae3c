"""Sending a piece of a plan to the task that runs it.

Nodes refer to ops, and ops to their whole graph. So a piece goes with its own ops in full, and only
the names and shapes of those that they take inputs from. A function's body goes whole.

Ops, bodies, nodes and regions refer to one another in cycles. So each is sent as a reference, and
described by a later record. The program's own callables and objects alone are pickled.
"""

from __future__ import annotations

import dataclasses
import functools
import io
import pickle
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.base.walking import reachable
from headrace.cluster import functions, records
from headrace.cluster.task import Piece
from headrace.graph import Graph, GraphKeys, Op, Operation, Tensor, registry
from headrace.graph.functions import FunctionGraph
from headrace.graph.regions import Loop
from headrace.graph.storage import Storage, carriers
from headrace.runtime.state.cells import Cell, Store

_SMALL = 4096  # elements of a constant that travels even when only its name is needed
_BODY_FIELDS = ("arguments", "results", "captures", "_ops")


class Packer(records.Writer):
    """Writes one piece. `ops` then gives each op that went with it, by its key."""

    def __init__(self) -> None:
        super().__init__()
        self.ops: dict[tuple[int, str], Operation] = {}
        self._numbers: dict[Any, int] = {}
        self._pending: deque[Any] = deque()
        self._in_full: set[Operation] = set()
        self._planned_there: set[Operation] = set()
        # One pickler, so that callables which share an object here share its copy there.
        self._pickles = io.BytesIO()
        self._pickler = functions.Pickler(self._pickles)
        self._pickler.persistent_id = self._reference

    def pack(self, piece: Piece, own_ops: Iterable[Operation]) -> list[bytes]:
        """The records of the piece, of what it refers to, and of the flags that its code reads."""
        self._in_full = set(own_ops)
        self._planned_there = _planned_there(self._in_full)
        self._in_full |= self._planned_there
        with functions.own_modules_by_value():
            written = [self.write(piece)]
            while self._pending:
                match item := self._pending.popleft():
                    case Operation():
                        written.append(self._describe(item))
                    case FunctionGraph():
                        written.append(self.write([item, {n: vars(item)[n] for n in _BODY_FIELDS}]))
                    case Loop():  # `recall` serves only to build ops
                        written.append(self.write([item, {**vars(item), "recall": None}]))
                    case _:
                        written.append(self.write([item, vars(item)]))
            calls_python = any(op.definition.calls_python for op in self.ops.values())
            return [*written, self.write(functions.parsed_flags() if calls_python else {})]

    def _describe(self, op: Operation) -> bytes:
        in_full = op in self._in_full or op.graph.building_function
        attrs = {name: value for name, value in op.attrs.items() if in_full or _is_light(value)}
        fields: dict[str, Any] = {"attrs": attrs, "device": op.wanted_device, "_id": op._id}
        if in_full:
            fields["inputs"] = op.inputs
        if op.graph.building_function or op in self._planned_there:
            fields |= {n: getattr(op, n) for n in ("control_inputs", "region", "construct")}
        shapes = [
            [t.dims, t.folded if in_full or _is_light(t.folded) else None] for t in op.outputs
        ]
        local = op.graph.get_collection(GraphKeys.LOCAL_VARIABLES) if "shared_name" in attrs else ()
        try:
            return self.write([op, [in_full, fields, shapes, any(v.op is op for v in local)]])
        except Exception as error:
            raise errors.InvalidArgumentError.of(
                f"The function of '{op.name}' cannot be sent to another task: "
                f"{functions.obstacle(attrs.values(), error)} Make that inside the function, or "
                "place the op on the task whose server runs in this process."
            ).attach(op) from None

    def _as_map(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.size > 1 and not any(value.strides):
            return {None: ["broadcast", value.flat[:1].reshape(()), [*value.shape]]}
        return super()._as_map(value)

    def record(self, value: Any) -> list[Any]:
        match value:
            case Tensor():
                return ["tensor", value.op, value.value_index]
            case Cell():
                return ["cell", value.op, value.private, _declared_attrs(value.op)]
            case Operation():
                self.ops[key_of(value)] = value
                self._number(value)
                types = [tensor.dtype for tensor in value.outputs]
                return ["op", value.graph, value.name, value.definition, types]
            case Op():
                return ["op type", *value.__reduce__()[1]]
            case FunctionGraph():
                self._number(value)
                return ["graph", value.serial, records.name_of(type(value))]
            case Graph():
                return ["graph", value.serial, records.name_of(Graph)]
            case functools.partial() if _is_the_runtimes(value.func):
                return ["partial", value.func, [*value.args], value.keywords]
            case _ if _is_the_runtimes(value):
                return ["function", records.name_of(value)]
            case _ if callable(value):
                return self.other(value)
            case _ if _has_identity(value):
                return ["item", records.name_of(type(value)), self._number(value)]
        return super().record(value)

    def other(self, value: Any) -> list[Any]:
        """A callable, or an object that the program gave as a flag or as its own op's attribute."""
        self._pickles.seek(0)
        self._pickler.dump(value)
        self._pickles.truncate()
        return ["pickle", self._pickles.getvalue()]

    def _number(self, item: Any) -> int:
        """When it is first met, it joins those that are yet to be described."""
        if item not in self._numbers:
            self._numbers[item] = len(self._numbers)
            self._pending.append(item)
        return self._numbers[item]

    def _reference(self, value: Any) -> bytes | None:
        """A callable that refers to a part of the graph does not take the whole along."""
        return self.write(value) if isinstance(value, Tensor | Operation | Graph) else None


def _is_the_runtimes(value: Any) -> bool:
    return type(value) is FunctionType and str(value.__module__).startswith("headrace.runtime.")


def _has_identity(value: Any) -> bool:
    """Whether it is a node, a region or the like, which must stay one object."""
    is_ours = dataclasses.is_dataclass(value) and type(value).__module__.startswith("headrace.")
    return is_ours and type(value).__eq__ is object.__eq__


def _planned_there(ops: Collection[Operation]) -> set[Operation]:
    """What a task looks through to plan the functions of these ops.

    Those are the ops that make a one-shot iterator's dataset, or that a captured handle passed.
    """
    factories = [op.attrs["dataset_factory"] for op in ops if op.type == "OneShotIterator"]
    results = [tensor.op for factory in factories for tensor in factory.results]
    making = reachable(results, lambda op: [*(t.op for t in op.inputs), *op.control_inputs])
    bodies = [
        value for op in ops for value in op.attrs.values() if isinstance(value, FunctionGraph)
    ]
    handles = [t for body in bodies for t in body.captures if t.dtype is dtypes.resource]
    return {*making, *(tensor.op for tensor in reachable(handles, carriers))}


def key_of(op: Operation) -> tuple[int, str]:
    return op.graph.serial, op.name


def _is_light(value: Any) -> bool:
    is_large = isinstance(value, np.ndarray) and value.size > _SMALL
    return not (is_large or callable(value) or isinstance(value, Graph))


def _declared_attrs(op: Operation) -> dict[str, Any]:
    return {name: value for name, value in op.attrs.items() if name in op.definition.schema.attrs}


class Catalogue:
    """The ops that one session has sent to a task. Each stays the same object in every piece."""

    def __init__(self, task: str, store: Store) -> None:
        self.task, self.store = task, store
        self.graphs: dict[int, Graph] = {}
        self._complete: set[Operation | Graph] = set()

    def unpack(self, packed: list[bytes], buffers: Sequence[Any]) -> Piece:
        read = _Unpacker(self, buffers).read
        try:
            piece, *descriptions, flags = map(read, packed)
            for item, description in descriptions:
                if isinstance(item, Operation):
                    self._fill(item, *description)
                elif not isinstance(item, Graph):
                    records.filled(item, description)
                elif item not in self._complete:
                    vars(item).update(description)
                    self._complete.add(item)
            if type(piece) is not Piece:
                raise TypeError(f"a {type(piece).__name__} is not a piece of a step")
            functions.adopt_flags(flags)
        except records.FAULTS as error:
            raise records.Malformed(error) from None
        return piece

    def _fill(
        self, op: Operation, in_full: bool, fields: dict[str, Any], shapes: Any, is_local: bool
    ) -> None:
        if op in self._complete:  # an earlier piece may have had no use for its cond or loop
            op.region = op.region or fields.get("region")
            op.construct = op.construct or fields.get("construct")
            return
        vars(op).update(fields)
        for tensor, (dims, folded) in zip(op.outputs, shapes, strict=True):
            tensor.dims, tensor.folded = dims, folded
        for tensor in op.inputs:
            tensor._consumers.append(op)
        if is_local:
            op.graph.add_to_collection(GraphKeys.LOCAL_VARIABLES, op.outputs[0])
        if in_full:
            self._complete.add(op)


class _Unpacker(records.Reader):
    def __init__(self, catalogue: Catalogue, buffers: Sequence[Any]) -> None:
        super().__init__(buffers)
        self._catalogue, self._items = catalogue, dict[int, Any]()
        self._pickles = io.BytesIO()
        self._unpickler = _Unpickler(self._pickles)
        self._unpickler.reader = self

    def value(self, record: list[Any]) -> Any:
        store, graphs = self._catalogue.store, self._catalogue.graphs
        match record:
            case "tensor", op, index:
                return op.outputs[index]
            case "cell", op, is_private, attrs:
                op.attrs = attrs | op.attrs
                return store.own_state(op) if is_private else store.variable(Storage.of(op))
            case "op", graph, name, definition, types:
                if name not in graph._ops:
                    graph._ops[name] = _blank_op(graph, name, definition, types)
                return graph._ops[name]
            case "op type", module, name:
                return self._loaded(registry._imported, module, name)
            case "op type", *arguments:
                return records.named("headrace.ops.importing.definitions:StandIn")(*arguments)
            case "graph", serial, name:
                if serial not in graphs:
                    graph = graphs[serial] = Graph.__new__(records.named(name))
                    Graph.__init__(graph)
                    graph.serial = serial
                return graphs[serial]
            case "item", name, number:
                if number not in self._items:
                    self._items[number] = records.blank(name)
                return self._items[number]
            case "broadcast", element, shape:
                return np.broadcast_to(element, shape)
            case "function", name:
                return records.named(name)
            case "partial", function, arguments, keywords:
                return functools.partial(function, *arguments, **keywords)
            case "pickle", content:
                self._pickles.__init__(content)  # type: ignore[misc]
                return self._loaded(self._unpickler.load)
        return super().value(record)

    def _loaded(self, load: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception as error:
            raise errors.FailedPreconditionError.of(
                f"{self._catalogue.task} cannot load its part of the step: {error}. Every task "
                "needs the packages that its py_funcs and ops use, and the same Python."
            ) from None


class _Unpickler(pickle.Unpickler):
    reader: records.Reader

    def persistent_load(self, reference: Any) -> Any:
        return self.reader.read(reference)


def _blank_op(graph: Graph, name: str, definition: Op, types: list[Any]) -> Operation:
    op = Operation(graph, registry.lookup("NoOp"), name, (), {})
    op.definition, op.type, op.frames = definition, definition.name, ()
    op.outputs = [Tensor(op, index, dtype) for index, dtype in enumerate(types)]
    return op
