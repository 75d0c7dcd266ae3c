"""Sums that keep their accuracy, for the kernels of this family."""

from __future__ import annotations

import numpy as np

from headrace.graph import Array, Namespace

HALVES = ("float16", "bfloat16")


def widen(x: Array) -> Array:
    """16-bit floats as float32: they are too short to accumulate in, and BLAS lacks them."""
    return x.astype(np.float32) if x.dtype.name in HALVES else x


def total(xp: Namespace, x: Array, axes: tuple[int, ...]) -> Array:
    """A sum over many rows. NumPy adds rows one by one, which float32 does not survive."""
    x = widen(x)
    if xp.traced or x.dtype != np.float32:
        return xp.sum(x, axes, dtype=x.dtype)
    return x.sum(axes, dtype=np.float64).astype(np.float32)
