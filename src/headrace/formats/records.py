"""TFRecord framing: a length, its checksum, the payload, and the payload's checksum."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from headrace.base import errors, files
from headrace.formats.crc import masked_crc

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_LARGEST_READ = 1 << 24  # so that a length from a cut file allocates no more than is there


def frame(payload: bytes) -> bytes:
    """One record, ready to be appended to a file."""
    length = struct.pack("<Q", len(payload))
    checksums = _CHECKSUM.pack(masked_crc(length)), _CHECKSUM.pack(masked_crc(payload))
    return b"".join([length, checksums[0], payload, checksums[1]])


def read_records(path: files.AnyPath) -> Iterator[bytes]:
    """The payloads of an uncompressed file."""
    with files.reporting_errors(path), files.open_file(path) as stream:
        yield from read_stream(stream, files.as_path(path))


def read_stream(stream: BinaryIO, name: str) -> Iterator[bytes]:
    """The payloads of a buffered stream. Damage is a DataLossError, after the sound records."""
    offset = 0

    def damaged(kind: str, reason: str) -> errors.OpError:
        return errors.DataLossError.of(f"{kind} record at {offset} in {name}: {reason}.")

    while header := stream.read(_HEADER.size):
        if len(header) < _HEADER.size:
            raise damaged("truncated", "the file ends inside its header")
        length, checksum = _HEADER.unpack(header)
        if checksum != masked_crc(header[:8]):
            reason = "its length fails the checksum" if offset else _what_it_is_instead(header)
            raise damaged("corrupted", reason)
        payload = stream.read(length) if length <= _LARGEST_READ else _read_long(stream, length)
        footer = stream.read(_CHECKSUM.size)
        if len(footer) < _CHECKSUM.size:
            raise damaged("truncated", f"the file ends after {len(payload)} of its {length} bytes")
        if _CHECKSUM.unpack(footer)[0] != masked_crc(payload):
            raise damaged("corrupted", "its data fails the checksum")
        yield payload
        offset += _HEADER.size + length + _CHECKSUM.size


def _read_long(stream: BinaryIO, length: int) -> bytes:
    pieces = []
    while length and (piece := stream.read(min(length, _LARGEST_READ))):
        pieces.append(piece)
        length -= len(piece)
    return b"".join(pieces)


def _what_it_is_instead(start: bytes) -> str:
    if start.startswith(b"\x1f\x8b"):
        return "the file is compressed, so read it with the compression type GZIP"
    if start[0] == 0x78 and int.from_bytes(start[:2], "big") % 31 == 0:
        return "the file seems to be compressed, so read it with the compression type ZLIB"
    return "this is not a TFRecord file, or its start is damaged"
