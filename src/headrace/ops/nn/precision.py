"""Sums that keep their accuracy, for the kernels of this family."""

from __future__ import annotations

import numpy as np

from headrace.graph import Array, Namespace
from headrace.ops.common import widened


def total(xp: Namespace, x: Array, axes: tuple[int, ...]) -> Array:
    """A sum over many rows. NumPy adds rows one by one, which float32 does not survive."""
    x = widened(x)
    if xp.traced or x.dtype != np.float32:
        return xp.sum(x, axes, dtype=x.dtype)
    return x.sum(axes, dtype=np.float64).astype(np.float32)
