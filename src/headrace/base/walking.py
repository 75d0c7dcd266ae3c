"""Walking a graph of anything."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")


def reachable(roots: Iterable[_T], neighbours: Callable[[_T], Iterable[_T]]) -> Iterator[_T]:
    """The roots and all that they lead to, each once, depth first."""
    pending, seen = list(roots), set()
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            yield item
            pending += neighbours(item)


def in_order(items: Iterable[_T], earlier: Callable[[_T], Iterable[_T]]) -> Iterator[_T]:
    """The items, in their order except that each follows what is earlier. A cycle is cut."""
    seen: set[_T] = set()
    path: list[tuple[Any, Iterator[_T]]] = [(None, iter(items))]
    while path:
        for item in path[-1][1]:
            if item not in seen:
                seen.add(item)
                path.append((item, iter(earlier(item))))
                break
        else:
            done, _ = path.pop()
            if path:
                yield done
