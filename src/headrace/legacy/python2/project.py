"""Decides whether a program is Python 2, from its script, what that imports, and its folder."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator

from headrace.legacy.own_code import is_own_path
from headrace.legacy.python2 import detect

# These keep the decision quick in a large project.
_MOST_MODULES = 200
_MOST_NEIGHBOURS = 20


class Source:
    def __init__(self, path: str) -> None:
        self.path = path
        with open(path, "rb") as file:
            self.text = detect.decode(file.read())
        self.tree = detect.parse_as_python3(self.text, path)

    def old_syntax(self) -> str | None:
        """Why only Python 2 can run this file. One that neither can parse is just broken."""
        if self.tree is not None:
            return self.reason(detect.certain_python2(self.tree))
        from headrace.legacy.python2.convert import parse

        try:
            tree, _ = parse(self.text, self.path)
        except (SyntaxError, ValueError):
            return None
        if any(isinstance(node, ast.JoinedStr | ast.AnnAssign) for node in ast.walk(tree)):
            return None
        return f"{os.path.relpath(self.path)} has Python 2's syntax"

    def reason(self, evidence: tuple[int, str] | None) -> str | None:
        return f"{os.path.relpath(self.path)}:{evidence[0]} {evidence[1]}" if evidence else None

    def is_python3(self) -> bool:
        return self.tree is not None and detect.python3_evidence(self.tree) is not None


def why_python2(script: str, search_path: list[str]) -> str | None:
    """The reason to run `script` as Python 2, if there is one."""
    main = Source(script)
    if main.tree is None:
        return main.old_syntax()
    if main.is_python3():
        return None
    sources = _with_imports(main, search_path)
    if reason := main.old_syntax():
        return reason
    if any(source.is_python3() for source in sources):
        return None
    if reason := next(filter(None, (source.old_syntax() for source in sources)), None):
        return reason
    parsed = [(source, source.tree) for source in sources if source.tree is not None]
    defined = {name for _, tree in parsed for name in detect.bound_names(tree)}
    leans_to_3 = any(detect.leans_to_python3(tree) for _, tree in parsed)
    # Where the program looks like Python 3, an old name in a module may be in code that never runs.
    for source, tree in parsed[: 1 if leans_to_3 else None]:
        if reason := source.reason(detect.likely_python2(tree, source.text, defined)):
            return reason
    return None if leans_to_3 else _by_neighbours(script)


def _by_neighbours(script: str) -> str | None:
    """A program that suits both Pythons is in the language of the files beside it."""
    folder, own_name = os.path.split(os.path.abspath(script))
    names = sorted(name for name in os.listdir(folder) if name.endswith(".py") and name != own_name)
    old_count, names = 0, names[:_MOST_NEIGHBOURS]
    for index, name in enumerate(names):
        source = _read(os.path.join(folder, name))
        if (source and source.is_python3()) or 2 * (index - old_count) > len(names):
            return None
        old_count += bool(source and source.old_syntax())
    is_old = old_count and 2 * old_count >= len(names)
    return "the files beside the script are Python 2" if is_old else None


def _read(path: str) -> Source | None:
    try:
        return Source(path)
    except OSError:
        return None


def module_files(name: str, folders: list[str]) -> list[str]:
    """The program's own files that importing `name` runs, outermost first."""
    parts = name.split(".")
    for folder in filter(is_own_path, folders):
        stems = [os.path.join(folder, *parts[: end + 1]) for end in range(len(parts))]
        paths = (stem + end for stem in stems for end in (os.sep + "__init__.py", ".py"))
        if found := [os.path.abspath(path) for path in paths if os.path.isfile(path)]:
            return found
    return []


def _with_imports(main: Source, search_path: list[str]) -> list[Source]:
    sources, seen = [main], {os.path.abspath(main.path)}
    for source in sources:
        for path in _imported_files(source, search_path):
            if path not in seen and len(seen) < _MOST_MODULES:
                seen.add(path)
                sources.extend(filter(None, [_read(path)]))
    return sources


def _imported_files(source: Source, search_path: list[str]) -> Iterator[str]:
    for node in ast.walk(source.tree) if source.tree else ():
        if isinstance(node, ast.Import):
            for name in node.names:
                yield from module_files(name.name, search_path)
        elif isinstance(node, ast.ImportFrom):
            package = os.path.join(os.path.dirname(source.path), *[os.pardir] * (node.level - 1))
            for name in node.names:
                dotted = f"{node.module}.{name.name}" if node.module else name.name
                yield from module_files(dotted, [package] if node.level else search_path)
