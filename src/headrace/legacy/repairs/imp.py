"""The parts of `imp`, which Python 3.12 removed, that programs use to load code by path."""

import importlib.util
import os
import sys
from importlib import reload
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

__all__ = ["find_module", "load_module", "load_source", "new_module", "reload"]

PY_SOURCE, C_EXTENSION, PKG_DIRECTORY, C_BUILTIN = 1, 3, 5, 6


def new_module(name: str) -> ModuleType:
    return ModuleType(name)


def load_source(name: str, pathname: str, file: Any = None) -> ModuleType:
    return _load(name, pathname, SourceFileLoader(name, pathname))


def _load(name: str, path: str, loader: Any = None) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(name, path, loader=loader)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def find_module(name: str, path: Any = None) -> tuple[Any, Any, tuple[str, str, int]]:
    if path is None and name in sys.builtin_module_names:
        return None, None, ("", "", C_BUILTIN)
    spec = PathFinder.find_spec(name, path)
    if spec is None or spec.origin is None:
        raise ImportError(f"No module named {name!r}", name=name)
    if spec.submodule_search_locations is not None:
        return None, os.path.dirname(spec.origin), ("", "", PKG_DIRECTORY)
    suffix = os.path.splitext(spec.origin)[1]
    mode, kind = ("r", PY_SOURCE) if suffix == ".py" else ("rb", C_EXTENSION)
    return open(spec.origin, mode), spec.origin, (suffix, mode, kind)


def load_module(name: str, file: Any, filename: str, details: tuple[str, str, int]) -> ModuleType:
    if details[2] == C_BUILTIN:
        return importlib.import_module(name)
    if details[2] == PKG_DIRECTORY:
        return load_source(name, os.path.join(filename, "__init__.py"))
    return load_source(name, filename) if details[2] == PY_SOURCE else _load(name, filename)
