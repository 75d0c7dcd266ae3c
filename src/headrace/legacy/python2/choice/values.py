"""What a rehearsal knows of a value. None is a value that it knows nothing of."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from headrace.legacy.python2.choice.sources import Evidence, Source


@dataclass(frozen=True)
class Foreign:
    """Something built in or installed, by its dotted name."""

    name: str


@dataclass(frozen=True)
class Made:
    """An object of a built-in kind, or the result of the built-in function of that name."""

    kind: str


@dataclass(eq=False)
class Names:
    """A module, a call's variables, a class or an instance. `outer` is searched next."""

    source: Source | None
    outer: Names | None = None
    values: dict[str, Any] = field(default_factory=dict)
    is_open: bool = False  # whether it may hold names that are not in `values`

    def bind(self, name: str, value: Any) -> None:
        """Branches are all rehearsed, so a name is known only while its bindings agree."""
        self.values[name] = value if self.values.get(name, value) == value else None

    def get(self, name: str, default: Any = None) -> Any:
        if name in self.values or self.is_open:
            return self.values.get(name)
        return self.outer.get(name, default) if self.outer else default


@dataclass
class Outcome:
    """What is sure to happen on Python 3 once a piece of code is entered."""

    failure: Evidence | None = None  # something that only Python 2 can do
    sources: list[Source] = field(default_factory=list)  # the files that are imported
    raises: bool = False
    jumps: set[str] = field(default_factory=set)  # how it may skip what follows

    def extend(self, following: Outcome) -> None:
        if not self.jumps and not self.raises:
            self.failure = self.failure or following.failure
            self.sources = list(dict.fromkeys(self.sources + following.sources))
            self.raises |= following.raises
        self.jumps |= following.jumps


@dataclass(eq=False)
class Module(Names):
    name: str = ""
    folders: list[str] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)


class Class(Names):
    pass


class Instance(Names):
    pass


@dataclass(frozen=True)
class Function:
    node: ast.FunctionDef
    scope: Names
    instance: Instance | None = None

    @property
    def is_generator(self) -> bool:
        may_be = self.scope.source is not None and "yield" in self.scope.source.text
        return may_be and any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(self.node))


# Enough to follow what programs add to `sys.path`.
PATH_FUNCTIONS: dict[str, Callable[..., str]] = {
    "os.getcwd": os.getcwd,
    **{
        f"os.path.{name}": getattr(os.path, name)
        for name in ("abspath", "dirname", "join", "normpath", "realpath")
    },
}
