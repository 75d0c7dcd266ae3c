"""Decides whether a program is Python 2, from its shebang and the code that it is sure to run.

A wrong "Python 2" changes `/` silently, while a wrong "Python 3" fails aloud and `hints` names the
flag. So whatever might run on Python 3 is Python 3.
"""

from __future__ import annotations

import os
import sys

from headrace.legacy.own_code import is_own_path
from headrace.legacy.python2 import detect
from headrace.legacy.python2.choice.rehearsal import rehearse
from headrace.legacy.python2.choice.sources import Evidence, Source, find, read

__all__ = ["ConflictError", "Evidence", "Program", "Source", "read"]


class ConflictError(Exception):
    def __init__(self, old: Evidence, new: Evidence) -> None:
        super().__init__(
            f"cannot tell which Python this program is for: {old}, but {new}. Before the script, "
            "give --python2, which converts every file that Python 2 could run, or --python3, "
            "which converts none."
        )
        self.old, self.new = old, new


class Program:
    """A script, with the folder that Python puts first on its path, and its name under `-m`."""

    def __init__(self, script: Source, folder: str, module: str = "") -> None:
        self._script, self._module = script, module
        self._path = [folder, *_inherited_path()]

    @classmethod
    def named_by(cls, words: list[str]) -> Program | None:
        """What `python WORDS` runs, if that is the user's own code."""
        match words:
            case ["-c", text, *_]:
                return cls(Source("<string>", text), os.getcwd())
            case ["-m", module, *_]:
                return cls._of_module(module)
            case [path, *_] if path != "-":
                path = os.path.join(path, "__main__.py") if os.path.isdir(path) else path
                script = read(path) if is_own_path(path) else None
                return cls(script, os.path.dirname(os.path.realpath(path))) if script else None
        return None

    @classmethod
    def _of_module(cls, name: str) -> Program | None:
        folders, parts = [os.getcwd(), *_inherited_path()], []
        for part in [*name.split("."), "__main__"]:
            parts.append(part)
            if (found := find(part, folders)) is None:
                return None
            if not found.folders:
                return cls(found.source, os.getcwd(), ".".join(parts)) if found.source else None
            folders = found.folders
        return None

    def why_python2(self, heeds_shebang: bool = True) -> Evidence | None:
        """The reason to run it as Python 2, if there is one. Raises `ConflictError`."""
        outcome = rehearse(self._script, self._path, self._module)
        old = outcome.failure or (self._shebang(2) if heeds_shebang else None)
        if old is not None:
            found = (source.only_python3 for source in outcome.sources)
            if new := self.why_python3() or next(filter(None, found), None):
                raise ConflictError(old, new)
        return old

    def why_python3(self) -> Evidence | None:
        """What in the script itself rules out Python 2."""
        return self._shebang(3) or self._script.only_python3

    def _shebang(self, version: int) -> Evidence | None:
        is_asked = detect.shebang(self._script.text) == version
        return Evidence(self._script.path, 1, f"asks for python{version}") if is_asked else None


def _inherited_path() -> list[str]:
    """`sys.path` without the folder that Python added for this process's script, if it has yet."""
    has_begun = hasattr(sys.modules["__main__"], "__file__")
    return sys.path[1:] if has_begun and not sys.flags.safe_path else sys.path
