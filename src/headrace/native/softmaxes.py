"""Softmax and its cross-entropies, with each row finished while it is in the cache.

A vector holds neighbouring classes of one row or, where rows are short, one class of several rows.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from headrace.native import code, functions, memory
from headrace.native.code import DOUBLE, Value, select
from headrace.native.kernels import kernel
from headrace.native.launching import launcher
from headrace.native.translator import routine

#: Up to this many classes, folding the lanes of a vector costs more than turning the rows round.
_FEW_CLASSES = 32
_COLUMN = np.dtype("int32")


def _greater(x: Value, y: Value) -> Value:
    """It may lose a NaN, which reaches the sum in any case."""
    return select(x > y, x, y)


def _gathered(source: Any, places: Any) -> Value:
    return code.vector([source.load(place) for place in places])


def _scatter(target: Any, places: Any, values: Value) -> None:
    for lane, place in enumerate(places):
        target[place] = values.lane(lane)


@routine
def _normalise(
    x: Any, labels: Any, out: Any, losses: Any, rows: Any, classes: Any, how: str, lanes: int
) -> None:
    """`rows` has one row, or one for each lane. The last vector of a long row overlaps."""
    is_short = len(rows) > 1
    starts, columns = [row * classes for row in rows], code.counting(_COLUMN, range(lanes))
    room, length = _FEW_CLASSES * lanes, classes * lanes if is_short else classes
    logits, powers = [memory.stack(room, x.dtype) if is_short else a[starts[0] :] for a in (x, out)]
    if is_short:
        for column in range(classes):
            logits[column * lanes] = _gathered(x[column:], starts)
    last = length - lanes
    best = logits.load(last, lanes)
    for at in range(0, last, lanes):
        best = _greater(logits.load(at, lanes), best)
    greatest = best if is_short else best.folded(_greater)

    partial = memory.zeros(x.dtype if is_short else DOUBLE, lanes)
    for block in range(0, length, lanes):
        for at in [block if is_short else min(block, last)]:
            powers[at] = power = functions.exp(logits.load(at, lanes) - greatest)
            partial += power if is_short else select(columns >= np.int32(block - at), power, 0)
    total = partial if is_short else partial.folded(operator.add).to(x.dtype)
    logarithm = None if how == "softmax" else functions.log(total.spread(lanes))

    label = None if how != "sparse" else _gathered(labels, rows * (lanes // len(rows))).to(_COLUMN)
    final, loss = powers.load(last, lanes), memory.zeros(partial.dtype, lanes)
    for block in range(0, length, lanes):
        for at in [block if is_short else min(block, last)]:
            column, shifted = int(np.uint64(at) // lanes), logits.load(at, lanes) - greatest
            # Where the last vector overlaps, results have replaced the powers.
            result = (
                shifted - logarithm if how == "log"
                else select(at == last, final, powers.load(at, lanes)) / total
            )  # fmt: skip
            if how == "sparse":
                is_label = label == (np.int32(column) if is_short else columns + np.int32(at))
                result -= select(is_label, x.dtype.type(1), 0)
                term = select(is_label, logarithm - shifted, 0)
            elif how == "dense":
                share = (
                    _gathered(labels[column:], starts) if is_short
                    else labels.load(starts[0] + at, lanes)
                )  # fmt: skip
                result -= share
                term = share * (logarithm - shifted)
            if how in ("sparse", "dense"):
                loss += term if is_short else select(columns >= np.int32(block - at), term, 0)
            if is_short:
                _scatter(out[column:], starts, result)
            else:
                powers[at] = result
    if how in ("sparse", "dense"):
        _scatter(losses, rows, loss if is_short else loss.folded(operator.add).spread(lanes))


@kernel
def _by_rows(
    start: Any, stop: Any, x: Any, labels: Any, out: Any, losses: Any, classes: Any,
    *, how: str, is_short: bool | None, lanes: int
) -> None:  # fmt: skip
    """With None it has code for both lengths."""
    if classes <= _FEW_CLASSES if is_short is None else is_short:
        for first in range(start, stop, lanes):
            rows = [min(first + lane, stop - 1) for lane in range(lanes)]
            _normalise(x, labels, out, losses, rows, classes, how, lanes)
    else:
        for row in range(start, stop):
            _normalise(x, labels, out, losses, [row], classes, how, lanes)


def _launched(how: str, logits: Any, labels: Any = None) -> Any:
    classes, count = logits.shape[-1], math.prod(logits.shape[:-1])
    if logits.dtype.kind != "f" or not 0 < classes < 2**31:
        return None
    run = launcher(logits, labels)
    logits = run.contiguous(logits)
    given = logits if labels is None else run.contiguous(labels)
    out = run.empty(logits.shape, logits.dtype)
    losses = out if labels is None else run.empty(logits.shape[:-1], logits.dtype)
    is_short = classes <= _FEW_CLASSES if type(classes) is int else None
    # Several vectors at once hide the long chain of `exp`. A long row must fill them.
    vector, work = functions.lanes(logits.dtype), count * (4 * classes + 32)
    is_vast = type(classes) is int and classes >= 16 * vector
    lanes = 4 * vector if is_vast else min(2 * vector, _FEW_CLASSES // 2)
    run.spread(
        _by_rows,
        count,
        work,
        logits,
        given,
        out,
        losses,
        classes,
        how=how,
        is_short=is_short,
        lanes=lanes,
    )
    return out if labels is None else (losses, out)


def probabilities(logits: Any) -> Any:
    return _launched("softmax", logits)


def log_probabilities(logits: Any) -> Any:
    return _launched("log", logits)


def cross_entropies(logits: Any, labels: Any) -> Any:
    """With their gradient. `labels` has a share for each logit, or a class for each row."""
    return _launched("dense" if labels.dtype.kind == "f" else "sparse", logits, labels)
