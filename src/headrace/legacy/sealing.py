"""`all_util`, with which libraries hide the names that their docstrings do not list as `@@name`."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

_LISTED = re.compile(r"^@@(\w+)$", re.MULTILINE)
_hidden: dict[str, tuple[ModuleType, Any]] = {}


def make_all(module_name: str, doc_string_modules: Sequence[ModuleType] | None = None) -> list[str]:
    module = sys.modules[module_name]
    texts = (each.__doc__ or "" for each in doc_string_modules or [module])
    return [name for text in texts for name in _LISTED.findall(text) if hasattr(module, name)]


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Sequence[str] | None = None,
    doc_string_modules: Sequence[ModuleType] | None = None,
) -> None:
    module = sys.modules[module_name]
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    for name in [name for name in vars(module) if name not in kept and name[0] != "_"]:
        _hidden[f"{module_name}.{name}"] = module, vars(module).pop(name)


def reveal_undocumented(symbol_name: str, target_module: ModuleType | None = None) -> None:
    if symbol_name not in _hidden:
        raise LookupError(f"Symbol {symbol_name} is not a hidden symbol")
    module, value = _hidden[symbol_name]
    setattr(target_module or module, symbol_name.rpartition(".")[2], value)
