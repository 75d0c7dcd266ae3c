"""The two places where a path can live: this machine, or a file system that fsspec reaches."""

import errno
import os
import re
import shutil
from typing import Any, BinaryIO, NamedTuple, cast

from headrace.base import errors

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


class LocalFileSystem:
    def open(self, path: str, mode: str) -> BinaryIO:
        return cast(BinaryIO, open(path, mode))

    def stat(self, path: str) -> FileStatistics:
        status = os.stat(path)
        return FileStatistics(status.st_size, status.st_mtime_ns, os.path.isdir(path))

    def sync_directory(self, path: str) -> None:
        try:
            descriptor = os.open(path or ".", os.O_RDONLY)
        except PermissionError:  # Windows, or a folder that may be written but not listed
            return
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as on some network mounts
                raise
        finally:
            os.close(descriptor)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(path)

    def list_directory(self, path: str) -> list[str]:
        return os.listdir(path)

    def make_directory(self, path: str) -> None:
        os.mkdir(path)

    def make_directories(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        os.remove(path)

    def remove_tree(self, path: str) -> None:
        if os.path.islink(path):
            os.remove(path)
        else:
            shutil.rmtree(path)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)


class RemoteFileSystem:
    """The same operations on URLs."""

    def __init__(self, url: str) -> None:
        import fsspec

        try:
            self._system: Any = fsspec.core.url_to_fs(url)[0]
        except (ImportError, ValueError) as error:
            raise errors.UnimplementedError.of(
                f"File system scheme {scheme(url)!r} not implemented (file: {url!r}). {error}"
            ) from None

    def open(self, path: str, mode: str) -> BinaryIO:
        if mode == "xb":  # few stores can create a file exclusively
            if self.exists(path):
                raise FileExistsError(path)
            mode = "wb"
        return self._system.open(path, mode)

    def stat(self, path: str) -> FileStatistics:
        details = self._system.info(path)
        try:
            modified = int(self._system.modified(path).timestamp() * 1e9)
        except (NotImplementedError, OSError):  # folders, and stores that keep no times
            modified = 0
        return FileStatistics(details["size"] or 0, modified, details["type"] == "directory")

    def sync_directory(self, path: str) -> None:
        """Nothing to do: a store has made a change durable by the time that it answers."""

    def exists(self, path: str) -> bool:
        return self._system.exists(path)

    def is_directory(self, path: str) -> bool:
        return self._system.isdir(path)

    def list_directory(self, path: str) -> list[str]:
        self._system.invalidate_cache(path)  # other tasks write here too
        entries = self._system.ls(path, detail=False)
        return [entry.rstrip("/").rpartition("/")[2] for entry in entries]

    def make_directory(self, path: str) -> None:
        self._system.mkdir(path, create_parents=False)

    def make_directories(self, path: str) -> None:
        self._system.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        self._system.rm_file(path)

    def remove_tree(self, path: str) -> None:
        self._system.rm(path, recursive=True)

    def rename(self, source: str, target: str) -> None:
        self._system.mv(source, target, recursive=self.is_directory(source))


FileSystem = LocalFileSystem | RemoteFileSystem
_LOCAL = LocalFileSystem()


def scheme(path: str) -> str:
    """`gs` for `gs://bucket/file`, and the empty string for a plain path."""
    match = _SCHEME.match(path)
    return match[1] if match else ""


def locate(path: str) -> tuple[FileSystem, str]:
    """The file system that holds `path`, and what it calls it."""
    if scheme(path) in ("", "file"):
        return _LOCAL, path.removeprefix("file://")
    return RemoteFileSystem(path), path
