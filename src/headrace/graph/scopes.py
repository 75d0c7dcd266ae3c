"""The scopes and collections of the default graph."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from headrace.graph.defaults import get_default_graph
from headrace.graph.graph import Graph


def graph_of(values: Iterable[Any]) -> Graph:
    """The graph for an op on `values`: theirs, unless a function's body is being built."""
    default = get_default_graph()
    if default.building_function:
        return default
    first = None
    for value in values:
        if isinstance(getattr(value, "graph", None), Graph):
            if first is None:
                first = value
            elif value.graph is not first.graph:
                raise ValueError(f"{value} must be from the same graph as {first}.")
    return default if first is None else first.graph


class name_scope:
    """Prefixes the names of new ops, and makes the graph of `values` the default."""

    def __init__(
        self, name: str | None, default_name: str | None = None, values: Any = None
    ) -> None:
        if default_name is not None and not isinstance(default_name, str):
            raise TypeError(
                f"`default_name` type ({type(default_name)}) is not a string type. To pass "
                "tensors, use the `values` argument."
            )
        self.name = default_name if name is None else name
        self._values = values
        self._entered: list[list[Any]] = []

    def __enter__(self) -> str:
        if self.name is None and self._values is not None:
            raise ValueError("At least one of name and default_name must be provided.")
        graph = graph_of(self._values or ())
        scope = graph.scope_name(self.name)
        entered: list[Any] = [graph.scopes.setting(name=scope)]
        if graph is not get_default_graph():
            entered.append(graph.as_default())
        for manager in entered:
            manager.__enter__()
        self._entered.append(entered)
        return scope and scope + "/"

    def __exit__(self, *exception: object) -> None:
        for manager in reversed(self._entered.pop()):
            manager.__exit__(None, None, None)


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> name_scope:
    """`name_scope`, with its earlier argument order."""
    return name_scope(name, default_name, values)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """Leaves every function, cond, loop and control dependency, keeping the name scope."""
    inner = graph = get_default_graph()
    while graph.building_function:
        graph = graph.outer  # type: ignore[attr-defined]
    devices = graph.scopes.devices + (inner.scopes.devices if inner is not graph else ())
    lifted: dict[str, Any] = {"control": (), "region": None, "attrs": {}, "devices": devices}
    with graph.as_default(), graph.scopes.setting(name=inner.scopes.name, **lifted):
        yield


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    """Places new ops on a device, given by name or by a function of the op."""
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """Places new ops wherever `op` goes."""
    return get_default_graph().colocate_with(op, ignore_existing)


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Makes new ops run after `control_inputs`."""
    return get_default_graph().control_dependencies(control_inputs)


def container(container_name: str) -> AbstractContextManager[None]:
    """Names the container that holds new variables and other state."""
    return get_default_graph().container(container_name)


def add_to_collection(name: Any, value: Any) -> None:
    """Appends a value to a collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    """Appends a value to several collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """A copy of a collection of the default graph, or of its items under `scope`."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    """A collection of the default graph, as the list itself."""
    return get_default_graph().get_collection_ref(key)
