"""The names that a user may have meant, at a cost that a program which catches errors can bear."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable
from typing import Any

#: Comparing two names takes about as many steps as the product of their lengths.
_MOST_STEPS = 200_000
_NEIGHBOURS = 8


def nearest(name: str, names: Iterable[str], count: int = 3, cutoff: float = 0.6) -> list[str]:
    """The most similar first. Of many, only those that begin or end most like it are compared."""
    import difflib

    candidates = list(names)
    if len(candidates) * len(name) ** 2 > _MOST_STEPS:
        by_ending = _around(name[::-1], [other[::-1] for other in candidates])
        candidates = list({*_around(name, candidates), *(other[::-1] for other in by_ending)})
    return difflib.get_close_matches(name, candidates, count, cutoff)


def _around(name: str, names: list[str]) -> list[str]:
    place = bisect.bisect(names := sorted(names), name)
    return names[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]


class Hinted(str):
    """An error's message. Its hint is worked out only if the error is shown."""

    _hint: Callable[[], str]

    def __new__(cls, message: str, hint: Callable[[], str]) -> Hinted:
        self = super().__new__(cls, message)
        self._hint = hint
        return self

    def __str__(self) -> str:
        return (self + self._hint()).rstrip()

    def __repr__(self) -> str:
        return repr(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def with_similar(message: str, what: str, name: str, names: Iterable[str]) -> str:
    def hint() -> str:
        found = nearest(name, (other for other in list(names) if other != name))
        return f" Similar {what}: {', '.join(found)}." if found else ""

    return Hinted(message, hint)
