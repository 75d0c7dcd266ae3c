"""The table file: byte strings under sorted keys, in checksummed blocks.

A V2 checkpoint's index is one, and so is a whole V1 checkpoint.
"""

import itertools
import os
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from headrace.base import errors, files
from headrace.formats import varint
from headrace.formats.crc import masked_crc

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER = struct.Struct("<BI")  # compression type, checksum
_BLOCK_SIZE = 256 * 1024
_RESTART_INTERVAL = 16  # entries between those whose key is written in full

Entry = tuple[bytes, bytes]


def write_table(stream: BinaryIO, entries: Mapping[bytes, bytes]) -> None:
    position = 0

    def write_block(block: list[Entry], restart_interval: int) -> bytes:
        """Returns the block's handle: its offset and size."""
        nonlocal position
        content = _encode_block(block, restart_interval)
        stream.write(content + _TRAILER.pack(0, masked_crc(content + b"\0")))
        handle = varint.encode(position) + varint.encode(len(content))
        position += len(content) + _TRAILER.size
        return handle

    blocks = _split_into_blocks(sorted(entries.items()))
    index = [(block[-1][0], write_block(block, _RESTART_INTERVAL)) for block in blocks]
    handles = write_block([], 1) + write_block(index, 1)  # the first is the unused meta-index
    stream.write(handles.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC)


def is_table(path: str) -> bool:
    with files.reporting_errors(path), files.open_file(path) as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(_MAGIC)))
        return stream.read() == _MAGIC


def read_table(path: str) -> Iterator[Entry]:
    """The entries in key order, read a block at a time."""
    with files.reporting_errors(path), files.open_file(path) as stream:
        try:
            yield from _read_entries(stream)
        except (ValueError, struct.error) as error:
            raise errors.DataLossError.of(f"Unable to open table file {path}: {error}.") from None


def _split_into_blocks(entries: list[Entry]) -> Iterator[list[Entry]]:
    start = size = 0
    for end, (key, value) in enumerate(entries, 1):
        size += len(key) + len(value)
        if size >= _BLOCK_SIZE or end == len(entries):
            yield entries[start:end]
            start, size = end, 0


def _encode_block(entries: list[Entry], restart_interval: int) -> bytes:
    content = bytearray()
    restarts = [0]
    previous = b""
    for index, (key, value) in enumerate(entries):
        if index and index % restart_interval == 0:
            restarts.append(len(content))
            previous = b""
        pairs = zip(previous, key, strict=False)
        shared = sum(itertools.takewhile(bool, (old == new for old, new in pairs)))
        content += b"".join(map(varint.encode, (shared, len(key) - shared, len(value))))
        content += key[shared:] + value
        previous = key
    return bytes(content) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))


def _read_entries(stream: BinaryIO) -> Iterator[Entry]:
    file_size = stream.seek(0, os.SEEK_END)
    if file_size < _FOOTER_SIZE:
        raise ValueError(f"file is too short to be an sstable ({file_size} bytes): it was cut")
    stream.seek(file_size - _FOOTER_SIZE)
    footer = stream.read(_FOOTER_SIZE)
    if not footer.endswith(_MAGIC):
        raise ValueError(
            "not an sstable (bad magic number): it was cut short, or is another kind of file"
        )

    def read_block(offset: int, size: int) -> Iterator[Entry]:
        if offset + size + _TRAILER.size > file_size:
            raise ValueError(f"a block at byte {offset} runs past the end: the file is corrupt")
        stream.seek(offset)
        content = stream.read(size + 1)
        if struct.unpack("<I", stream.read(4))[0] != masked_crc(content):
            raise ValueError(f"block checksum mismatch at byte {offset}: the file is corrupt")
        if content[size]:
            raise ValueError("its blocks are compressed, which TensorFlow's writers never do")
        return _decode_block(content, size)

    (_, _, index_offset, index_size), _ = varint.decode(footer, 0, 4)
    if index_offset + index_size + _TRAILER.size != file_size - _FOOTER_SIZE:
        raise ValueError("the footer does not point to the index: the file is corrupt")
    for _, handle in read_block(index_offset, index_size):
        yield from read_block(*varint.decode(handle, 0, 2)[0])


def _decode_block(content: bytes, size: int) -> Iterator[Entry]:
    (restart_count,) = struct.unpack_from("<I", content, size - 4)
    end = size - 4 * (restart_count + 1)
    position, key = 0, b""
    while position < end:
        (shared, key_size, value_size), position = varint.decode(content, position, 3)
        key = key[:shared] + content[position : position + key_size]
        position += key_size + value_size
        yield key, content[position - value_size : position]
