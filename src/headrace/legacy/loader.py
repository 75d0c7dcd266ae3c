"""Compiles the program's own files: as Python 2, with `repairs.rewriting`, or both.

Every process under `headrace run` loads this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import os
from importlib.machinery import SourceFileLoader

from headrace.legacy.own_code import is_own_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ast import Module
    from types import CodeType
    from typing import Any

_REPAIRS = os.path.join(os.path.dirname(__file__), "repairs")
# Cached bytecode is out of date once any of the files that shape it has changed.
_REWRITER = [os.path.join(_REPAIRS, f"{name}.py") for name in ("rewriting", "counters", "table")]
_is_python2 = _repairs = False


def install(is_python2: bool, repairs: bool) -> None:
    from headrace.base.importing import after_import  # the launcher has no use for all of `base`

    global _is_python2, _repairs
    _is_python2, _repairs = is_python2, repairs
    plain = SourceFileLoader.get_code

    def get_code(loader: Any, fullname: str) -> CodeType | None:
        is_plain = type(loader).source_to_code is SourceFileLoader.source_to_code
        if not is_plain or not is_own_path(os.fspath(loader.path)):
            return plain(loader, fullname)
        if not is_python2:
            return plain(_RepairingLoader(loader.name, loader.path), fullname)
        # Not cached, since what it means depends on the files beside it.
        package = fullname if loader.is_package(fullname) else fullname.rpartition(".")[0]
        return compile_own(loader.get_data(loader.path), loader.path, package)

    def compile_script(source: bytes, path: str, mode: str) -> CodeType:
        return compile_own(source, path) if is_own_path(path) else compile(source, path, mode)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    # `run_path` uses no loader, and is how a worker of `multiprocessing` reads the script.
    after_import("runpy", lambda runpy: vars(runpy).update(compile=compile_script))


def compile_own(source: bytes | str, path: str, package: str = "") -> CodeType:
    import ast

    if _is_python2:
        from headrace.legacy.python2.convert import compile_source

        return compile_source(source, path, package)
    try:
        return compile_tree(ast.parse(source, path), path)
    except RecursionError:  # Python compiles deeper expressions from text than from a tree
        return compile(source, path, "exec", dont_inherit=True)


def compile_tree(tree: Module, path: str) -> CodeType:
    from headrace.legacy.repairs.rewriting import rewrite

    return compile(rewrite(tree) if _repairs else tree, path, "exec", dont_inherit=True)


class _RepairingLoader(SourceFileLoader):
    """Its bytecode has a name of its own in `__pycache__`, where plain Python does not look."""

    def source_to_code(self, data: Any, path: Any, *_: Any) -> CodeType:  # type: ignore[override]
        return compile_own(data, path)

    def path_stats(self, path: str) -> dict[str, Any]:
        stats = dict(super().path_stats(path))
        return stats | {"mtime": stats["mtime"] + sum(map(os.path.getmtime, _REWRITER))}

    def get_data(self, path: str) -> bytes:
        return super().get_data(path if path == self.path else _cache_path(path))

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        super().set_data(_cache_path(path), data, **options)


def _cache_path(plain: str) -> str:
    return plain.removesuffix(".pyc") + ".headrace.pyc"
