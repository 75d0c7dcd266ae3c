"""Views of modules: each reads and writes the real one, but for the names that a table lists."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from importlib.machinery import PathFinder
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

from headrace.legacy.own_code import is_own_path
from headrace.legacy.python2 import table as python2_table
from headrace.legacy.repairs import report, table


class _Tables(NamedTuple):
    removed: dict[str, str]
    changed: dict[str, str]
    moved: dict[str, str]
    parents: set[str]


@functools.cache
def _tables(repairs: bool, is_python2: bool) -> _Tables:
    chosen: list[Any] = [table] * repairs + [python2_table] * is_python2
    removed, changed, moved = (
        {name: target for each in chosen for name, target in getattr(each, kind).items()}
        for kind in ("REMOVED", "CHANGED", "MOVED")
    )
    parents = {parent for name in (*removed, *changed, *moved) for parent in _parents(name)}
    return _Tables(removed, changed, moved, parents)


def _parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts))]


def import_view(name: str, fromlist: Any, repairs: bool, is_python2: bool) -> Any:
    """What `__import__` gives, with views in place of the modules that have one."""
    tables = _tables(repairs, is_python2)
    package = name.partition(".")[0]
    if _is_shadowed(package):
        return __import__(name, fromlist=fromlist)
    if name in tables.moved:
        _view(name, repairs, is_python2)
    else:
        plain = __import__(name, fromlist=fromlist)
    given = name if fromlist else package
    if given in tables.parents or given in tables.moved:
        return _view(given, repairs, is_python2)
    return plain


@functools.cache
def _is_shadowed(package: str) -> bool:
    """Whether the program has a module of its own by that name, such as `commands.py`."""
    spec = None if package in sys.builtin_module_names else PathFinder.find_spec(package)
    return spec is not None and spec.origin is not None and is_own_path(spec.origin)


def _load(name: str, tables: _Tables) -> ModuleType:
    if name not in tables.moved or is_still_there(name):
        return importlib.import_module(name)
    module = resolve_name(tables.moved[name])
    if name in table.MOVED:
        report(name, table.describe(name))
    return module


def is_still_there(name: str) -> bool:
    """Whether this is a module that only later Pythons have lost."""
    package = name.partition(".")[0]
    return package in table.LOST_IN_3_12 and importlib.util.find_spec(package) is not None


@functools.cache
def _view(name: str, repairs: bool, is_python2: bool) -> ModuleType:
    tables = _tables(repairs, is_python2)
    module = _load(name, tables)
    listed = {
        path.rpartition(".")[2]
        for path in (*tables.removed, *tables.changed, *tables.moved, *tables.parents)
        if path.rpartition(".")[0] == name
    } | {"__reduce_ex__"}

    @functools.cache
    def old_attribute(attribute: str) -> Any:
        path = f"{name}.{attribute}"
        if attribute == "__reduce_ex__":  # so a function takes its views to other processes
            return lambda protocol: (_view, (name, repairs, is_python2))
        if path in tables.changed:
            return resolve_name(tables.changed[path])
        if path not in tables.removed:
            return _view(path, repairs, is_python2)
        if attribute in vars(module):
            return vars(module)[attribute]
        value = resolve_name(tables.removed[path])
        if path in table.REMOVED:
            report(path, table.describe(path))
        return value

    class View(ModuleType):
        def __getattribute__(self, attribute: str) -> Any:
            return old_attribute(attribute) if attribute in listed else getattr(module, attribute)

        def __setattr__(self, attribute: str, value: Any) -> None:
            listed.discard(attribute)
            setattr(module, attribute, value)

        def __delattr__(self, attribute: str) -> None:
            delattr(module, attribute)

        def __dir__(self) -> list[str]:
            return dir(module)

        def __repr__(self) -> str:
            return repr(module)

    return View(name)
