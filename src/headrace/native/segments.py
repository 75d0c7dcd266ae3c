"""Combining rows by index: segment reductions, and the product of a sparse matrix."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from headrace.native import functions, pool
from headrace.native.kernels import kernel
from headrace.native.launching import launcher

_COMBINE = {
    "add": operator.add,
    "mul": operator.mul,
    "max": functions.maximum,
    "min": functions.minimum,
}
#: The vector for a row of each width. LLVM cuts one that the processor has no register for.
_LANES = (0, 0, 2, 2, 4, 4, 4, 4, 8, 8, 8, 8, 8, 8, 8, 8, 16)


@kernel
def _combine(
    start: Any,
    stop: Any,
    out: Any,
    data: Any,
    targets: Any,
    sources: Any,
    weights: Any,
    entries: Any,
    height: Any,
    rows: Any,
    width: Any,
    parts: Any,
    *,
    form: Any,
) -> Any:
    """Each part reads all the entries, and does those for its own rows, in order."""
    mode, lanes, step, is_chosen, is_weighted, is_sorted = form
    first, end, last = height * start // parts, height * stop // parts, width - (lanes or 1)
    for entry in range(entries):
        target = targets[entry * step]
        if first <= target < end:
            if is_sorted and entry and target < targets[entry - 1]:
                return 1
            source = sources[entry * step] if is_chosen else entry
            if source < 0 or source >= rows:
                return 1
            total, row = out[target * width :], data[source * width :]
            weight = weights.load(entry) if is_weighted else 1
            # The last vector may overlap the one before it, so it is read first.
            tail = _COMBINE[mode](total.load(last, lanes), row.load(last, lanes) * weight)
            for at in range(0, last, lanes or 1):
                total[at] = _COMBINE[mode](total.load(at, lanes), row.load(at, lanes) * weight)
            total[last] = tail
        elif target < 0 or target >= height:
            return 1
    return 0


def combined(
    data: np.ndarray,
    height: int,
    targets: np.ndarray,
    sources: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    step: int = 1,
    mode: str = "add",
    is_sorted: bool = False,
) -> np.ndarray | None:
    """`out[targets[i]] += weights[i] * data[sources[i]]`, or as `mode` says, in `height` rows.

    The indices are vectors, of which every `step`th counts, and the rest must be as
    many. It gives None if an index is outside its array, or the rows are empty, or `targets` was
    to be sorted and is not.
    """
    (rows, *row), entries = data.shape, (targets.size + (step - 1)) // step
    if not (width := math.prod(row)):
        return None
    assert rows == entries if sources is None else sources.size > (entries - 1) * step
    assert weights is None or weights.size == entries
    on = launcher(data, targets, sources, weights)
    if mode == "add":
        out = on.zeros((height, *row), data.dtype)
    else:
        limits: Any = (np.finfo if data.dtype.kind == "f" else np.iinfo)(data.dtype)
        neutral = {"mul": 1, "max": limits.min, "min": limits.max}[mode]
        out = on.full((height, *row), neutral, data.dtype)
    parts = min(pool.thread_count(), width // 8 + 1)
    form = mode, _LANES[min(width, 16)], step, sources is not None, weights is not None, is_sorted
    given = [0 if x is None else on.contiguous(x) for x in (data, targets, sources, weights)]
    sizes, work = (entries, height, rows, width, parts), entries * width // 2
    return None if on.spread(_combine, parts, work, out, *given, *sizes, form=form) else out


@kernel
def _divide(out: Any, data: Any, ids: Any, counts: Any, width: Any, *, form: Any) -> Any:
    divisor, lanes = form
    for entry in range(len(ids)):
        if ids[entry] < 0 or ids[entry] >= len(counts):
            return 1
        counts[ids[entry]] += 1
    for number in range(len(counts)):
        row, result, last = data[number * width :], out[number * width :], width - (lanes or 1)
        count = data.dtype.type(max(counts[number], 1))
        scale = functions.sqrt(count) if divisor == "root" else count
        for at in range(0, width, lanes or 1):
            result[min(at, last)] = row.load(min(at, last), lanes) / scale
    return 0


def averaged(data: np.ndarray, ids: np.ndarray, divisor: str) -> np.ndarray | None:
    """Rows of floats over the "count" of the `ids` that name each, if any, or over its "root".

    It gives None if an id is outside, or there is no element.
    """
    if not data.size:
        return None
    on = launcher(data, ids)
    out, counts = on.empty(data.shape, data.dtype), on.zeros(data.shape[:1], np.int64)
    given, width = (on.contiguous(data), on.contiguous(ids)), math.prod(data.shape[1:])
    form = divisor, _LANES[min(width, 16)]
    return None if on.spread(_divide, 1, 0, out, *given, counts, width, form=form) else out
