"""Arrays that begin on a cache line, which XLA uses where they are instead of copying them."""

from __future__ import annotations

from typing import Any

import numpy as np

_ALIGNMENT = 64
#: Constants of this many bytes are made aligned.
WORTH_ALIGNING = 1 << 20


class _Room(np.ndarray[Any, Any]):
    """Being of another class, it makes the array inside it the base of that array's views."""


def aligned_copy(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    dtype = np.dtype(dtype or array.dtype)
    room = _Room(array.size * dtype.itemsize + _ALIGNMENT, np.uint8)
    copy = np.ndarray(array.shape, dtype, room, -room.ctypes.data % _ALIGNMENT)
    copy[...] = array
    return copy


def is_aligned(array: np.ndarray) -> bool:
    return not array.ctypes.data % _ALIGNMENT


def owns_memory(array: np.ndarray) -> bool:
    return array.flags.owndata or type(array.base) is _Room
