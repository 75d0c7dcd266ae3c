"""Writing into the buffer of a JAX array on the CPU, so that executors share a variable's memory.

JAX gives only read-only views. A variable's array is its cell's alone, though, so the cell may put
it aside, change its memory through NumPy, and take it up again for the next compiled step.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

import numpy as np

from headrace.base import alignment


class _Loan(ctypes.Array[ctypes.c_char]):
    """The memory from some address on. It keeps the array that owns it alive."""

    _type_, _length_ = ctypes.c_char, sys.maxsize
    lender: tuple[Any, Any]


def borrow(array: Any, device: Any) -> np.ndarray | None:
    """A writable view of `array`, which nothing else may use until the view is dropped.

    None unless its other views would hold a reference to it, by which its cell could count them.
    """
    try:
        with memoryview(array) as memory:  # waits until it is computed
            if not memory.c_contiguous or not memory.nbytes:
                return None
    except (BufferError, TypeError):  # on an accelerator, on several devices, or of bfloat16
        return None
    loan: Any = _Loan.from_address(array.unsafe_buffer_pointer())
    loan.lender = array, device
    return np.ndarray(array.shape, array.dtype, loan)


def lender(value: np.ndarray) -> tuple[Any, Any] | None:
    """The arguments of the `borrow` that gave `value`, if one did."""
    base: Any = value.base
    return base.lender if type(base) is _Loan else None


def is_whole(value: np.ndarray) -> bool:
    """Whether every other view of its memory holds a reference to `value`."""
    return alignment.owns_memory(value) or lender(value) is not None
