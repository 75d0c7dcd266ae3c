"""Each thread's default graph and default session."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headrace.graph.graph import Graph


class _Stacks(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []


STACKS = _Stacks()
_global_graph: Graph | None = None
_creation = threading.Lock()


@contextlib.contextmanager
def pushed(stack: list[Any], item: Any) -> Iterator[Any]:
    """Keep `item` on `stack`. Generators may leave their scopes out of order, so that works."""
    stack.append(item)
    try:
        yield item
    finally:
        for index in range(len(stack) - 1, -1, -1):
            if stack[index] is item:
                del stack[index]
                break


def get_default_graph() -> Graph:
    """The innermost graph made default in this thread, or the program's global one."""
    global _global_graph
    if STACKS.graphs:
        return STACKS.graphs[-1]
    if _global_graph is None:
        from headrace.graph.graph import Graph

        with _creation:
            _global_graph = _global_graph or Graph()
    return _global_graph


def reset_default_graph() -> None:
    """Replace the global graph with an empty one."""
    global _global_graph
    if STACKS.graphs:
        raise AssertionError(
            "Do not use tf.reset_default_graph() to clear nested graphs. Leave the "
            "`with graph.as_default()` or `with tf.Session()` block first."
        )
    _global_graph = None


def get_default_session() -> Any:
    """The innermost session made default in this thread, or None."""
    return STACKS.sessions[-1] if STACKS.sessions else None


def session_for(graph: Graph, session: Any, action: str) -> Any:
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot {action}: No default session is registered. Use `with sess.as_default():` "
            "or pass `session=sess`."
        )
    if session.graph is not graph:
        raise ValueError(f"Cannot {action}: it belongs to another graph than the session's graph.")
    return session
