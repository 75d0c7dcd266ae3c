"""Imports the program's own modules as Python 2."""

from __future__ import annotations

import os
import sys
from importlib import machinery

from headrace.legacy.own_code import is_own_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


class Python2Loader(machinery.SourceFileLoader):
    """Neither reads nor writes `__pycache__`, where the code would pass for Python 3's."""

    def get_code(self, fullname: str) -> CodeType | None:
        from headrace.legacy.python2.convert import compile_source

        package = fullname if self.is_package(fullname) else fullname.rpartition(".")[0]
        return compile_source(self.get_data(self.path), self.path, package)


_loader_class: type[machinery.SourceFileLoader] = machinery.SourceFileLoader


def source_loader(name: str, path: str) -> machinery.SourceFileLoader:
    return (_loader_class if is_own_path(path) else machinery.SourceFileLoader)(name, path)


def install() -> None:
    global _loader_class
    _loader_class = Python2Loader
    sys.path_hooks.insert(0, _find_in_own_folder)
    for folder in list(sys.path_importer_cache):
        if is_own_path(folder):
            del sys.path_importer_cache[folder]


def _find_in_own_folder(folder: str) -> Any:
    if not os.path.isdir(folder or ".") or not is_own_path(folder):
        raise ImportError("not one of the program's folders", path=folder)
    loaders: list[Any] = [
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (source_loader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    ]
    return machinery.FileFinder(folder, *loaders)
