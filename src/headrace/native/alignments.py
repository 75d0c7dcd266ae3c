"""CTC's loss and its gradient, an example at a time, in vectors of states. The last class is blank.

An example's states are its labels, with a blank around each.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from headrace.native import functions, memory, pool
from headrace.native.code import Type, constant, select
from headrace.native.kernels import kernel, python_kernel
from headrace.native.translator import routine

_NEVER = -math.inf
#: Each row of states has this many places before it and after it, which no path is in.
_MARGIN = 16


@python_kernel
def _gather_labels(
    indices: Any, labels: Any, blank: Any, collapses: Any, kept: Any, counts: Any
) -> Any:
    """Those that count, end to end. It gives whether any is invalid."""
    total, last_row, last = 0, -1, -1
    for entry in range(len(labels)):
        row, label = indices[2 * entry], labels[entry]
        previous = last if row == last_row else -1
        if not max(last_row, 0) <= row < len(counts) or label < 0 or label < blank <= previous:
            return True
        if label < blank and not (collapses and label == previous):
            kept[total] = label
            total += 1
            counts[row] += 1
        last_row, last = row, label
    return False


@routine
def _softmax(logits: Any, classes: Any, probabilities: Any) -> Any:
    """It gives the greatest logit, and the logarithm of the sum of exponentials relative to it."""
    lanes = functions.lanes(logits.dtype)
    tops = logits.load(0).spread(lanes)
    for at in range(0, classes, lanes):
        inside = memory.first_lanes(classes - at, lanes)
        tops = select(inside, max(tops, logits.load(at, lanes, inside)), tops)
    top, sums = tops.folded(functions.maximum), _filled(0, logits.dtype)
    for at in range(0, classes, lanes):
        inside = memory.first_lanes(classes - at, lanes)
        powers = select(inside, functions.exp(logits.load(at, lanes, inside) - top), 0.0)
        probabilities.store(at, powers, inside)
        sums += powers
    total = sums.folded(operator.add)
    for at in range(0, classes, lanes):
        inside = memory.first_lanes(classes - at, lanes)
        probabilities.store(at, probabilities.load(at, lanes, inside) / total, inside)
    return top, functions.log(total)


def _filled(number: float, dtype: np.dtype) -> Any:
    return constant(number, Type(dtype, functions.lanes(dtype)))


def _log_sum(*terms: Any) -> Any:
    top: Any = np.finfo(terms[0].dtype).min
    for term in terms:
        top = select(term > top, term, top)
    return top + functions.log(
        functools.reduce(operator.add, (functions.exp(x - top) for x in terms))
    )


@routine
def _align(
    logits: Any, frames: Any, pitch: Any, classes: Any, labels: Any, count: Any, merges: Any,
    room: Any, gradient: Any,
) -> Any:  # fmt: skip
    """It gives the log likelihood. `pitch` is the distance from a frame to the next."""
    lanes, states, blank = functions.lanes(room.dtype), 2 * count + 1, classes - 1
    width = states + 2 * _MARGIN
    for at in range(0, (5 + 2 * frames) * width, lanes):
        room.store(at, _filled(_NEVER, room.dtype))
    stay, skip, later, shares, reached = [room[_MARGIN + n * width :] for n in (0, 1, 2, 3, 4)]
    emitted = reached[(frames + 1) * width :]
    for state in range(states):
        if merges or not state & 1:
            stay[state] = 0
    for place in range(1, count):
        if not merges or labels[place] != labels[place - 1]:
            skip[2 * place + 1] = 0

    reached[0] = 0  # before the first frame
    for frame in range(frames):
        row, emission = logits[frame * pitch :], emitted[frame * width :]
        top, scale = _softmax(row, classes, gradient[frame * pitch :])
        emission[0] = silence = row[blank] - top - scale
        for place in range(count):
            emission[2 * place + 1], emission[2 * place + 2] = (
                row[labels[place]] - top - scale,
                silence,
            )
        for at in range(0, states, lanes):
            before = reached[frame * width + at :]
            stayed = before.load(0, lanes) + stay.load(at, lanes)
            skipped = before.load(-2, lanes) + skip.load(at, lanes)
            arrived = _log_sum(stayed, before.load(-1, lanes), skipped)
            before.store(width, arrived + emission.load(at, lanes))
    ends = reached[frames * width + states - 2 :]
    likelihood = _log_sum(ends[0], ends[1])
    if likelihood == _NEVER:
        return likelihood

    later[states - 1] = 0  # after the last frame
    for frame in range(frames - 1, -1, -1):
        for at in range(0, states, lanes):
            staying = later.load(at, lanes) + stay.load(at, lanes)
            skipping = later.load(at + 2, lanes) + skip.load(at + 2, lanes)
            leaving = _log_sum(staying, later.load(at + 1, lanes), skipping)
            later.store(at, leaving + emitted.load(frame * width + at, lanes))
            through = reached.load((frame + 1) * width + at, lanes) + leaving
            shares.store(at, functions.exp(through - likelihood))
        slopes, silent = gradient[frame * pitch :], shares[0]
        for place in range(count):
            slopes[labels[place]] -= shares[2 * place + 1]
            silent += shares[2 * place + 2]
        slopes[blank] -= silent
    return likelihood


@kernel
def _losses(
    start: Any, stop: Any, logits: Any, classes: Any, lengths: Any, labels: Any, ends: Any,
    merges: Any, rooms: Any, groups: Any, loss: Any, gradient: Any,
) -> None:  # fmt: skip
    for group in range(start, stop):
        room = rooms[group * (len(rooms) // groups) :]
        for example in range(group, len(loss), groups):
            first, at = ends[example - 1] if example else 0, example * classes
            frames, count = lengths[example], ends[example] - first
            if frames and count <= frames:
                inputs = logits[at:], frames, len(loss) * classes, classes, labels[first:], count
                loss[example] = -_align(*inputs, merges, room, gradient[at:])


def loss_and_gradient(
    logits: np.ndarray,
    indices: np.ndarray,
    labels: np.ndarray,
    lengths: np.ndarray,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[np.ndarray, np.ndarray] | None:
    """None for bad input."""
    frames, batch, classes = logits.shape
    if not logits.size or lengths.shape != (batch,) or indices.shape != (labels.size, 2):
        return None
    kept, counts = np.empty(labels.size, np.int64), np.zeros(batch, np.int64)
    if (
        _gather_labels(
            indices.ravel(), labels.ravel(), classes - 1, preprocess_collapse_repeated, kept, counts
        )
        or not 0 <= lengths.min() <= lengths.max() <= frames
        or (not ignore_longer_outputs_than_inputs and (counts > lengths).any())
    ):
        return None
    width, groups = (
        2 * min(int(counts.max()), frames) + 1 + 2 * _MARGIN,
        min(batch, 4 * pool.thread_count()),
    )
    rooms = np.empty((groups, (6 + 2 * frames) * width), logits.dtype)
    loss, gradient = np.zeros(batch, logits.dtype), np.zeros(logits.shape, logits.dtype)
    inputs = logits.ravel(), classes, lengths.ravel(), kept, counts.cumsum(), ctc_merge_repeated
    work = 8 * frames * batch * (width + classes)
    pool.spread(_losses, groups, work, *inputs, rooms, groups, loss, gradient)
    return loss, gradient
