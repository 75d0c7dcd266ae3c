"""What `headrace check` reports."""

from dataclasses import dataclass
from typing import Literal

# "guarded" is unsupported, but in a `try` or behind a test of the version, so it may never run.
Kind = Literal["unsupported", "unreadable", "guarded", "repaired", "python2"]
FAILING = frozenset({"unsupported", "unreadable"})


@dataclass(frozen=True)
class Finding:
    path: str
    cell: int | None  # in a notebook, counted from 1 over all its cells
    line: int
    kind: Kind
    name: str
    message: str
