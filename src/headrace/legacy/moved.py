"""Lets a pickle load that names a class or function by a module that has since gone.

Such a module stands in for the old one, and finds each name where it is today. Every
process loads this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import functools
import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType

#: Packages and modules of earlier releases. Only those that no longer exist get a stand-in.
_FORMER = (
    "columns", "contrib", "data", "distributions", "early", "estimator", "graph.composite",
    "graph.export", "keras", "layers", "lookup", "ops.linalg.operators", "summary", "testing",
    "train", "variables",
)  # fmt: skip
#: Where likeness would mislead: the public module for a former one, or public name for a former.
_TOLD = {
    **{f"layers.{x}": "layers" for x in ("convolutional", "core", "normalization", "pooling")},
    **{
        f"layers.arguments:{kind}": f"keras.{kind}s:get"
        for kind in ("activation", "constraint", "initializer", "regularizer")
    },
    "layers.arguments:describe": "keras.activations:serialize",
    "layers.arguments:linear": "keras.activations",
}


class FormerModuleFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not f"{name}.".startswith(tuple(f"headrace.{former}." for former in _FORMER)):
            return None
        from headrace.base.importing import alias_spec

        module = ModuleType(name)
        vars(module).update(__path__=[], __getattr__=lambda wanted: find(name, wanted))
        return alias_spec(name, lambda: module)


def find(former_module: str, name: str) -> object:
    """Of the modules that have `name`, public or not, the one named most like its own gives it."""
    from difflib import SequenceMatcher

    short = former_module.removeprefix("headrace.")
    if told := _TOLD.get(f"{short}:{name}") or _TOLD.get(short):
        public, _, renamed = told.partition(":")
        return getattr(importlib.import_module(f"headrace.tf.{public}"), renamed or name)
    former = former_module.split(".")
    holders = [] if name.startswith("__") else [m for m in _modules() if name in vars(m)]
    if not holders:
        raise AttributeError(f"module {former_module!r} has no attribute {name!r}")

    def likeness(module: ModuleType) -> float:
        parts = [part for part in module.__name__.split(".") if part not in ("lib", "tf")]
        return SequenceMatcher(a=former, b=parts).ratio()

    return getattr(max(holders, key=likeness), name)


@functools.cache
def _modules() -> list[ModuleType]:
    import pkgutil

    packages = [importlib.import_module(f"headrace.{n}") for n in ("tf", "lib", "ops", "graph")]
    found = (m for p in packages for m in pkgutil.walk_packages(p.__path__, f"{p.__name__}."))
    return [importlib.import_module(module.name) for module in found]
