"""Walking a graph of anything."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


def reachable(roots: Iterable[_T], neighbours: Callable[[_T], Iterable[_T]]) -> Iterator[_T]:
    """The roots and all that they lead to, each once, depth first."""
    pending, seen = list(roots), set()
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            yield item
            pending += neighbours(item)
