"""The `import` statement under `headrace run`: the program's own code gets libraries as they were.

It gets a view of each library that has changed. The library itself is left alone, so installed
packages and Headrace see, and pay for, nothing. Every process loads this as it starts.
"""

from __future__ import annotations

import builtins

from headrace.base.importing import after_import
from headrace.legacy.own_code import is_own_namespace
from headrace.legacy.python2 import RUNTIME_NAME
from headrace.legacy.repairs import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install(repairs: bool) -> None:
    plain_import = builtins.__import__
    repaired = table.PACKAGES if repairs else frozenset()

    def import_module(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        try:
            # Compiled code passes a list, and then looks for the name in `sys.modules`.
            if not level and type(globals) is dict and type(fromlist) is not list:
                is_python2 = RUNTIME_NAME in globals
                if is_python2 or (name.partition(".")[0] in repaired and is_own_namespace(globals)):
                    from headrace.legacy.views import import_view

                    return import_view(name, fromlist, repairs, is_python2)
            return plain_import(name, globals, locals, fromlist, level)
        except BaseException as error:
            # A failed import reads as it does without this function.
            if error.__traceback__ is not None:
                error.__traceback__ = error.__traceback__.tb_next
            raise

    builtins.__import__ = import_module
    if repairs:
        after_import("threading", _restore_methods)
        after_import("unittest", _restore_methods)
        # `[0, 1]`, not `[np.int32(0), np.int32(1)]`. Printing has no hook to report this from.
        after_import("numpy", lambda numpy: numpy.set_printoptions(legacy="1.25"))


def _restore_methods(module: Any) -> None:
    from headrace.legacy.repairs.methods import restore

    restore(module)
