"""Tells the program's own code from installed code, which is never converted or repaired.

Every process under `headrace run` loads this as it starts, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEADRACE_FOLDER = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "")
_INSTALLED = (HEADRACE_FOLDER, os.path.join(os.path.dirname(os.__file__), ""))
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_verdicts: dict[str, bool] = {}
_records: dict[str, set[str]] = {}


def is_own_path(path: str) -> bool:
    """Whether a file or folder is outside Headrace, the standard library and installed packages."""
    if path not in _verdicts:
        full = os.path.abspath(path)
        _verdicts[path] = (
            not os.path.join(full, "").startswith(_INSTALLED)
            and _PACKAGE_FOLDERS.isdisjoint(full.split(os.sep))
            and os.path.dirname(full) != os.path.dirname(sys.executable)  # pip, pytest
            and not _is_in_target_folder(full)
        )
    return _verdicts[path]


def _is_in_target_folder(path: str) -> bool:
    """Whether `pip install --target` put it there: its package then has a record beside it."""
    for folder in sys.path:
        start = os.path.join(os.path.abspath(folder), "")
        if path.startswith(start) and os.path.isdir(start):
            package = path.removeprefix(start).partition(os.sep)[0].removesuffix(".py")
            if package.lower() in _recorded_packages(start):
                return True
    return False


def _recorded_packages(folder: str) -> set[str]:
    if folder not in _records:
        try:
            names = [name for name in os.listdir(folder) if name.endswith(".dist-info")]
        except OSError:
            names = []
        _records[folder] = {name.partition("-")[0].lower() for name in names}
    return _records[folder]


def is_own_namespace(namespace: dict[str, Any]) -> bool:
    """The same for a module's globals. A notebook and `python -c` have no file."""
    path = namespace.get("__file__")
    return is_own_path(path) if isinstance(path, str) else namespace.get("__name__") == "__main__"
