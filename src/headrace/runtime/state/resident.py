"""Values that stay on an accelerator between the stages of a run, until the host needs them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

#: False until there has been one, so that a process without accelerators need not look for any.
may_exist = False


class Resident:
    """A JAX array, which may have been padded at the end of each axis to more than `shape`."""

    def __init__(self, array: Any, shape: tuple[int, ...]) -> None:
        global may_exist
        may_exist = True
        self.array, self.shape, self.dtype = array, shape, array.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def fetched(self) -> np.ndarray:
        """JAX keeps the copy, for the next that asks."""
        inside: Any = (*map(slice, self.shape), ...)
        return np.asarray(self.array)[inside]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.fetched, dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        return self.fetched[key]

    def __bool__(self) -> bool:
        return bool(self.fetched)

    def tobytes(self) -> bytes:
        return self.fetched.tobytes()


def on_host(values: list[Any]) -> list[Any]:
    if not may_exist:
        return values
    return [value.fetched if isinstance(value, Resident) else value for value in values]
