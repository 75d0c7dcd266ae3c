"""Gives modules a second name, and runs code when a module is imported.

Every process under `headrace run` loads this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class ExistingModuleLoader:
    """An import loader whose result is a module that exists already, under its own name."""

    def __init__(self, get_module: Callable[[], ModuleType]) -> None:
        self._get_module = get_module

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = self._get_module()
        self._own_spec = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self._own_spec  # the import system has just replaced it


def alias_spec(name: str, get_module: Callable[[], ModuleType]) -> ModuleSpec:
    loader: Any = ExistingModuleLoader(get_module)
    return ModuleSpec(name, loader, is_package=True)


class PackageAlias:
    """An import finder for the sub-modules of a package that is imported under another name."""

    def __init__(self, alias: str) -> None:
        self._prefix = alias + "."

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(self._prefix):
            return None
        parent_name, _, child_name = name.rpartition(".")
        parent = importlib.import_module(parent_name)
        child = getattr(parent, child_name, None)
        return alias_spec(name, lambda: child) if isinstance(child, ModuleType) else None


class _ImportWatcher:
    """An import finder that leaves the finding to the others, and adds a step to the loading."""

    def __init__(self, name: str, callback: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._callback = callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in later_finders:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    loader: Any = _LoaderWithCallback(spec.loader, self._callback)
                    spec.loader = loader
                return spec
        return None


class _LoaderWithCallback:
    def __init__(self, loader: Any, callback: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._callback = callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback(module)


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call `callback` with a module once the program has imported it, or now if it has."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatcher(name, callback))
