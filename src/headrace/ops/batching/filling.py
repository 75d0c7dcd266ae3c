"""A column whose records come from several threads."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.ops.batching import columns


class Filling:
    """A function's result is packed into one array as it comes, while it is in the cache."""

    def __init__(self, size: int, is_result: bool) -> None:
        self._rows: list[Any] = [None] * size
        self._is_result = is_result
        self._arrays: list[np.ndarray] = []  # threads may each add one, but only the first is used

    def put(self, index: int, value: np.ndarray | None) -> None:
        if self._is_result and value is not None:
            if not self._arrays and value.shape:
                self._arrays.append(np.empty((len(self._rows), *value.shape), value.dtype))
            if self._arrays and value.shape == (place := self._arrays[0][index]).shape:
                place[...] = value
                value = place
        self._rows[index] = value

    def column(self) -> columns.Column | None:
        """That of the records that gave a value, if any did."""
        values = [value for value in self._rows if value is not None]
        if self._arrays and all(value.base is self._arrays[0] for value in values):
            return self._arrays[0]
        return columns.collected(values) if values else None
