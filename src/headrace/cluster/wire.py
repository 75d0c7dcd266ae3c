"""The calls between a client and a task, and their messages.

A message is a record (see `records`) and then its buffers: the number of parts, their sizes, and
then the parts. One that is longer than `CHUNK` crosses in several frames of one stream, so
neither side keeps anything once the stream is cancelled.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Iterator
from typing import Any

from headrace.cluster import records

SERVICE = "headrace.Task"
#: Goes up with any change to what crosses. Both sides must have the same format and release.
FORMAT = 2
VERSION = f"Headrace {sys.modules['headrace'].__version__} (wire format {FORMAT})"
#: It stated no version, and its messages were pickles.
FIRST_VERSION = "Headrace 0.1.0 (wire format 1)"
VERSION_HEADER, LINE_HEADER = "headrace-version", "headrace-line"
#: The most that one frame carries. gRPC refuses a longer one before it is read.
CHUNK = 16 << 20
ALIGNMENT = 64

Parts = list[Any]

#: The first byte of a frame says what the rest is.
WHOLE, PART, OFFER, SHARED = b"w", b"p", b"o", b"s"

CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", CHUNK + 4096),
    # A silent peer is given up after 3 + 7 seconds.
    ("grpc.keepalive_time_ms", 3000),
    ("grpc.keepalive_timeout_ms", 7000),
    ("grpc.http2.ping_timeout_ms", 7000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_frame_size", (1 << 24) - 1),
]


def mismatch(client: str, task: str) -> str:
    return (
        f"The client runs {client}, but the task runs {task}. Install the same version for every "
        "task and client, and start them again."
    )


def malformed(reason: object) -> str:
    return (
        f"A message is malformed ({reason}): it is not as {VERSION} writes it. Check that every "
        "task and client has the same code."
    )


def encode(value: Any) -> bytes:
    return b"".join(parts_of(value))


def parts_of(value: Any) -> Parts:
    """The buffers that make up `WHOLE` and then the message."""
    writer = records.Writer()
    parts: Parts = [writer.write(value), *writer.buffers]
    pieces = [WHOLE + struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts))]
    size = len(pieces[0])
    for part in parts:
        padding = -size % ALIGNMENT
        pieces += [bytes(padding), part]
        size += padding + len(part)
    return pieces


def frames(parts: Parts) -> Iterator[bytes]:
    """A message that is longer than `CHUNK`, cut up as it is sent. The last frame is `WHOLE`."""
    frame: Parts = [PART]
    room = CHUNK
    for part in (parts[0][len(WHOLE) :], *parts[1:]):
        rest = memoryview(part)
        while len(rest) > room:
            yield b"".join([*frame, rest[:room]])
            frame, room, rest = [PART], CHUNK, rest[room:]
        frame.append(rest)
        room -= len(rest)
    yield b"".join([WHOLE, *frame[1:]])


def gathered(frame: bytes, following: Iterator[bytes]) -> bytes | bytearray:
    """The message that begins with `frame`. It is empty if the stream ends first."""
    if frame[:1] != PART:
        return frame
    message = bytearray(frame)
    while frame[:1] == PART:
        frame = next(following, b"")
        message += memoryview(frame)[1:]
    return message if frame else b""


def split(message: bytes | bytearray | memoryview) -> list[memoryview]:
    """The parts of a message, as views of it. One that is not sound is `Malformed`."""
    view, parts = memoryview(message), []
    count = int.from_bytes(view[1:5], "little")
    end = 5 + 8 * count
    if not count or end > len(view):
        raise records.Malformed(f"it claims {count} parts in {len(view)} bytes")
    for size in struct.unpack_from(f"<{count}Q", view, 5):
        start = end + -end % ALIGNMENT
        end = start + size
        parts.append(view[start:end])
    if end != len(view):
        raise records.Malformed(f"its parts take {end} bytes, but it has {len(view)}")
    return parts


def decode(message: bytes | bytearray | memoryview) -> Any:
    """The arrays are views of `message`."""
    record, *buffers = split(message)
    return records.Reader(buffers).read(record)
