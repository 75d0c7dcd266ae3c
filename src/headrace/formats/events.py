"""Event files, which TensorBoard reads: `Event` messages in TFRecord framing."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO, Self

from headrace.base import errors, files
from headrace.formats import protos, records

_FILE_VERSION = "brain.Event:2"
#: On a store each flush sends the whole file, so one of this size is followed by a new one.
_FULL_BYTES = 8 << 20
_LONGEST_WAIT_SECONDS = 10.0


class EventFileWriter:
    """A new event file in `folder`. Threads may share it.

    On a local disk each event is handed to the system at once, so TensorBoard sees it and a crash
    loses nothing. To a store it goes within `flush_secs`, and never more than a few seconds.
    """

    def __init__(
        self,
        folder: files.AnyPath,
        filename_suffix: str = "",
        stem: str = "events",
        flush_secs: float = _LONGEST_WAIT_SECONDS,
    ) -> None:
        files.make_directories(folder)
        self._naming = files.as_path(folder), stem, filename_suffix
        self._is_on_store = files.is_on_store(files.as_path(folder))
        self._wait = min(flush_secs, _LONGEST_WAIT_SECONDS)
        self._lock = threading.RLock()  # a signal handler may flush it
        self.path, self._stream = _create_file(*self._naming)
        self.flush()

    def write(self, event: protos.Event) -> None:
        record = records.frame(event.SerializeToString())
        with self._lock, files.reporting_errors(self.path):
            if self._stream.closed:
                raise errors.FailedPreconditionError.of(f"The event file {self.path} is closed.")
            if self._is_on_store and self._stream.tell() > _FULL_BYTES:
                self.flush()
                full, (self.path, self._stream) = self._stream, _create_file(*self._naming)
                full.close()
            self._stream.write(record)
            files.flush_within(self._stream, self._wait)

    def flush(self) -> None:
        with self._lock, files.reporting_errors(self.path):
            if not self._stream.closed:
                files.flush_within(self._stream, 0)

    def close(self) -> None:
        with self._lock, files.reporting_errors(self.path):
            self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        with contextlib.suppress(AttributeError):
            self._stream.close()


class EventsWriter:
    """An event file by the methods of `pywrap_tensorflow`'s class. It is made on first use."""

    def __init__(self, file_prefix: files.AnyPath) -> None:
        self._folder, self._stem = os.path.split(files.as_path(file_prefix))
        self._writer: EventFileWriter | None = None

    def _open(self, suffix: str = "") -> EventFileWriter:
        self._writer = self._writer or EventFileWriter(self._folder, suffix, self._stem)
        return self._writer

    def InitWithSuffix(self, suffix: str | bytes) -> None:
        self._open(os.fsdecode(suffix))

    def FileName(self) -> bytes:
        return os.fsencode(self._open().path)

    def WriteEvent(self, event: protos.Event) -> None:
        self._open().write(event)

    def Flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def Close(self) -> None:
        if self._writer:
            self._writer.close()


def read_events(path: files.AnyPath) -> Iterator[protos.Event]:
    from google.protobuf.message import DecodeError

    for number, record in enumerate(records.read_records(path), 1):
        try:
            event = protos.Event.FromString(record)
        except DecodeError:
            raise errors.DataLossError.of(
                f"Record {number} of {files.as_path(path)} is not an Event: is it an event file?"
            ) from None
        yield event


def _create_file(folder: str, stem: str, suffix: str) -> tuple[str, BinaryIO]:
    """Writers made in the same second get a file each, named to sort in their order."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    if files.is_on_store(folder):  # where two writers may both find a name free
        suffix = f".{nanoseconds:09d}.{os.getpid()}{suffix}"
    while True:
        name = f"{stem}.out.tfevents.{seconds:010d}.{socket.gethostname()}{suffix}"
        path = os.path.join(folder, name)
        try:
            stream = files.open_file(path, "xb")
            break
        except errors.AlreadyExistsError:
            seconds += 1
    heading = protos.Event(wall_time=time.time(), file_version=_FILE_VERSION)
    with files.reporting_errors(path):
        stream.write(records.frame(heading.SerializeToString()))
    return path, stream
