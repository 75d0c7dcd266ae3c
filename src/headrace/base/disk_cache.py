"""Compiled programs kept between runs, a file each, in a folder that only its user can enter.

An entry is code, so a folder that anyone else could write to is not used. Whatever goes wrong, a
lookup is a miss and a store does nothing.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

from headrace.base import logging

FOLDER_VARIABLE, SIZE_VARIABLE = "HEADRACE_CACHE_DIR", "HEADRACE_CACHE_MB"
_DEFAULT_MB = 512
_SUFFIX, _UNFINISHED = ".program", ".unfinished"
_DIGEST_SIZE = hashlib.sha256().digest_size
#: An entry counts as this many bytes at least, which bounds their number.
_LEAST_BYTES = 32 << 10
#: Trimming reads the whole folder, so it leaves this share free for the process to fill.
_SLACK = 1 / 16
_bytes_until_trim: dict[Path, float] = {}


class DiskCache:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def get(self, key: str) -> bytes | None:
        path = self._folder / (key + _SUFFIX)
        try:
            data = path.read_bytes()
            os.utime(path)
        except OSError:
            return None
        digest, content = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
        return content if digest == _digest(key, content) else None

    def put(self, key: str, content: bytes) -> None:
        if _DIGEST_SIZE + len(content) > self._most_bytes * (1 - _SLACK):
            return
        with contextlib.suppress(OSError):
            handle, name = tempfile.mkstemp(_UNFINISHED, dir=self._folder)
            try:
                with open(handle, "wb") as file:
                    file.write(_digest(key, content) + content)
                os.replace(name, self._folder / (key + _SUFFIX))
            finally:
                Path(name).unlink(missing_ok=True)
            left = _bytes_until_trim.get(self._folder, 0) - max(len(content), _LEAST_BYTES)
            _bytes_until_trim[self._folder] = left if left >= 0 else self._most_bytes * _SLACK
            if left < 0:
                self._trim()

    def _trim(self) -> None:
        """Drop the entries that have gone longest unused, and what killed writers left."""
        entries = []
        for entry in os.scandir(self._folder):
            with contextlib.suppress(OSError):  # another process may be trimming too
                if entry.name.endswith((_SUFFIX, _UNFINISHED)):
                    status = entry.stat()
                    entries.append((status.st_mtime_ns, status.st_size, entry.path))
        room = self._most_bytes * (1 - _SLACK)
        for _, size, path in sorted(entries, reverse=True):
            room -= max(size, _LEAST_BYTES)
            if room < 0:
                Path(path).unlink(missing_ok=True)


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def users_cache() -> DiskCache | None:
    """None if it is turned off, or there is no safe place for it."""
    size = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_MB)
    if not size.isdecimal():
        raise ValueError(f"{SIZE_VARIABLE} is {size!r}; set it to whole megabytes, or 0 for none.")
    if not int(size):
        return None
    if not (base := os.environ.get(FOLDER_VARIABLE)):
        import platformdirs

        base = platformdirs.user_cache_dir("headrace")
    folder = Path(base).expanduser() / "programs"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError as error:
        _warn_once(folder, f"cannot be made ({error.strerror})")
        return None
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        _warn_once(folder, "can be written by another user")
        return None
    return DiskCache(folder, int(size) << 20)


@functools.cache
def _warn_once(folder: Path, fault: str) -> None:
    logging.warning(
        "Compiled steps will not be kept for the next run: %s %s. Name a folder of your own in %s.",
        folder,
        fault,
        FOLDER_VARIABLE,
    )
