"""Tensors that tell how much of the host's memory this process uses, in bytes."""

from __future__ import annotations

import resource
import sys
from collections.abc import Callable

import numpy as np
import psutil

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.ops.python_call import py_func


def _reading(name: str, measure: Callable[[], int]) -> Tensor:
    reading = py_func(lambda: np.int64(measure()), [], dtypes.int64, name=name)
    reading.set_shape([])
    return reading


def _resident() -> int:
    return psutil.Process().memory_info().rss


def _peak() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return max(_resident(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)


def BytesInUse() -> Tensor:
    """The resident memory now."""
    return _reading("BytesInUse", _resident)


def MaxBytesInUse() -> Tensor:
    """The most resident memory so far."""
    return _reading("MaxBytesInUse", _peak)


def BytesLimit() -> Tensor:
    """The machine's memory."""
    return _reading("BytesLimit", lambda: psutil.virtual_memory().total)
