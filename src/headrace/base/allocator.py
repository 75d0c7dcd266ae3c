"""Keeps the memory managers, glibc's and Python's, from work that would be wasted."""

import contextlib
import ctypes
import functools
import gc
import os
import platform
from collections.abc import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_USERS_SETTINGS = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES")


@functools.cache
def keep_freed_memory() -> None:
    """Has glibc keep the buffers that a step frees, since the next step needs the same again.

    Only under `headrace run`: a library must leave its host's settings alone.
    """
    is_ours = os.environ.get("HEADRACE_RUN") and not any(map(os.environ.get, _USERS_SETTINGS))
    if is_ours and platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_MMAP_THRESHOLD, 32 << 20)
        set_option(_TRIM_THRESHOLD, 256 << 20)


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """For making many objects that last. Each collection would search the whole graph in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
