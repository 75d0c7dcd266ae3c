"""The checksum of every TensorFlow file format: CRC-32C, masked."""

from typing import Any

import google_crc32c
import numpy as np

_MASK_DELTA = 0xA282EAD8


def extend(crc: int, data: Any) -> int:
    """The unmasked checksum after `data`, which is bytes or a contiguous array of uint8."""
    return google_crc32c.extend(crc, data)


def mask(crc: Any) -> Any:
    """The stored form, which keeps a checksum of data that holds checksums meaningful."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def masked_crc(data: Any) -> int:
    return mask(google_crc32c.value(data))


def masked_crcs(payloads: list[bytes]) -> np.ndarray:
    return mask(np.fromiter(map(google_crc32c.value, payloads), np.uint64, len(payloads)))
