"""What each graph remembers of its variables and their scopes."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from headrace.graph import Graph, get_default_graph
from headrace.graph.storage import Storage

_KEY = ("__variable_store",)  # not a string, so that it is not exported


class OpenScopes(threading.local):
    """The `with` blocks that one thread is in."""

    def __init__(self) -> None:
        self.current: Any = None
        #: The scopes that were entered, each with the next number to try for a default name.
        self.entered: dict[str, int] = {}
        #: For each scope, all that were ever entered inside it.
        self.inside: defaultdict[str, set[str]] = defaultdict(set)
        self.creators: tuple[Callable[..., Any], ...] = ()


@dataclass
class Store:
    #: What `get_variable` made, by name.
    shared: dict[str, Any] = field(default_factory=dict)
    partitioned: dict[str, Any] = field(default_factory=dict)
    #: Every variable, by the state that it owns.
    owners: dict[Storage, Any] = field(default_factory=dict)
    scopes: OpenScopes = field(default_factory=OpenScopes)
    layer_names: Counter[str] = field(default_factory=Counter)


def outermost_graph() -> Graph:
    """The default graph or, in a function's body, the graph that its variables go to."""
    graph = get_default_graph()
    while graph.building_function:
        graph = graph.outer  # type: ignore[attr-defined]
    return graph


def default_store() -> Store:
    holder = outermost_graph().get_collection_ref(_KEY)
    if not holder:
        holder.append(Store())
    return holder[0]
