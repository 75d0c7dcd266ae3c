"""The program's own files: where an import finds them, and which Python can parse each."""

from __future__ import annotations

import ast
import functools
import os
import re
import warnings
from importlib.machinery import PathFinder
from typing import NamedTuple

from headrace.legacy.own_code import is_own_path
from headrace.legacy.python2 import detect


class Evidence(NamedTuple):
    path: str
    line: int
    fact: str

    def __str__(self) -> str:
        return f"{os.path.relpath(self.path)}:{self.line} {self.fact}"


class Source:
    """`tree` is empty if neither Python can parse the text. `old_syntax`: only Python 2 can."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.tree = ast.Module([], [])
        self.old_syntax: Evidence | None = None
        self._is_converted = False
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                self.tree = ast.parse(text, path)
            except (SyntaxError, ValueError, RecursionError) as error:
                self._parse_as_python2(getattr(error, "lineno", None) or 1)

    def _parse_as_python2(self, line: int) -> None:
        from headrace.legacy.python2.convert import parse

        # Python 3.6 allowed these names too.
        if detect.parse_as_python3(re.sub(r"\b(async|await)\b", r"\1_", self.text), self.path):
            return
        try:
            self.tree, _ = parse(self.text, self.path)
        except (SyntaxError, ValueError, RecursionError):
            return
        self._is_converted = True
        self.old_syntax = Evidence(self.path, line, "has Python 2's syntax")

    @functools.cached_property
    def only_python3(self) -> Evidence | None:
        if self._is_converted:  # the conversion leaves some of Python 3's syntax in the tree
            nodes = ast.walk(self.tree)
            found = (n.lineno for n in nodes if isinstance(n, ast.JoinedStr | ast.AnnAssign))
            line = next(found, None)
        else:
            line = detect.python3_evidence(self.tree, self.text)
        return Evidence(self.path, line, "needs Python 3") if line else None

    @functools.cached_property
    def patched_names(self) -> set[str]:
        """Those that it may define from afar, as `builtins.x = y` and `globals()["x"] = y` do."""
        names = set()
        for node in ast.walk(self.tree):
            match node:
                case (
                    ast.Attribute(attr=name, ctx=ast.Store())
                    | ast.Subscript(slice=ast.Constant(str(name)), ctx=ast.Store())
                    | ast.Call(ast.Name("setattr"), [_, ast.Constant(str(name)), _])
                    | ast.Call(ast.Attribute(attr="setdefault"), [ast.Constant(str(name)), _])
                ):
                    names.add(name)
        return names

    @functools.cached_property
    def shared_names(self) -> set[str]:
        """Those that any call may have assigned, by `global`."""
        nodes = ast.walk(self.tree) if "global " in self.text else ()
        return {name for node in nodes if isinstance(node, ast.Global) for name in node.names}


def read(path: str) -> Source | None:
    try:
        if not os.path.isfile(path):  # reading a pipe would use it up
            return None
        with open(path, "rb") as file:
            return _parsed(os.path.abspath(path), detect.decode(file.read()))
    except OSError:
        return None


_parsed = functools.lru_cache(maxsize=256)(Source)  # `check` meets a module many times


class Found(NamedTuple):
    """Both are empty for an installed or compiled module."""

    source: Source | None
    folders: list[str]


def find(name: str, folders: list[str]) -> Found | None:
    """The module that `name`, which has no dot, is in these folders."""
    # Python would remember a missing folder as empty, though the program may yet make it.
    spec = PathFinder.find_spec(name, list(filter(os.path.exists, folders)))
    if spec is None:
        return None
    is_own = spec.origin is not None and spec.origin.endswith(".py") and is_own_path(spec.origin)
    inner = list(filter(is_own_path, spec.submodule_search_locations or ()))
    return Found(read(spec.origin or "") if is_own else None, inner)
