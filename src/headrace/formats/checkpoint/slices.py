"""The parts of a partitioned variable: how ops describe them, and the keys that store them."""

from __future__ import annotations

from typing import NamedTuple

from headrace.formats import protos

WHOLE_AXIS = -1

# The start and length of a part along each axis.
Extents = list[tuple[int, int]]


class Part(NamedTuple):
    full_shape: tuple[int, ...]
    offsets: tuple[int, ...]
    shape: tuple[int, ...]


def parse_part(spec: str) -> Part | None:
    """The part that `"5 3 0,2:-"` describes, or None for the empty string, which is the whole."""
    if not spec:
        return None
    try:
        *sizes, spans = spec.split()
        axes = []
        for size, span in zip(map(int, sizes), spans.split(":"), strict=True):
            start, length = (0, size) if span == "-" else map(int, span.split(","))
            if not 0 <= start <= start + length <= size:
                raise ValueError
            axes.append((size, start, length))
    except ValueError:
        raise ValueError(
            f"Cannot parse the slice {spec!r}. Give the whole shape, then a start and length "
            'within it, or a dash, for each axis: "5 3 0,2:-".'
        ) from None
    return Part(*zip(*axes, strict=True))


def extents_of(part: protos.TensorSliceProto) -> Extents:
    return [
        (extent.start, extent.length if extent.HasField("length") else WHOLE_AXIS)
        for extent in part.extent
    ]


def slice_key(name: str, extents: Extents) -> bytes:
    """An encoding that sorts bytewise as its values do."""
    escaped = name.encode().replace(b"\0", b"\0\xff")  # UTF-8 has no 0xff to escape
    rank = len(extents).to_bytes((len(extents).bit_length() + 7) // 8, "big")
    numbers = [_signed(number) for extent in extents for number in extent]
    return b"".join([b"\0", escaped, b"\0\1", bytes([len(rank)]), rank, *numbers])


def _signed(number: int) -> bytes:
    """A one bit for each byte, a zero bit, then the value; all inverted for a negative one."""
    if number < 0:
        return bytes(byte ^ 0xFF for byte in _signed(~number))
    size = number.bit_length() // 7 + 1
    return (((1 << size) - 1) << 7 * size | number).to_bytes(size, "big")
