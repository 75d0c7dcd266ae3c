"""Objects that hold state, and the edges by which one is reached from another."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


class Trackable:
    """Something that has state, or that holds something which has."""

    def _dependencies(self) -> dict[str, Any]:
        """What it holds, by name. A value may be a container of trackables, or none at all."""
        return {}


class AutoTrackable(Trackable):
    """Depends on its attributes. Containers are read when asked about, so they may still grow."""

    _untracked: tuple[str, ...] = ()

    def _dependencies(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._untracked}


def _sorted(keys: Iterable[Any]) -> list[Any]:
    try:
        return sorted(keys)
    except TypeError:  # variables or tensors, which have no order
        return list(keys)


def within(values: Iterable[Any], kind: Any, by_key: bool = False) -> list[Any]:
    """The objects of a kind among `values` and in their lists, tuples and dicts, once each."""
    found, seen, pending = [], set(), list(values)[::-1]
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, kind):
            found.append(value)
        elif isinstance(value, dict):
            pending += [value[key] for key in reversed(_sorted(value) if by_key else value)]
        elif isinstance(value, list | tuple):
            pending += reversed(value)
    return found
