"""The distinct values of a vector, by hashing."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native.kernels import kernel
from headrace.native.launching import launcher
from headrace.native.ordering import key_of

_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _number(x: Any, table: Any, values: Any, numbers: Any, *, is_padded: bool) -> Any:
    count = 0
    for at in range(len(x)):
        value = x.load(at)
        mixed = key_of(value).view(np.uint64) * _SCRAMBLER
        slot = int(((mixed ^ mixed >> 32) * _SCRAMBLER >> 32) * len(table) >> 32)
        while table[slot] and values.load(table[slot] - 1) != value and value == value:
            slot = slot + 1 if slot + 1 < len(table) else 0
        if table[slot] and value == value:
            numbers[at] = table[slot] - 1
            if is_padded:
                values[at] = x.load(0)
        else:
            number = at if is_padded else count
            values[number], numbers[at] = value, number
            count += 1
            if value == value:
                table[slot] = number + 1
    return 0 if is_padded else count


def numbered(x: np.ndarray, is_padded: bool = False) -> tuple[np.ndarray, np.ndarray] | None:
    """The values in the order first seen, and each element's place among them. No NaNs are equal.

    If padded, a value stays where it was first seen, and the first stands in for each repeat.
    It gives None if int32 cannot number them.
    """
    if x.size >= 2**30:
        return None
    on = launcher(x)
    values, numbers = on.empty(x.shape, x.dtype), on.empty(x.shape, np.int32)
    table = on.zeros((4 * x.size,), np.int32)
    count = on.spread(_number, 1, 0, on.contiguous(x), table, values, numbers, is_padded=is_padded)
    return values if is_padded else values[:count], numbers
