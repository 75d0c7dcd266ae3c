"""The import finder that makes `tensorflow` and all below it name Headrace's own modules.

Every process under `headrace run` loads this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from headrace.base import process
from headrace.base.importing import PackageAlias, alias_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ALIAS = "tensorflow"
_INNER_ALIAS = "tensorflow_core"  # where 1.15 keeps its files, so editors import from there
_PACKAGE = "headrace.tf"


class TensorFlowFinder(PackageAlias):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == _ALIAS:  # libraries probe for this one, so finding it loads nothing
            return alias_spec(name, _load_package)
        if name.startswith(_ALIAS + "."):
            spec = super().find_spec(name) or _internal_spec(name)
            if spec is None:
                _explain_to_importer(name, _import_steps())
            return spec
        if name.partition(".")[0] == _INNER_ALIAS:
            return _inner_spec(name)
        # `from tensorflow import x` looks for a missing `x` under the package's real name.
        if name.startswith(_PACKAGE + "."):
            steps = _import_steps()
            if "_handle_fromlist" in steps and PathFinder.find_spec(name, path) is None:
                _explain_to_importer(name, steps)
        return None


def is_installed() -> bool:
    return any(isinstance(finder, TensorFlowFinder) for finder in sys.meta_path)


def install() -> None:
    loaded = sys.modules.get(_ALIAS)
    if loaded is not None and loaded.__name__ != _PACKAGE:
        raise RuntimeError(
            f"Another `tensorflow` is imported already: {loaded!r}. Call headrace.install() "
            "before importing it (in a notebook, restart the kernel first), or use "
            "`from headrace import tf` beside it."
        )
    if not is_installed():
        sys.meta_path.insert(0, TensorFlowFinder(_ALIAS))
    process.claim()


def _load_package() -> ModuleType:
    from headrace import tf
    from headrace.legacy.internal_modules import find_module
    from headrace.tf._lazy import internal_module_finders

    if find_module not in internal_module_finders:
        internal_module_finders.append(find_module)
    return tf


def _inner_spec(name: str) -> ModuleSpec | None:
    import importlib.util

    outer = _ALIAS + name.removeprefix(_INNER_ALIAS)
    if outer not in sys.modules and importlib.util.find_spec(outer) is None:
        return None
    return alias_spec(name, lambda: importlib.import_module(outer))


def _internal_spec(name: str) -> ModuleSpec | None:
    from headrace.legacy.internal_modules import find_module

    module = find_module(name)
    return None if module is None else alias_spec(name, lambda: module)


def _import_steps() -> list[str]:
    """The functions of the import system through which the finder was called."""
    steps = []
    frame = sys._getframe(2)
    while frame.f_globals.get("__name__") in ("importlib._bootstrap", "_frozen_importlib"):
        steps.append(frame.f_code.co_name)
        if frame.f_back is None:
            break
        frame = frame.f_back
    return steps


def _explain_to_importer(name: str, steps: list[str]) -> None:
    """Raise for an `import` statement; `importlib.util.find_spec` is owed a plain None."""
    from headrace.tf._lazy import tensorflow_name
    from headrace.tf._missing import explain

    if "_find_and_load" not in steps:
        return
    parent, _, child = name.rpartition(".")
    shown_parent = tensorflow_name(parent)
    reason = explain(shown_parent, child, dir(sys.modules[parent]))
    if "_handle_fromlist" in steps:
        raise ImportError(f"cannot import name {child!r} from {shown_parent!r}. {reason}")
    raise ModuleNotFoundError(f"No module named {name!r}. {reason}", name=name)
