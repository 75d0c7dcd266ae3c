"""How a function makes room for its kernels and calls them, so that a lazy program can too."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import pool


class Launcher:
    """This one works at once, on NumPy's arrays. An array that it makes is for the next kernel."""

    empty: Any = staticmethod(np.empty)
    zeros: Any = staticmethod(np.zeros)
    full: Any = staticmethod(np.full)
    contiguous: Any = staticmethod(np.ascontiguousarray)
    #: It gives other than zero if the kernel fails.
    spread: Any = staticmethod(pool.spread)


_NOW = Launcher()


def launcher(*arrays: Any) -> Launcher:
    """A lazy one, if any of the arrays is lazy."""
    for array in arrays:
        if hasattr(array, "launcher"):
            return array.launcher()
    return _NOW
