"""Unsigned integers in seven-bit groups, lowest first, as protocol buffers write them."""

_LONGEST = 10  # bytes, for 64 bits


def encode(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def decode(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """Read `count` integers, and return them with the position after the last."""
    values = []
    for _ in range(count):
        value = 0
        for index, byte in enumerate(data[position : position + _LONGEST]):
            value |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                break
        else:
            raise ValueError(f"the integer at byte {position} has no end")
        values.append(value)
        position += index + 1
    return values, position
