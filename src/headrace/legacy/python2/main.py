"""Runs a Python 2 script as `__main__`, which the interpreter would compile by itself."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec

from headrace.legacy.own_code import is_own_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main() -> None:
    from headrace.legacy.python2.convert import compile_source

    del sys.argv[0]
    namespace = vars(sys.modules["__main__"])
    if sys.argv[0] == "-c":
        path, source = "<string>", sys.argv.pop(1).encode()
    else:
        path = os.path.abspath(sys.argv[0])
        with open(path, "rb") as file:
            source = file.read()
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(path))
        # With a spec, `multiprocessing` imports the script in a new process, and so converts it.
        name = os.path.splitext(os.path.basename(path))[0]
        namespace.update(__file__=path, __spec__=ModuleSpec(name, None, origin=path))
    sys.excepthook = _show_from_script
    exec(compile_source(source, path), namespace)


def _show_from_script(kind: Any, error: BaseException, traceback: Any) -> None:
    """Leave out the frames that started the script."""
    if traceback is not None and traceback.tb_frame.f_code.co_filename == "<string>":
        traceback = traceback.tb_next
    while traceback is not None and not is_own_path(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    sys.__excepthook__(kind, error.with_traceback(traceback), traceback)
