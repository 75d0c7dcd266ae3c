"""Memory that a client shares with a task on the same machine, to carry long messages.

Through gRPC and the loopback interface an array is copied about seven times; here, twice. The calls
themselves still go through gRPC, and so carry the token.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import secrets
import struct
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from headrace.cluster import wire

VARIABLE = "HEADRACE_SHARED_MEMORY"
_FOLDER = "/dev/shm"
_NAME = re.compile(rb"headrace-[0-9a-f]{32}")
_WORTHWHILE = 32 << 10
_NOTICE = struct.Struct("<cQ")


class Window:
    """Holds one message at a time: a request, and then its reply."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._reserved = descriptor, 0
        weakref.finalize(self, os.close, descriptor)
        self._memory = np.frombuffer(mmap.mmap(descriptor, wire.CHUNK), np.uint8)

    def put(self, parts: wire.Parts) -> bytes:
        """What to send for a message: a notice that it is here, or else the message itself."""
        size = sum(map(len, parts))
        if size <= _WORTHWHILE or not self._has_room(size):
            return b"".join(parts)
        start = 0
        for part in parts:
            self._memory[start : start + len(part)] = np.frombuffer(part, np.uint8)
            start += len(part)
        return _NOTICE.pack(wire.SHARED, size)

    def take(self, received: Any) -> Any:
        """The message behind what was received. It is aligned, so JAX need not copy it again."""
        if received[:1] != wire.SHARED or len(received) != _NOTICE.size:
            return received
        size = min(_NOTICE.unpack(received)[1], wire.CHUNK)
        room = np.empty(size + wire.ALIGNMENT, np.uint8)
        copy = room[-room.ctypes.data % wire.ALIGNMENT :][:size]
        copy[:] = self._memory[:size]
        return copy.data

    def _has_room(self, size: int) -> bool:
        """Writing to a full folder through a mapping would kill the process."""
        if size > self._reserved:
            try:
                os.posix_fallocate(self._descriptor, 0, size)
            except OSError:
                return False
            self._reserved = size
        return True


def frames(parts: wire.Parts, window: Window | None) -> Iterable[bytes]:
    """What to send for a message of any length."""
    if sum(map(len, parts)) > wire.CHUNK:
        return wire.frames(parts)
    return [window.put(parts) if window else b"".join(parts)]


@contextlib.contextmanager
def offered() -> Iterator[tuple[bytes, Window | None]]:
    """A new window that only this user can open, and its name, which lasts for the block."""
    name = f"headrace-{secrets.token_hex(16)}"
    path, window = os.path.join(_FOLDER, name), None
    try:
        if os.environ.get(VARIABLE) != "0" and hasattr(os, "posix_fallocate"):
            with contextlib.suppress(OSError):
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
                os.ftruncate(descriptor, wire.CHUNK)
                window = Window(descriptor)
        yield name.encode(), window
    finally:
        with contextlib.suppress(OSError):
            os.unlink(path)


def accept(name: bytes) -> Window | None:
    """The window of that name, unless the client is on another machine or is another user."""
    try:
        if _NAME.fullmatch(name):
            return Window(os.open(os.path.join(_FOLDER, name.decode()), os.O_RDWR | os.O_NOFOLLOW))
    except (OSError, ValueError):
        pass
    return None
