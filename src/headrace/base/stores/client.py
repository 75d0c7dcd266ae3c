"""Requests to a store, through only those calls of fsspec that take a name as it stands.

Its `rm`, `copy`, `mv`, `get` and `put` read names as patterns, and its `exists` and `isdir` take
a failed request for a missing file.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import sys
import threading
import traceback
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from headrace.base import errors
from headrace.base.uninterrupted import uninterrupted

#: These have buckets, in which an object appears whole and a folder is only the start of a name.
_BUCKET_LIBRARIES = {"s3fs", "gcsfs"}
#: These raise more than OSError.
_NETWORK_LIBRARIES = {"aiobotocore", "aiohttp", "botocore", "fsspec", "gcsfs", "google", "requests"}
_VERSION_KEYS = ("size", "ETag", "etag", "generation", "LastModified", "mtime", "created")
_REQUESTS_AT_ONCE = 32


class Client:
    """The store that `root`, such as `gs://bucket`, is on. Nothing that it learns is kept."""

    def __init__(self, root: str) -> None:
        import fsspec

        self.root, scheme = root, root.partition("://")[0]
        try:
            kind = fsspec.get_filesystem_class(scheme)
        except (ImportError, ValueError) as error:
            raise errors.UnimplementedError.of(
                f"File system scheme {scheme!r} not implemented (file: {root!r}). {error}"
            ) from None
        self.has_buckets = any(_library(base) in _BUCKET_LIBRARIES for base in kind.__mro__)
        self.can_rename = not self.has_buckets and kind.mv is not fsspec.AbstractFileSystem.mv
        #: What the store calls `root`.
        self.root_name: str = kind._strip_protocol(root).rstrip("/")
        #: Equal for two roots of one scheme that are on one server.
        self.address: dict[str, Any] = kind._get_kwargs_from_urls(root)
        options = {"use_listings_cache": False} if self.has_buckets else {}
        self._connect = functools.partial(kind, **self.address, **options)

    @contextlib.contextmanager
    def connected(self) -> Iterator[Any]:
        """fsspec's object for this process. A failure of the store in the block is an OSError."""
        if sys.is_finalizing():  # the thread that would answer has stopped
            raise OSError(errno.ECANCELED, "Python is shutting down")
        try:
            system = self._connect()
            if not self.has_buckets:  # not all of the others can do without their listings
                system.dircache.clear()
                system.invalidate_cache()
            if system.async_impl and not threading.main_thread().is_alive():
                system.loop.set_default_executor(_executor_for_the_end())
            yield system
        except Exception as error:
            # fsspec's frames hold the error that holds them, and through them all of its callers:
            # a file that the program drops would stay unwritten until a garbage collection.
            traceback.clear_frames(error.__traceback__)
            if isinstance(error, PermissionError):
                raise PermissionError(errno.EACCES, f"Permission denied ({error})") from None
            if isinstance(error, OSError) or _library(type(error)) not in _NETWORK_LIBRARIES:
                raise
            raise OSError(errno.EIO, f"{type(error).__name__}: {error}") from None

    def ask(self, method: str, *arguments: Any, **options: Any) -> Any:
        with self.connected() as system:
            return getattr(system, method)(*arguments, **options)

    def change(self, name: str, method: str, *arguments: Any) -> None:
        """A request that an interrupt left under way might land after a later one."""
        uninterrupted(name, lambda: self.ask(method, *arguments))

    def change_many(self, method: str, argument_lists: Sequence[Sequence[Any]]) -> None:
        """In any order. No request is still under way when it returns or raises."""
        import asyncio

        from fsspec.asyn import sync

        async def together(request: Any, batch: Sequence[Sequence[Any]]) -> None:
            requests = (request(*arguments) for arguments in batch)
            for result in await asyncio.gather(*requests, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result

        if not self.has_buckets:
            for arguments in argument_lists:
                self.ask(method, *arguments)
            return
        with self.connected() as system:
            for start in range(0, len(argument_lists), _REQUESTS_AT_ONCE):
                batch = argument_lists[start : start + _REQUESTS_AT_ONCE]
                sync(system.loop, together, getattr(system, f"_{method}"), batch)

    def details(self, name: str) -> dict[str, Any] | None:
        try:
            return self.ask("info", name)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def file_details(self, name: str) -> dict[str, Any]:
        if (details := self.ask("info", name))["type"] == "directory":
            raise IsADirectoryError(name)
        return details

    def move(self, source: str, target: str) -> None:
        """One file. Unless the store can rename, both are there for a while."""

        def steps() -> None:
            if self.can_rename:
                self.ask("mv", source, target)
                return
            self.ask("cp_file", source, target)
            with contextlib.suppress(FileNotFoundError):
                self.ask("rm_file", source)

        uninterrupted(target, steps)

    def is_calling(self) -> bool:
        """Whether this is the thread that makes the requests, and so cannot wait for one."""
        import asyncio

        try:
            return asyncio.get_running_loop() is getattr(self._connect(), "loop", None)
        except RuntimeError:
            return False


def version_of(details: dict[str, Any]) -> Hashable:
    return tuple(details.get(key) for key in _VERSION_KEYS)


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


@functools.cache
def _executor_for_the_end() -> Any:
    """Thread pools refuse work once the script has ended, and asyncio looks up hosts in one."""
    from concurrent.futures import Future, ThreadPoolExecutor

    class InPlace(ThreadPoolExecutor):
        def submit(self, function: Any, /, *arguments: Any, **options: Any) -> Future[Any]:
            future: Future[Any] = Future()
            try:
                future.set_result(function(*arguments, **options))
            except Exception as error:
                future.set_exception(error)
            return future

    return InPlace()
