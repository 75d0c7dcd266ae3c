"""What every public module ends with: ``__getattr__ = public_module(__name__)``."""

import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

ROOT = "headrace.tf"

# The `tensorflow` alias adds its lookup here, so that `tf.contrib.slim.python` finds its table.
internal_module_finders: list[Callable[[str], ModuleType | None]] = []


def tensorflow_name(module_name: str) -> str:
    """``tensorflow.nn`` for ``headrace.tf.nn``."""
    if module_name == ROOT or module_name.startswith(ROOT + "."):
        return "tensorflow" + module_name.removeprefix(ROOT)
    return module_name


def public_module(module_name: str, lazy: Mapping[str, str] | None = None) -> Callable[[str], Any]:
    """Return a module's ``__getattr__``, which loads names on first use and explains missing ones.

    Sub-modules need no mention. ``lazy`` maps other names to the module that holds them, as
    ``"module"`` or, where it is called something else there, ``"module:name"``.
    """
    namespace = vars(sys.modules[module_name])
    lazy_names = dict(lazy or {})
    folders = namespace.get("__path__", [])

    def get_attribute(name: str) -> Any:
        if name == "__path__":
            return folders  # all of TensorFlow's public modules are packages
        if name == "__all__":
            return [name for name in list_names() if not name.startswith("_")]
        if name in lazy_names:
            source, _, source_name = lazy_names[name].partition(":")
            namespace[name] = getattr(importlib.import_module(source), source_name or name)
            return namespace[name]
        shown_name = tensorflow_name(module_name)
        if name.startswith("_"):
            raise AttributeError(f"module {shown_name!r} has no attribute {name!r}")
        if _has_submodule(folders, name):
            return importlib.import_module(f"{module_name}.{name}")
        for find_internal_module in internal_module_finders:
            if module := find_internal_module(f"{shown_name}.{name}"):
                return module
        from headrace.tf._missing import missing_attribute

        raise missing_attribute(shown_name, name, list_names())

    def list_names() -> list[str]:
        import pkgutil

        submodules = [module.name for module in pkgutil.iter_modules(folders)]
        return sorted({*namespace, *lazy_names, *submodules} - {"public_module"})

    namespace["__dir__"] = list_names
    return get_attribute


def _has_submodule(folders: list[str], name: str) -> bool:
    spec = PathFinder.find_spec(name, folders) if folders and name.isidentifier() else None
    return spec is not None and spec.origin is not None  # a bare folder has no origin
