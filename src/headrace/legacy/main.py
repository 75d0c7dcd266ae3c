"""Runs a script as `__main__` through `loader`, which the interpreter would pass by."""

import os
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

from headrace.legacy.loader import compile_own
from headrace.legacy.own_code import is_own_path


def main() -> None:
    del sys.argv[0]
    namespace = vars(sys.modules["__main__"])
    if sys.argv[0] == "-c":
        path, source = "<string>", os.fsencode(sys.argv.pop(1))
    else:
        path = os.path.abspath(sys.argv[0])
        loader = SourceFileLoader("__main__", path)
        source = loader.get_data(path)
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(path))
        namespace.update(__file__=path, __loader__=loader, __cached__=None)
    if sys.version_info >= (3, 13):  # which shows the text of `-c`, and has been given the starter
        import linecache

        lines = os.fsdecode(source).splitlines(keepends=True) if path == "<string>" else []
        linecache.cache["<string>"] = (len(source), None, lines, "<string>")
    sys.excepthook = _show_from_script
    exec(compile_own(source, path), namespace)


def _show_from_script(kind: Any, error: BaseException, traceback: Any) -> None:
    """Leave out the frames that started the script."""
    if traceback is not None and traceback.tb_frame.f_code.co_filename == "<string>":
        traceback = traceback.tb_next
    while traceback is not None and not is_own_path(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    sys.__excepthook__(kind, error.with_traceback(traceback), traceback)
