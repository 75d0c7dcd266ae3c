"""The parts of `distutils`, which Python 3.12 removed, that have nothing to do with packaging."""

import functools
import os
import re
import shutil
from typing import Any


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        self.version: Any = [int(part) if part.isdigit() else part for part in parts]

    def _key(self) -> Any:
        return self.version

    def _key_of(self, other: Any) -> Any:
        return (type(self)(other) if isinstance(other, str) else other)._key()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | LooseVersion) and self._key() == self._key_of(other)

    def __lt__(self, other: Any) -> bool:
        return self._key() < self._key_of(other)

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"{type(self).__name__} ({self.vstring!r})"


class StrictVersion(LooseVersion):
    def __init__(self, vstring: str) -> None:
        match = re.fullmatch(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", vstring)
        if match is None:
            raise ValueError(f"invalid version number {vstring!r}")
        self.vstring = vstring
        self.version = tuple(int(number or 0) for number in match.group(1, 2, 3))
        self.prerelease = (match[4], int(match[5])) if match[4] else None

    def _key(self) -> Any:
        return self.version, self.prerelease or ("final", 0)


def strtobool(val: str) -> int:
    for truth, words in enumerate(["n no f false off 0", "y yes t true on 1"]):
        if val.lower() in words.split():
            return truth
    raise ValueError(f"invalid truth value {val!r}")


def find_executable(executable: str, path: str | None = None) -> str | None:
    return executable if os.path.isfile(executable) else shutil.which(executable, path=path)


def mkpath(name: str, mode: int = 0o777) -> None:
    os.makedirs(name or ".", mode, exist_ok=True)


def copy_tree(src: str, dst: str) -> list[str]:
    copied: list[str] = []

    def copy(source: str, target: str) -> None:
        copied.append(shutil.copy2(source, target))

    shutil.copytree(src, dst, copy_function=copy, dirs_exist_ok=True)
    return copied


def remove_tree(directory: str) -> None:
    shutil.rmtree(directory)
