"""Reading one version of an object, and writing one that appears whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import weakref
from collections.abc import Iterable
from typing import Any, BinaryIO, Self, cast

from headrace.base import staging
from headrace.base.stores.client import Client, version_of
from headrace.base.uninterrupted import uninterrupted

#: An object up to this size is read by one request, so nothing that happens later can disturb it.
SMALL_BYTES = 16 << 20
_FIRST_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 1 << 20, 64 << 20


def download(client: Client, name: str) -> BinaryIO:
    while True:
        details = client.file_details(name)
        if (size := details["size"]) is None:
            return io.BytesIO(client.ask("cat_file", name))
        if size > SMALL_BYTES:
            return cast(BinaryIO, io.BufferedReader(_Blocks(client, name, details)))
        content = client.ask("cat_file", name, start=0, end=SMALL_BYTES + 1) if size else b""
        if len(content) <= SMALL_BYTES:  # else it has just grown
            return io.BytesIO(content)


class _Blocks(io.RawIOBase):
    """A large object, in blocks that grow for as long as it is read in order."""

    def __init__(self, client: Client, name: str, details: dict[str, Any]) -> None:
        self._client, self._name = client, name
        self._size, self._version = details["size"], version_of(details)
        self._position, self._start, self._block = 0, 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        piece = self._next(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(self._size), b""))

    def _next(self, count: int) -> memoryview:
        if self._position >= self._size:
            return memoryview(b"")
        if not 0 <= self._position - self._start < len(self._block):
            self._fetch(count)
        piece = self._block[self._position - self._start :][:count]
        self._position += len(piece)
        return piece

    def _fetch(self, count: int) -> None:
        start, is_in_order = self._position, self._position == self._start + len(self._block)
        length = max(count, 2 * len(self._block) * is_in_order, _FIRST_BLOCK_BYTES)
        end = min(start + min(length, _LARGEST_BLOCK_BYTES), self._size)
        self._block = memoryview(b"")
        try:
            block = self._client.ask("cat_file", self._name, start=start, end=end)
        except OSError:
            self._check_version()
            raise
        self._check_version()
        self._start, self._block = start, memoryview(block)

    def _check_version(self) -> None:
        if version_of(self._client.file_details(self._name)) != self._version:
            raise OSError(errno.ESTALE, "It was replaced while it was being read. Read it again")


class Upload:
    """Sends what is written as it comes. Leaving the `with` block without an error publishes it.

    fsspec publishes a file even if the block fails, or if the file is only collected.
    """

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        is_safe_in_place = client.has_buckets or staging.is_staged(name)
        self._staged = name if is_safe_in_place else name + staging.new_suffix()

    def __enter__(self) -> Self:
        uninterrupted(self._name, self._open)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        uninterrupted(self._name, self._publish if error_type is None else self._give_up)

    def write(self, data: Any) -> int:
        with self._client.connected():
            self._stream.write(data)
        return memoryview(data).nbytes

    def writelines(self, pieces: Iterable[Any]) -> None:
        for piece in pieces:
            self.write(piece)

    def _open(self) -> None:
        self._stream = self._client.ask("open", self._staged, "wb")
        self._give_up = weakref.finalize(
            self, _give_up, self._client, self._stream, self._staged, os.getpid()
        )

    def _publish(self) -> None:
        try:
            if not self._give_up.alive:
                raise OSError(errno.ECANCELED, "Python is shutting down")
            with self._client.connected():
                self._stream.close()
            if self._staged != self._name:
                self._client.move(self._staged, self._name)
        except BaseException:
            self._give_up()
            raise
        self._give_up.detach()


def _give_up(client: Client, stream: Any, name: str, owner: int) -> None:
    try:
        with contextlib.suppress(Exception), client.connected():
            if os.getpid() != owner:
                return
            if client.has_buckets:
                stream.discard()
            else:
                with contextlib.suppress(Exception):
                    stream.close()
                client.ask("rm_file", name)
    finally:
        if client.has_buckets:
            stream.closed = True
