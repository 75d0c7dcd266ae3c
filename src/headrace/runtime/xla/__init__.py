"""The compiling executor. Importing it loads JAX, so that waits until something is hot."""

import importlib

import numpy as np

from headrace.base import allocator


def _load_jax() -> None:
    """Loading JAX draws from NumPy's global generator, which the program may have seeded."""
    state = np.random.get_state(legacy=False)
    with allocator.collection_paused():
        importlib.import_module("jax")
    np.random.set_state(state)


_load_jax()
