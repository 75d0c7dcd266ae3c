"""The usual PNG: whole bytes for each sample, not interlaced, and with no transparent colour."""

from __future__ import annotations

import struct
import zlib
from typing import Any

import numpy as np
from isal import isal_zlib  # it inflates twice as fast as zlib

from headrace import native
from headrace.native import code
from headrace.native.code import BYTE, Type, Value

_HEADER, _CHUNK = struct.Struct(">12x4sIIBB3s"), struct.Struct(">I4s")
_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}  # by colour type


def _paeth(left: Value, above: Value, corner: Value) -> Value:
    """Whichever is nearest to `left + above - corner`, the earlier of equals."""
    rise, run = above - corner, left - corner
    to_left, to_above, to_corner = abs(rise), abs(run), abs(rise + run)
    other = native.select(to_above <= to_corner, above, corner)
    return native.select((to_left <= to_above) & (to_left <= to_corner), left, other)


#: What each filter predicts a byte from, by its number.
_PREDICTIONS = [
    lambda left, above, corner: 0,
    lambda left, above, corner: left,
    lambda left, above, corner: above,
    lambda left, above, corner: (left + above) >> 1,
    _paeth,
]


@native.kernel
def _unfilter(lines: Any, length: Any, target: Any, *, pixel: int) -> Any:
    """`target` begins with a row of zeros. Both have eight spare bytes. It says if all is well."""
    lanes = 4 if pixel <= 4 else 8
    for y in range((len(lines) - 8) // (length + 1)):
        line, out = lines[y * (length + 1) + 1 :], target[(y + 1) * (length + 8) :]
        if line[-1] >= len(_PREDICTIONS):
            return False
        for number, predict in enumerate(_PREDICTIONS):
            if line[-1] == number:
                left = corner = code.constant(0, Type(np.dtype("int16"), lanes))
                for i in range(0, length, pixel):
                    above = out.load(i - length - 8, lanes).to(np.int16)
                    left = (line.load(i, lanes).to(np.int16) + predict(left, above, corner)) & 255
                    corner = above
                    out.store(i, left.to(BYTE))
    return True


def _chunks(data: bytes) -> dict[bytes, list[memoryview]] | None:
    """Those before the end, by name. None if one is cut or damaged."""
    view, at = memoryview(data), 8
    chunks: dict[bytes, list[memoryview]] = {}
    while at + 12 <= len(data):
        size, name = _CHUNK.unpack_from(data, at)
        end = at + 8 + size
        if name == b"IEND":
            return chunks
        # The pixels have zlib's own checksum.
        if name != b"IDAT" and zlib.crc32(view[at + 4 : end]).to_bytes(4) != data[end : end + 4]:
            return None
        chunks.setdefault(name, []).append(view[at + 8 : end])
        at = end + 4
    return None


def plain_pixels(data: bytes, most_pixels: float) -> np.ndarray | None:
    """`[height, width, channels]` of uint8 or uint16. None for any other file, or a damaged one."""
    if len(data) < _HEADER.size or not (chunks := _chunks(data)) or b"tRNS" in chunks:
        return None
    name, width, height, bits, color, methods = _HEADER.unpack_from(data)
    if name != b"IHDR" or any(methods) or color not in _CHANNELS:
        return None
    if (
        bits not in ((8,) if color == _PALETTE else (8, 16))
        or not 0 < width * height <= most_pixels
    ):
        return None
    pixel = _CHANNELS[color] * bits // 8
    length, inflater = width * pixel, isal_zlib.decompressobj()
    try:
        lines = inflater.decompress(b"".join(chunks.get(b"IDAT", ())), height * (length + 1) + 1)
    except isal_zlib.error:  # type: ignore[misc]  # its stub makes the class an instance
        return None
    if len(lines) != height * (length + 1) or not inflater.eof:
        return None
    rows = np.zeros((height + 1, length + 8), BYTE)
    if not _unfilter(np.frombuffer(lines + bytes(8), BYTE), length, rows, pixel=pixel):
        return None
    samples = rows[1:, :length]
    if color == _PALETTE:
        colors = b"".join(chunks.get(b"PLTE", ()))
        palette = np.frombuffer(colors[:768].ljust(768, b"\0"), BYTE).reshape(256, 3)
        return palette.take(samples, 0) if colors else None
    samples = samples.view(">u2").astype(np.uint16) if bits == 16 else samples.copy()
    return samples.reshape(height, width, -1)
