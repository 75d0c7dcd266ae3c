"""Running sums and products along one axis."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from headrace.native.kernels import kernel
from headrace.native.launching import launcher

_COMBINE = {0: operator.add, 1: operator.mul}


@kernel
def _scan(
    start: Any,
    stop: Any,
    x: Any,
    out: Any,
    length: Any,
    width: Any,
    direction: Any,
    lag: Any,
    *,
    form: Any,
) -> None:
    """Each row of the result is the one before it, with the row of `x` that is `lag` behind."""
    neutral, lanes = form
    step, last = direction * width, width - (lanes or 1)
    for number in range(start, stop):
        first = (number * length + int(direction < 0) * (length - 1)) * width
        for at in range(width):
            out[first + at] = neutral if lag else x.load(first + at)
        if width == 1:
            total = out.load(first)
            for row in range(1, length):
                total = _COMBINE[neutral](total, x.load(first + (row - lag) * step))
                out[first + row * step] = total
            continue
        for row in range(1, length):
            before, given = out[first + (row - 1) * step :], x[first + (row - lag) * step :]
            for column in range(0, width, lanes or 1):
                pair = [part.load(min(column, last), lanes) for part in (before, given)]
                before[step + min(column, last)] = _COMBINE[neutral](*pair)


def running(
    x: np.ndarray, axis: int, neutral: int, is_exclusive: bool, is_reversed: bool
) -> np.ndarray:
    """The sums if `neutral` is 0, and the products if it is 1. `x` is not empty."""
    on, length, width = launcher(x), x.shape[axis], math.prod(x.shape[axis + 1 :])
    out = on.empty(x.shape, x.dtype)
    arguments = on.contiguous(x), out, length, width, 1 - 2 * is_reversed, int(is_exclusive)
    form = neutral, 8 if width >= 8 else 0
    on.spread(_scan, x.size // (length * width), x.size, *arguments, form=form)
    return out
