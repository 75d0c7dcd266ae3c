"""TensorFlow's internal modules, as views of Headrace's that the `paths` table describes."""

import fnmatch
import importlib
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from headrace.legacy import paths
from headrace.tf._missing import missing_attribute


class InternalModule(ModuleType):
    """Reads each name from the module that provides it, and writes there, so patches take hold."""

    def __init__(self, name: str, sources: list[str]) -> None:
        super().__init__(name)
        spec = ModuleSpec(name, None, is_package=True)
        vars(self).update(__spec__=spec, __path__=[], __package__=name)
        vars(self).update(_sources_=sources, _originals_={})

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        if not name.startswith("__"):
            if child := find_module(f"{self.__name__}.{name}"):
                return child
            if provider := self._provider(name):
                return getattr(*provider)
        if name.startswith("_"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        raise missing_attribute(self.__name__, name, dir(self))

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name.startswith("__") or f"{self.__name__}.{name}" in paths.table()
        if not is_own and (provider := self._provider(name)):
            self._originals_.setdefault(name, getattr(*provider))
            setattr(*provider, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        """Undo a patch, as `unittest.mock` expects of deleting an attribute that it set."""
        if name in self._originals_ and (provider := self._provider(name)):
            setattr(*provider, self._originals_.pop(name))
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        splits = (path.rpartition(".") for path in paths.table())
        children = [child for parent, _, child in splits if parent == self.__name__]
        names = (name for name in self._provided_names() if not name.startswith("__"))
        return sorted({*children, *names})

    def _provider(self, name: str) -> tuple[ModuleType, str] | None:
        """The first source that has `name`, and what it calls it."""
        for source in self._sources_:
            module_name, _, selection = source.partition(":")
            source_name = _selected(selection, name) if selection else name
            if source_name and hasattr(module := importlib.import_module(module_name), source_name):
                return module, source_name
        return None

    def _provided_names(self) -> Iterator[str]:
        for source in self._sources_:
            module_name, _, selection = source.partition(":")
            for item in (selection or "*").split():
                if "*" in item:
                    yield from fnmatch.filter(dir(importlib.import_module(module_name)), item)
                else:
                    yield item.partition("=")[0]


def _selected(selection: str, name: str) -> str | None:
    for item in selection.split():
        pattern, _, source_name = item.partition("=")
        if fnmatch.fnmatchcase(name, pattern):
            return source_name or name
    return None


_modules: dict[str, ModuleType] = {}


def find_module(name: str) -> ModuleType | None:
    """The one module of that name, if the table has it."""
    name = name.replace("tensorflow.compat.v1.", "tensorflow.", 1)
    if name not in _modules and name in paths.table():
        sources = paths.table()[name]
        if sources and sources[0].startswith("="):
            return importlib.import_module(sources[0][1:])
        _modules.setdefault(name, InternalModule(name, sources))
    return _modules.get(name)
