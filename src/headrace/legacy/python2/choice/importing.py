"""The imports of a rehearsal, which find modules as Python 3 would."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.machinery import FrozenImporter
from typing import Any

from headrace.legacy.python2.choice.sources import Source, find
from headrace.legacy.python2.choice.values import Foreign, Module

_MOST_MODULES = 500  # keeps the decision quick in a large project


class Importer:
    """`run` rehearses a module's body, the first time that it is imported."""

    def __init__(self, path: list[str], run: Callable[[Module], None]) -> None:
        self._path, self._run = list(path), run
        self._modules: dict[str, Module | Foreign | None] = {}
        self.sources: list[Source] = []
        self._knows_whole_path = True

    def extend_path(self, folder: Any, is_first: bool) -> None:
        if isinstance(folder, str):
            self._path.insert(0 if is_first else len(self._path), os.path.abspath(folder))
            return
        self._knows_whole_path = False
        if is_first:  # any module may now come from there
            self._path.clear()

    def start(self, module: Module) -> None:
        if module.source is not None:
            self.sources.append(module.source)
            module.values |= dict.fromkeys(module.source.shared_names)
            module.values |= {"__name__": module.name, "__file__": module.source.path}
            self._run(module)

    def top(self, name: str) -> Module | Foreign | None:
        """None if there is surely no such module."""
        if name in sys.builtin_module_names or name == "tensorflow":
            return Foreign(name)
        if FrozenImporter.find_spec(name):
            return Foreign(name)
        return self._load(name, self._path) or (None if self._knows_whole_path else Foreign(name))

    def child(self, package: Module, name: str) -> Module | Foreign | None:
        module = self._load(f"{package.name}.{name}", package.folders)
        if module is not None:
            package.values.setdefault(name, module)
        return module

    def package_of(self, module: Module, level: int) -> Module | None:
        """What that many dots mean in one of its `from` statements."""
        parts = module.name.split(".") + ["__init__"] * bool(module.folders)
        package = self._modules.get(module.values.get("__package__") or ".".join(parts[:-1]))
        for _ in range(level - 1):
            package = package and self._modules.get(package.name.rpartition(".")[0])
        return package if isinstance(package, Module) else None

    def _load(self, name: str, folders: list[str]) -> Module | Foreign | None:
        if self._modules.get(name) is None:
            if len(self.sources) >= _MOST_MODULES:
                return Foreign(name)
            found = find(name.rpartition(".")[2], folders)
            if found is None or not (found.source or found.folders):
                self._modules[name] = found and Foreign(name)
            else:
                self._modules[name] = module = Module(
                    found.source, name=name, folders=found.folders
                )
                self.start(module)
        return self._modules[name]
