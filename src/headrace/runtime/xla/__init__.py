"""The compiling executor. Importing it loads JAX, so that waits until something is hot."""

import importlib
import sys
import threading
from typing import Any

import numpy as np

from headrace.base import allocator
from headrace.base.uninterrupted import uninterrupted


def _load_jax() -> None:
    """JAX calls `np.random.rand` as it loads, which would move the program's seeded generator.

    Putting the state back afterwards would rewind the draws of other threads.
    """
    loader, shared = threading.get_ident(), np.random.rand

    def rand(*shape: int) -> Any:
        is_jax = is_loading and threading.get_ident() == loader
        return np.random.RandomState().rand(*shape) if is_jax else shared(*shape)

    try:
        is_loading, np.random.rand = True, rand
        with allocator.collection_paused():
            importlib.import_module("jax")
    finally:
        is_loading, np.random.rand = False, shared


if "jax" not in sys.modules:  # half of it, left by Ctrl-C, could not be loaded again
    uninterrupted("jax", _load_jax)
