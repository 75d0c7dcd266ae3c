"""The two places where a path can live: this machine, or a store that fsspec reaches."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
from collections.abc import Hashable, Iterator
from typing import BinaryIO, cast

from headrace.base import staging
from headrace.base.stores import FileStatistics, Store

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


class LocalFileSystem:
    def open(self, path: str, mode: str) -> BinaryIO:
        return cast(BinaryIO, open(path, mode))

    @contextlib.contextmanager
    def creating(self, path: str) -> Iterator[BinaryIO]:
        with self.open(path, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())

    @contextlib.contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        staged = path + staging.new_suffix()
        try:
            with self.creating(staged) as stream:
                yield stream
            self.publish(staged, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.remove(staged)
            raise

    def publish(self, staged: str, path: str) -> None:
        os.replace(staged, path)
        self.sync_entry(path)

    def sync_entry(self, path: str) -> None:
        try:
            descriptor = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
        except PermissionError:  # Windows, or a folder that may be written but not listed
            return
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as on some network mounts
                raise
        finally:
            os.close(descriptor)

    def stat(self, path: str) -> FileStatistics:
        status = os.stat(path)
        return FileStatistics(status.st_size, status.st_mtime_ns, os.path.isdir(path))

    def version(self, path: str) -> Hashable:
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(path)

    def entries(self, path: str) -> dict[str, bool]:
        with os.scandir(path) as found:
            return {e.name: os.path.isdir(e) if e.is_symlink() else e.is_dir() for e in found}

    def endings(self, prefix: str) -> list[str]:
        folder, start = os.path.split(prefix)
        return [name[len(start) :] for name in os.listdir(folder or ".") if name.startswith(start)]

    def make_directory(self, path: str) -> None:
        os.mkdir(path)

    def make_directories(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        os.remove(path)

    discard = remove

    def remove_tree(self, path: str) -> None:
        if os.path.islink(path):
            os.remove(path)
        else:
            shutil.rmtree(path)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)


FileSystem = LocalFileSystem | Store
_LOCAL = LocalFileSystem()


def scheme(path: str) -> str:
    """`gs` for `gs://bucket/file`, and the empty string for a plain path."""
    match = _SCHEME.match(path)
    return match[1] if match else ""


def is_on_store(path: str) -> bool:
    return scheme(path) not in ("", "file")


def locate(path: str) -> tuple[FileSystem, str]:
    """The file system that holds `path`, and what it calls it."""
    return Store.of(path) if is_on_store(path) else (_LOCAL, path.removeprefix("file://"))
