"""Counting values into equal bins."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import memory, pool
from headrace.native.code import select
from headrace.native.kernels import kernel

_LANES = 8
_CHUNK = 1 << 16


@kernel
def _count(
    start: Any, stop: Any, values: Any, low: Any, width: Any, counts: Any, size: Any
) -> None:
    own, bins, end = counts[start * size :], memory.stack(_LANES, np.int32), stop * _CHUNK
    for first in range(start * _CHUNK, min(end, len(values)), _LANES):
        x = values.load(first, _LANES, memory.first_lanes(len(values) - first, _LANES))
        places = select(x > low.load(0), x - low.load(0), 0).to(np.float64) / width
        bins[0] = select(places < size - 1, select(places > 0, places, 0), size - 1).to(np.int32)
        for lane in range(min(_LANES, len(values) - first)):
            own[bins[lane]] += 1


def binned(values: np.ndarray, low: Any, width: Any, size: int) -> np.ndarray | None:
    """Values outside go to the first or the last of the `size` bins. None if those are many."""
    if size > _CHUNK:
        return None
    chunks = -(-values.size // _CHUNK)
    counts, least = np.zeros((chunks, size), np.int64), np.array(low, values.dtype)
    arguments = np.ascontiguousarray(values), least, float(width), counts, size
    pool.spread(_count, chunks, 4 * values.size, *arguments)
    return counts.sum(0)
