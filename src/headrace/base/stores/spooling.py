"""A file that can be flushed and appended to, on a store whose objects cannot."""

from __future__ import annotations

import errno
import mmap
import os
import shutil
import tempfile
import threading
import time
import weakref
from typing import Any, Self

from headrace.base import errors, logging
from headrace.base.stores.client import Client
from headrace.base.stores.transfers import Upload, download
from headrace.base.uninterrupted import uninterrupted

#: Each flush sends the whole file. Past this size, one that adds little is put off.
_PROMPT_BYTES = 64 << 20
_WORTHWHILE_GROWTH = 1 / 8
#: What the flushes that were put off may send, on average.
_BACKGROUND_BYTES_A_SECOND = 1 << 20
_PIECE_BYTES = 8 << 20
_POLL_SECONDS = 0.1
#: These end a block that has done its work.
_ORDINARY_ENDS = (errors.OutOfRangeError, StopIteration, GeneratorExit)

# At exit, s3fs and gcsfs disconnect in finalizers. The first finalizer that is made fixes when all
# of them run, so this one has the program's own exit handlers run while the stores still answer.
weakref.finalize(os, int)


def close_at_exit(writer: Any) -> None:
    """Close it if it is still alive when the program ends. `__del__` is too late for a store."""
    weakref.finalize(writer, _call_in, os.getpid(), weakref.WeakMethod(writer.close))


def _call_in(process: int, reference: Any) -> None:
    if os.getpid() == process and (method := reference()):
        method()


class SpooledFile:
    """Collects its content in a temporary file, and replaces the object at each flush."""

    closed = False

    def __init__(self, client: Client, name: str, mode: str) -> None:
        self._client, self._name = client, name
        details = client.details(name)
        if details and details["type"] == "directory":
            raise IsADirectoryError(name)
        # Unbuffered, so that a signal handler or another thread can send it at any moment.
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._writes, self._is_spoiled = 0, False
        #: The size, and the count of writes, of what the store has. None until it has any of this.
        self._sent: tuple[int, int] | None = None
        #: Whether the store has an object that only a finished file is a fair exchange for.
        self._would_erase = bool(details) and mode == "wb"
        self._due: float | None = None
        if mode == "r+b" or (mode == "ab" and details):
            with download(client, name) as stored:
                shutil.copyfileobj(stored, self, _PIECE_BYTES)
            self._sent = self._state()
            self._spool.seek(0, os.SEEK_END if mode == "ab" else os.SEEK_SET)
        # This keeps it alive, so whoever opens it closes it.
        self._at_exit = weakref.finalize(self, self._close_unclosed, os.getpid())

    def write(self, data: Any) -> int:
        view = memoryview(data)
        rest = view.cast("B") if view.nbytes else memoryview(b"")
        try:
            while rest:
                rest = rest[self._spool.write(rest) :]
        except OSError as error:
            self._is_spoiled = True
            place = f"{tempfile.gettempdir()}, where it is collected (TMPDIR chooses the folder)"
            raise OSError(error.errno, f"{error.strerror} in {place}") from None
        self._writes += 1
        return view.nbytes

    def tell(self) -> int:
        return self._spool.tell()

    def flush(self) -> None:
        size, sent = self._state()[0], self._sent[0] if self._sent else 0
        is_dear = size > _PROMPT_BYTES and size - sent < sent * _WORTHWHILE_GROWTH
        self.flush_within(size / _BACKGROUND_BYTES_A_SECOND if is_dear else 0)

    def flush_within(self, seconds: float) -> None:
        if seconds <= 0 or not threading.main_thread().is_alive():
            uninterrupted(self._name, self._send)
        elif self._due is None:
            self._due = time.monotonic() + seconds
            # Not a daemon: a child of `multiprocessing` waits for threads, and runs no finalizers.
            threading.Thread(
                target=self._send_when_due, name="headrace-flush", daemon=False
            ).start()

    def close(self) -> None:
        if self.closed:
            return
        if self._client.is_calling():  # its owner is being collected as garbage there
            threading.Thread(target=self.close, name="headrace-flush", daemon=False).start()
        else:
            uninterrupted(self._name, self._close)

    def note_failure(self, error: BaseException) -> None:
        """The writing has stopped short, so it must not take the place of an earlier object."""
        if self._would_erase and not self.closed and not isinstance(error, _ORDINARY_ENDS):
            self._is_spoiled = True
            logging.warning(
                "%s keeps its earlier content: %s stopped the writing of the new.",
                self._name,
                type(error).__name__,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self.note_failure(error)
        self.close()

    def _state(self) -> tuple[int, int]:
        return os.fstat(self._spool.fileno()).st_size, self._writes

    def _send(self) -> None:
        if self.closed or (state := self._state()) == self._sent:
            return
        if self._is_spoiled:
            raise OSError(errno.EIO, "An earlier write failed, so the file is not whole")
        with Upload(self._client, self._name) as upload:
            for start in range(0, size := state[0], _PIECE_BYTES):
                length = min(_PIECE_BYTES, size - start)
                # Mapped, since reading would move the position of whoever is writing.
                with mmap.mmap(self._spool.fileno(), length, offset=start) as piece:
                    upload.write(piece)
        self._sent, self._would_erase = state, False

    def _send_when_due(self) -> None:
        while not self.closed and threading.main_thread().is_alive():
            if (left := (self._due or 0) - time.monotonic()) <= 0:
                break
            time.sleep(min(left, _POLL_SECONDS))
        self._due = None
        try:
            self.flush_within(0)
        except OSError as error:
            logging.warning("Could not flush %s, and will try again: %s", self._name, error)

    def _close(self) -> None:
        try:
            if not self._is_spoiled:
                self._send()
        finally:
            self.closed = True
            self._at_exit.detach()
            self._spool.close()

    def _close_unclosed(self, process: int) -> None:
        if os.getpid() == process and self._writes:
            self.close()
