"""The operations of a file system, on a store."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import posixpath
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, cast

from headrace.base import errors
from headrace.base.stores.client import Client, version_of
from headrace.base.stores.spooling import SpooledFile
from headrace.base.stores.transfers import Upload, download
from headrace.base.uninterrupted import uninterrupted

#: In a bucket, the empty object `name/` marks a folder, as in TensorFlow and the stores' consoles.
#: Other libraries drop that slash, so where they have no folders either, this file is the mark.
_MARK = ".headrace-folder"


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


class Store:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._mark = "" if client.has_buckets else _MARK

    @classmethod
    def of(cls, url: str) -> tuple[Store, str]:
        """The store that holds `url`, and what it calls it."""
        # fsspec sees only the root, since it finds meaning in `::`, `?` and `#`.
        root = cast(re.Match[str], re.match(r"[^/]*//[^/]*", url))[0]
        client = Client(root)
        if client.has_buckets and "?versionId=" in url:
            raise errors.InvalidArgumentError.of(
                f"{url}: a name cannot hold '?versionId=', at which the store's library cuts it."
            )
        return cls(client), client.root_name + url[len(root) :].rstrip("/")

    def __eq__(self, other: object) -> bool:
        def place(store: Store) -> Any:
            return store._client.root.partition(":")[0], store._client.address

        return isinstance(other, Store) and place(self) == place(other)

    def open(self, name: str, mode: str) -> BinaryIO:
        if mode == "rb":
            return download(self._client, name)
        if mode == "xb" and self.exists(name):  # few stores can create a file exclusively
            raise FileExistsError(name)
        return cast(BinaryIO, SpooledFile(self._client, name, mode))

    def replacing(self, name: str) -> contextlib.AbstractContextManager[BinaryIO]:
        return cast(Any, Upload(self._client, name))

    creating = replacing

    def publish(self, staged: str, name: str) -> None:
        self._client.move(staged, name)

    def sync_entry(self, name: str) -> None:
        """Nothing to do: a store has made a change durable by the time that it answers."""

    def stat(self, name: str) -> FileStatistics:
        if (details := self._client.ask("info", name))["type"] == "directory":
            return FileStatistics(0, 0, True)
        try:
            modified = int(self._client.ask("modified", name).timestamp() * 1e9)
        except NotImplementedError:  # a store that keeps no times
            modified = 0
        return FileStatistics(details["size"] or 0, modified, False)

    def version(self, name: str) -> Hashable:
        return version_of(self._client.file_details(name))

    def exists(self, name: str) -> bool:
        return self._client.details(name) is not None

    def is_directory(self, name: str) -> bool:
        return (self._client.details(name) or {}).get("type") == "directory"

    def entries(self, name: str) -> dict[str, bool]:
        return {entry: is_folder for entry, is_folder in self._list(name) if entry != _MARK}

    def _list(self, name: str) -> list[tuple[str, bool]]:
        listing = self._client.ask("ls", name, detail=True)
        kinds = {entry["name"]: entry["type"] == "directory" for entry in listing}
        if kinds == {name: False}:
            raise NotADirectoryError(name)
        return [
            (posixpath.basename(path.rstrip("/")), is_folder)
            for path, is_folder in kinds.items()
            if path.strip("/") != name.strip("/")
        ]

    def endings(self, prefix: str) -> list[str]:
        if self._client.has_buckets:
            return [ending for ending in self._objects(prefix) if "/" not in ending]
        folder, start = posixpath.split(prefix)
        return [name[len(start) :] for name in self.entries(folder) if name.startswith(start)]

    def _objects(self, prefix: str) -> list[str]:
        """In a bucket, the rest of each name that starts so."""
        bucket, _, start = prefix.partition("/")
        names = self._client.ask("find", bucket, prefix=start)
        return [name[len(prefix) :] for name in names if name.startswith(prefix)]

    def _files_within(self, folder: str) -> Iterator[str]:
        """The path from the folder to each file in it, at any depth, marks included."""
        if self._client.has_buckets:
            yield from self._objects(folder + "/")
            return
        for name, is_folder in self._list(folder):
            inner = self._files_within(f"{folder}/{name}") if is_folder else None
            yield from [name] if inner is None else (f"{name}/{path}" for path in inner)

    def _folders_within(self, folder: str) -> Iterator[str]:
        """Inner ones first, and itself last."""
        for name, is_folder in self._list(folder):
            if is_folder:
                yield from self._folders_within(f"{folder}/{name}")
        yield folder

    def make_directories(self, name: str) -> None:
        if self.exists(name):
            return
        if not self._client.has_buckets:
            self._client.change(name, "makedirs", name, True)
            if self.exists(name):
                return
        elif "/" not in name:  # which a slip of the pen must not make
            raise FileNotFoundError(errno.ENOENT, f"The bucket {name} was not found")
        if parent := posixpath.dirname(name).rstrip("/"):
            with contextlib.suppress(PermissionError):  # access may be to this folder alone
                self.make_directories(parent)
        self._client.change(name, "pipe_file", f"{name}/{self._mark}", b"")

    make_directory = make_directories

    def remove(self, name: str) -> None:
        self._client.file_details(name)  # S3 does not say that there was nothing to delete
        self.discard(name)

    def discard(self, name: str) -> None:
        self._client.change(name, "rm_file", name)

    def remove_tree(self, name: str) -> None:
        if self._client.ask("info", name)["type"] != "directory":
            raise NotADirectoryError(name)
        uninterrupted(name, lambda: self._remove_all(name, self._files_within(name)))

    def _remove_all(self, folder: str, paths: Iterable[str]) -> None:
        for level in reversed(_in_order_of_need(paths)):
            self._client.change_many("rm_file", [[f"{folder}/{path}"] for path in level])
        is_bucket = self._client.has_buckets and "/" not in folder
        if not is_bucket and self.is_directory(folder):  # a store that has folders of its own
            for empty in list(self._folders_within(folder)):
                with contextlib.suppress(FileNotFoundError):
                    self._client.ask("rmdir", empty)

    def rename(self, source: str, target: str) -> None:
        is_folder = self._client.ask("info", source)["type"] == "directory"
        if source == target:
            return
        if not is_folder:
            if self.is_directory(target):
                raise IsADirectoryError(target)
        elif target.startswith(source + "/"):
            raise OSError(errno.EINVAL, "A folder cannot be moved into itself")
        elif self.exists(target) and self.entries(target):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
        if is_folder and not self._client.can_rename:
            uninterrupted(target, lambda: self._move_folder(source, target))
        else:
            self._client.move(source, target)

    def _move_folder(self, source: str, target: str) -> None:
        """Nothing is deleted until all is copied, so one of the two is always whole."""
        paths = list(self._files_within(source))
        try:
            for folder in [] if self._client.has_buckets else self._folders_within(source):
                self._client.ask("makedirs", target + folder[len(source) :], True)
            for level in _in_order_of_need(paths):
                pairs = [(f"{source}/{path}", f"{target}/{path}") for path in level]
                marks = [(new, b"") for _, new in pairs if new.endswith("/")]
                self._client.change_many("pipe_file", marks)
                self._client.change_many("cp_file", [p for p in pairs if not p[1].endswith("/")])
        except OSError:
            with contextlib.suppress(OSError):
                self._remove_all(target, set(paths).intersection(self._files_within(target)))
            raise
        self._remove_all(source, paths)


def _in_order_of_need(paths: Iterable[str]) -> list[list[str]]:
    """Groups, deepest first: a file such as `saved_model.pb` vouches for those below it."""

    def depth(path: str) -> int:
        return -path.count("/")

    return [list(level) for _, level in itertools.groupby(sorted(paths, key=depth), depth)]
