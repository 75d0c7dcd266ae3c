"""Keeps the memory managers, glibc's and Python's, from work that would be wasted."""

import contextlib
import ctypes
import functools
import gc
import os
import platform
from collections.abc import Iterator

from headrace.base import process

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_MOST_KEPT = 256 << 20
_largest_kept = 32 << 20
_USERS_SETTINGS = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES")


def keep_freed_memory() -> bool:
    """Has glibc keep the buffers that a step frees, since the next step needs the same again."""
    return process.is_ours() and _set_thresholds()


@functools.cache
def _set_thresholds() -> bool:
    if any(map(os.environ.get, _USERS_SETTINGS)) or platform.libc_ver()[0] != "glibc":
        return False
    set_option = ctypes.CDLL(None).mallopt
    set_option(_MMAP_THRESHOLD, _largest_kept)
    set_option(_TRIM_THRESHOLD, _MOST_KEPT)
    return True


def keep_blocks_of(size: int) -> None:
    """A compiled step's scratch memory is one block, which would be mapped anew each time."""
    global _largest_kept
    size += 1 << 20
    if _largest_kept < size <= _MOST_KEPT and keep_freed_memory():
        _largest_kept = size
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, size)  # refused before glibc 2.35


def give_back_freed_memory() -> None:
    """Around large work in a new thread, for which glibc would not reuse what others have freed."""
    if keep_freed_memory():
        ctypes.CDLL(None).malloc_trim(0)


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
