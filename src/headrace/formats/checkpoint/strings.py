"""A string tensor in a data file: the lengths, a checksum of them, then the contents."""

import itertools
import struct

import numpy as np

from headrace.base.compat import as_bytes
from headrace.formats import crc, varint


def encode_strings(array: np.ndarray) -> tuple[list[bytes], int]:
    """The pieces to write, and the entry's unmasked checksum."""
    strings = [as_bytes(string) for string in array.flat]
    lengths = [len(string) for string in strings]
    checksum = _lengths_checksum(lengths)
    stored = struct.pack("<I", crc.mask(checksum))
    pieces = [b"".join(map(varint.encode, lengths)), stored, *strings]
    for piece in pieces[1:]:
        checksum = crc.extend(checksum, piece)
    return pieces, checksum


def decode_strings(content: bytes, count: int) -> tuple[np.ndarray, int]:
    """The flat array, and the unmasked checksum that its entry should have."""
    lengths, position = varint.decode(content, 0, count)
    if position + 4 + sum(lengths) != len(content):
        raise ValueError("the lengths of its strings do not add up")
    bounds = itertools.accumulate(lengths, initial=position + 4)
    array = np.array([content[start:end] for start, end in itertools.pairwise(bounds)], object)
    rest = np.frombuffer(content, np.uint8, offset=position)
    return array, crc.extend(_lengths_checksum(lengths), rest)


def _lengths_checksum(lengths: list[int]) -> int:
    """Taken over fixed-width integers, although the file holds varints."""
    fixed = b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)
    return crc.extend(0, fixed)
