"""The compiling executor. Importing it loads JAX, so that waits until something is hot."""

import gc
import importlib

import numpy as np


def _load_jax() -> None:
    """Loading JAX draws from NumPy's global generator, which the program may have seeded."""
    state = np.random.get_state(legacy=False)
    collects = gc.isenabled()
    gc.disable()  # it would search the whole graph several times, and find nothing
    try:
        importlib.import_module("jax")
    finally:
        if collects:
            gc.enable()
    np.random.set_state(state)


_load_jax()
