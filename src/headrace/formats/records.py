"""TFRecord framing: a length, its checksum, the payload, and the payload's checksum."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator

import numpy as np

from headrace.base import errors, files, limits
from headrace.formats import compression as compressions
from headrace.formats.crc import masked_crc, masked_crcs

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
#: The bytes that a record takes besides its payload.
FRAME_BYTES = _HEADER.size + _CHECKSUM.size


def frame(payload: bytes) -> bytes:
    """One record, ready to be appended to a file."""
    if len(payload) > limits.RECORD_BYTES:
        raise errors.InvalidArgumentError.of(
            f"A record of {len(payload)} bytes is past the limit of {limits.RECORD_BYTES}. Split "
            "its content over several."
        )
    length = struct.pack("<Q", len(payload))
    checksums = _CHECKSUM.pack(masked_crc(length)), _CHECKSUM.pack(masked_crc(payload))
    return b"".join([length, checksums[0], payload, checksums[1]])


def starts_with_record(start: bytes) -> bool:
    return len(start) >= _HEADER.size and _HEADER.unpack_from(start)[1] == masked_crc(start[:8])


def read_records(path: files.AnyPath, compression: str | bytes | None = "") -> Iterator[bytes]:
    """The payloads of a file. Damage is a DataLossError, after the sound records."""
    return itertools.chain.from_iterable(read_batches(path, compression))


def read_batches(
    path: files.AnyPath, compression: str | bytes | None = ""
) -> Iterator[list[bytes]]:
    """The payloads, as many at a time as one block of the file holds."""
    offset, held, held_bytes, needed = 0, [], 0, _HEADER.size

    def damaged(kind: str, reason: str) -> errors.OpError:
        where = f"{offset} in {files.as_path(path)}{', once decompressed' if compression else ''}"
        return errors.DataLossError.of(f"{kind} record at {where}: {reason}.")

    try:
        # A record is gathered from what the file really holds: its length allocates nothing.
        for block in compressions.read_blocks(path, compression):
            held.append(block)
            held_bytes += len(block)
            if held_bytes < needed:
                continue
            data = b"".join(held)
            payloads, used, needed, fault = _split(data)
            offset, held, held_bytes = offset + used, [data[used:]], len(data) - used
            if payloads:
                yield payloads
            if fault == "length" and not offset:
                raise damaged("corrupted", _what_it_is_instead(data))
            if fault:
                raise damaged("corrupted", f"its {fault} fails the checksum")
            if (length := needed - FRAME_BYTES) > limits.RECORD_BYTES:
                raise damaged(
                    "oversized", f"its {length} bytes are past the limit of {limits.RECORD_BYTES}"
                )
    except compressions.DamagedStreamError as error:
        raise damaged("truncated" if error.is_cut else "corrupted", error.reason) from None
    if held_bytes >= _HEADER.size:
        length = needed - FRAME_BYTES
        present = min(held_bytes - _HEADER.size, length)
        raise damaged("truncated", f"the file ends after {present} of its {length} bytes")
    if held_bytes and not offset and compressions.detect(data := b"".join(held)):
        raise damaged("corrupted", _what_it_is_instead(data))
    if held_bytes:
        raise damaged("truncated", "the file ends inside its header")


def _split(data: bytes) -> tuple[list[bytes], int, int, str | None]:
    """The whole records, the bytes that they take, the bytes that the next needs, and its fault."""
    bounds, needed, fault = _bounds(data)
    payloads = [
        data[start + _HEADER.size : end - _CHECKSUM.size]
        for start, end in itertools.pairwise(bounds)
    ]
    places = np.array(bounds[1:], np.intp)[:, None] + np.arange(-_CHECKSUM.size, 0)
    stored = np.frombuffer(data, np.uint8)[places].view("<u4")[:, 0]
    if (bad := np.flatnonzero(stored != masked_crcs(payloads))).size:
        return payloads[: bad[0]], bounds[bad[0]], 0, "data"
    return payloads, bounds[-1], needed, fault


def _bounds(data: bytes) -> tuple[list[int], int, str | None]:
    """Where each whole record starts and the last ends; then the next one's size and fault."""
    bounds, position, size = [0], 0, len(data)
    lengths: dict[bytes, int] = {}  # most files have few, and each is checked once
    while (start := position + _HEADER.size) <= size:
        header = data[position:start]
        length = lengths.get(header)
        if length is None:
            if not starts_with_record(header):
                return bounds, 0, "length"
            length = lengths[header] = _HEADER.unpack(header)[0] + FRAME_BYTES
        position += length
        if position > size:
            return bounds, length, None
        bounds.append(position)
    return bounds, _HEADER.size, None


def _what_it_is_instead(start: bytes) -> str:
    if kind := compressions.detect(start[:256]):
        return f"the file is compressed, so read it with the compression type {kind}"
    if all(byte >= 0x20 or byte in b"\t\r\n" for byte in start[:64]):
        return f"this is text and not a TFRecord file: it begins {start[:40]!r}"
    return "this is not a TFRecord file, or its start is damaged"
