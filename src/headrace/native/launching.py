"""How a function makes room for its kernels and calls them, so that a lazy program can too."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import functions, pool


class Launcher:
    """This one works at once, on NumPy's arrays. An array that it makes is for the next kernel."""

    empty: Any = staticmethod(np.empty)
    zeros: Any = staticmethod(np.zeros)
    full: Any = staticmethod(np.full)
    contiguous: Any = staticmethod(np.ascontiguousarray)
    #: The same elements. A lazy program shares no work on them with work on the original.
    distinct: Any = staticmethod(np.asarray)
    #: It gives other than zero if the kernel fails.
    spread: Any = staticmethod(pool.spread)


_NOW = Launcher()


def launcher(*arrays: Any) -> Launcher:
    """A lazy one, if any of the arrays is lazy."""
    for array in arrays:
        if hasattr(array, "launcher"):
            return array.launcher()
    return _NOW


def block_lanes(length: Any, dtype: Any, most_vectors: int = 1) -> int:
    """How many of a row's elements to take at once, if its last block may overlap the one before.

    A length that varies is only compared, so that one program serves a range of them.
    """
    vector = functions.lanes(dtype)
    lanes = vector * most_vectors
    if type(length) is not int:
        while lanes > max(length, 1):
            lanes //= 2
        return lanes
    if length <= vector:
        return length
    vectors = -(-length // vector)
    blocks = max(-(-vectors // most_vectors), 2 if length % vector else 1)
    return -(-vectors // blocks) * vector
