"""Files that are GZIP or ZLIB as a whole, read in blocks of bounded size."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

from headrace.base import errors, files, logging
from headrace.base.compat import as_text

BLOCK_BYTES = 1 << 18
GZIP_OFFSET = 16  # added to the window bits, it asks zlib for gzip's header and trailer

_WINDOW_BITS = {"GZIP": zlib.MAX_WBITS + GZIP_OFFSET, "ZLIB": zlib.MAX_WBITS}
_FLUSH_MARK = b"\x00\x00\xff\xff"


class DamagedStreamError(errors.DataLossError):
    """Compressed data that is cut or corrupt. `offset` counts the sound bytes before it."""

    reason = ""
    is_cut = False
    offset = 0


def checked_type(compression: str | bytes | None) -> str:
    name = as_text(compression or "")
    if name and name not in _WINDOW_BITS:
        raise errors.InvalidArgumentError.of(
            f'Unsupported compression_type: {name!r}. Use "GZIP", "ZLIB", or "" for none.'
        )
    return name


def detect(start: bytes) -> str:
    """The compression that a file with these first bytes seems to have, or ""."""
    if start.startswith(b"\x1f\x8b\x08"):
        return "GZIP"
    is_zlib = len(start) > 1 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0
    return "ZLIB" if is_zlib and _inflates(start) else ""


def _inflates(start: bytes) -> bool:
    try:
        zlib.decompressobj().decompress(start, BLOCK_BYTES)
    except zlib.error:
        return False
    return True


def read_blocks(path: files.AnyPath, compression: str | bytes | None = "") -> Iterator[bytes]:
    """The content of a file, piece by piece. Damage is a DataLossError after the sound part."""
    kind = checked_type(compression)
    with files.reporting_errors(path), files.open_file(path) as stream:
        blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        yield from inflate(blocks, kind, files.as_path(path)) if kind else blocks


def inflate(blocks: Iterable[bytes], kind: str, name: str) -> Iterator[bytes]:
    """Decompress every member of a stream. `name` is for messages."""
    inflater, is_inside, offset, ending = zlib.decompressobj(_WINDOW_BITS[kind]), False, 0, b""

    def damaged(reason: str, is_cut: bool = False) -> DamagedStreamError:
        error = DamagedStreamError.of(f"Cannot decompress {name} past byte {offset}: {reason}.")
        error.reason, error.is_cut, error.offset = reason, is_cut, offset
        return error

    for number, block in enumerate(blocks):
        start, ending = block, (ending + block[-4:])[-4:]
        piece = b""
        while block or (is_inside and len(piece) == BLOCK_BYTES):
            if not is_inside and (number or block is not start):
                block = block.lstrip(b"\0")  # tape and block tools pad the end
                if not block:
                    break
            before, is_inside = inflater.copy(), True
            try:
                piece = inflater.decompress(block, BLOCK_BYTES)
            except zlib.error as error:
                piece = _sound_part(before, block)
                offset += len(piece)
                yield piece
                if not (number or offset) and (found := detect(start)) != kind:
                    raise damaged(_other_type(kind, found)) from None
                detail = str(error).rpartition(": ")[2]
                raise damaged(f"its {kind} data is corrupt ({detail})") from None
            offset += len(piece)
            if piece:
                yield piece
            block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if inflater.eof:
                inflater, is_inside = zlib.decompressobj(_WINDOW_BITS[kind]), False
    if is_inside and ending != _FLUSH_MARK:
        raise damaged(f"its {kind} data is cut short, or its writer was not closed", is_cut=True)
    if is_inside:
        logging.warning("%s was flushed but not closed by its writer: it may be incomplete.", name)


def _sound_part(inflater: zlib._Decompress, block: bytes) -> bytes:
    """zlib drops what it has made when it fails, so feed it a byte at a time."""
    pieces = []
    try:
        for position in range(len(block)):
            pieces.append(inflater.decompress(block[position : position + 1]))
    except zlib.error:
        pass
    return b"".join(pieces)


def _other_type(kind: str, found: str) -> str:
    if found:
        return f"it is {found} and not {kind} data, so read it with the compression type {found}"
    return f"it is not {kind} data, so read it with no compression type"
