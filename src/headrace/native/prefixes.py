"""The likeliest labels of CTC's frames, `[time, batch, classes]`. The last class is blank."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.native import memory, ordering, pool
from headrace.native.kernels import kernel
from headrace.native.translator import routine

_NEVER = -math.inf
#: Prefixes are the nodes of a tree, whose root is 0. The last word is a place in the beam, or -1.
_PARENT, _LABEL, _CHILD, _SIBLING, _PLACE = range(_NODE := 5)
#: The log probability of the paths of an entry of the beam that end in a blank, a label or either.
_BY_BLANK, _BY_LABEL, _BY_EITHER = range(_SCORES := 3)


@kernel
def _greedy(
    start: Any, stop: Any, logits: Any, classes: Any, lengths: Any, merges: Any, labels: Any,
    counts: Any, scores: Any,
) -> None:  # fmt: skip
    for example in range(start, stop):
        found, previous, count = labels[example * (len(labels) // len(counts)) :], -1, 0
        for frame in range(lengths[example]):
            row = logits[(frame * len(counts) + example) * classes :]
            best, top = 0, row[0]
            for label in range(1, classes):
                best, top = label if row[label] > top else best, max(top, row[label])
            scores[example] -= top
            found[count] = best
            count += (best != classes - 1) & ((best != previous) | (not merges))
            previous = best
        counts[example] = count


def greedy(logits: np.ndarray, lengths: np.ndarray, merges: bool) -> tuple[np.ndarray, ...]:
    """A row of labels for each example, how many it has, and minus the sum of its logits."""
    frames, batch, classes = logits.shape
    _check(logits, lengths)
    results = np.empty((batch, frames), np.int64), np.empty(batch, np.int64)
    scores, inputs = np.zeros((batch, 1), logits.dtype), (logits.ravel(), classes, lengths.ravel())
    pool.spread(_greedy, batch, 2 * logits.size, *inputs, merges, *results, scores)
    return *results, scores


def _check(frames: np.ndarray, lengths: np.ndarray) -> None:
    if lengths.shape != frames.shape[1:2] or not frames.shape[2]:
        raise ValueError("The logits need at least one class, and a length for each example.")


@routine
def _log_add(x: Any, y: Any) -> Any:
    if min(x, y) == _NEVER:
        return max(x, y)
    return max(x, y) + math.log1p(math.exp(-abs(x - y)))


@routine
def _extended(scores: Any, last: Any, label: Any, frame: Any) -> Any:
    """A repeat needs a blank between."""
    return scores[_BY_BLANK if label == last else _BY_EITHER] + frame[label]


@routine
def _offer(heap: Any, size: Any, width: Any, score: Any, item: Any) -> Any:
    """The worst is first, once it is full. It gives the new size."""
    key = ~ordering.key_of(score)
    if size < width and score > _NEVER:
        heap[2 * size], heap[2 * size + 1] = key, item
        if size + 1 == width:
            ordering.arrange(heap, width)
        return size + 1
    if size == width and key < heap[0]:
        ordering.sink(heap, width, 0, key, item)
    return size


@routine
def _choose(
    frame: Any, classes: Any, nodes: Any, beam: Any, scores: Any, count: Any, width: Any,
    stayed: Any, is_joined: Any, heap: Any,
) -> Any:  # fmt: skip
    """Leaves the best in `heap`, in order: entries, or after them extensions. It gives how many."""
    blank, size, top = classes - 1, 0, _NEVER
    memory.clear(is_joined, count * classes)
    for entry in range(count):
        node, old, new = (
            nodes[beam[entry] * _NODE :],
            scores[entry * _SCORES :],
            stayed[entry * _SCORES :],
        )
        new[_BY_BLANK], new[_BY_LABEL] = (
            old[_BY_EITHER] + frame[blank],
            old[_BY_LABEL] + frame[node[_LABEL]],
        )
        parent = nodes[node[_PARENT] * _NODE :]
        if beam[entry] and parent[_PLACE] >= 0:  # its parent's extension is this entry
            more = _extended(
                scores[parent[_PLACE] * _SCORES :], parent[_LABEL], node[_LABEL], frame
            )
            new[_BY_LABEL] = _log_add(new[_BY_LABEL], more)
            is_joined[parent[_PLACE] * classes + node[_LABEL]] = 1
        new[_BY_EITHER] = _log_add(new[_BY_BLANK], new[_BY_LABEL])
        size = _offer(heap, size, width, new[_BY_EITHER], entry)
    for label in range(blank):
        top = max(top, frame[label])
    for entry in range(count):
        own, last = scores[entry * _SCORES :], nodes[beam[entry] * _NODE + _LABEL]
        if size == width and ~ordering.key_of(own[_BY_EITHER] + top) >= heap[0]:
            break  # the later entries are worse still
        for label in range(blank):
            choice = entry * classes + label
            if not is_joined[choice]:
                size = _offer(heap, size, width, _extended(own, last, label, frame), count + choice)
    if not size:
        heap[0], heap[1], size = 0, 0, 1
    ordering.arrange(heap, size)
    for rest in range(size - 1, 0, -1):
        worst = heap[1]
        ordering.sink(heap, rest, 0, heap[2 * rest], heap[2 * rest + 1])
        heap[2 * rest + 1] = worst
    return size


@routine
def _child(nodes: Any, used: Any, parent: Any, label: Any) -> Any:
    """It is `used` if it is new."""
    child = nodes[parent * _NODE + _CHILD]
    while child and nodes[child * _NODE + _LABEL] != label:
        child = nodes[child * _NODE + _SIBLING]
    if child:
        return child
    for word, value in enumerate((parent, label, 0, nodes[parent * _NODE + _CHILD], -1)):
        nodes[used * _NODE + word] = value
    nodes[parent * _NODE + _CHILD] = used
    return used


@routine
def _search(frames: Any, length: Any, pitch: Any, classes: Any, width: Any, room: Any) -> Any:
    """It gives the tree, the beam's nodes and scores, and how many those are."""
    beam, former, heap = room, room[width:], room[2 * width :]
    scores, stayed, following = [
        room[(4 + n * _SCORES) * width :].view(np.float64) for n in (0, 1, 2)
    ]
    is_joined, nodes = room[13 * width :].view(np.uint8), room[(14 + (classes >> 3)) * width :]
    for word, value in enumerate((0, classes - 1, 0, 0, 0)):
        nodes[word] = value
    beam[0], scores[_BY_BLANK], scores[_BY_LABEL], scores[_BY_EITHER] = 0, 0, _NEVER, 0
    count = used = 1
    for time in range(length):
        frame = frames[time * pitch :]
        size = _choose(frame, classes, nodes, beam, scores, count, width, stayed, is_joined, heap)
        for entry in range(count):
            former[entry], nodes[beam[entry] * _NODE + _PLACE] = beam[entry], -1
        for entry in range(size):
            choice, new = heap[2 * entry + 1], following[entry * _SCORES :]
            if choice < count:
                beam[entry] = former[choice]
                memory.copy(new, stayed[choice * _SCORES :], _SCORES)
            else:
                parent, label = divmod(choice - count, classes)
                last = nodes[former[parent] * _NODE + _LABEL]
                new[_BY_LABEL] = new[_BY_EITHER] = _extended(
                    scores[parent * _SCORES :], last, label, frame
                )
                new[_BY_BLANK], beam[entry] = _NEVER, _child(nodes, used, former[parent], label)
                used += beam[entry] == used
            nodes[beam[entry] * _NODE + _PLACE] = entry
        memory.copy(scores, following, size * _SCORES)
        count = size
    return nodes, beam, scores, count


@kernel
def _beams(
    start: Any, stop: Any, frames: Any, classes: Any, lengths: Any, width: Any, merges: Any,
    rooms: Any, groups: Any, labels: Any, counts: Any, scores: Any,
) -> Any:  # fmt: skip
    batch, has_too_few = len(lengths), False
    paths, longest = len(counts) // batch, len(labels) // len(counts)
    for group in range(start, stop):
        room = rooms[group * (len(rooms) // groups) :]
        for example in range(group, batch, groups):
            own = frames[example * classes :], lengths[example], batch * classes, classes
            nodes, beam, best, size = _search(*own, width, room)
            has_too_few |= size < paths
            for path in range(min(size, paths)):
                row, node, count = labels[(path * batch + example) * longest :], beam[path], 0
                while node:
                    label, node = nodes[node * _NODE + _LABEL], nodes[node * _NODE + _PARENT]
                    row[longest - 1 - count] = label
                    count += not merges or label != nodes[node * _NODE + _LABEL]
                memory.copy(row, row[longest - count :], count)
                counts[path * batch + example] = count
                scores[example * paths + path] = best[path * _SCORES + _BY_EITHER]
    return has_too_few


def beam_search(
    frames: np.ndarray, lengths: np.ndarray, width: int, paths: int, merges: bool
) -> tuple[np.ndarray, ...] | None:
    """Labels and their counts by path and example, and log probabilities by example and path.

    `frames` are log probabilities in float64. It gives None if some example has too few paths.
    """
    longest, batch, classes = frames.shape
    _check(frames, lengths)
    groups = min(batch, 4 * pool.thread_count())
    rooms = np.empty((groups, (14 + classes // 8 + _NODE * (longest + 1)) * width), np.int64)
    labels, counts = np.empty((paths, batch, longest), np.int64), np.empty((paths, batch), np.int64)
    results = labels, counts, np.empty((batch, paths))
    inputs = frames.ravel(), classes, lengths.ravel(), width, merges, rooms, groups
    work = longest * batch * width * (classes + 500)
    return None if pool.spread(_beams, groups, work, *inputs, *results) else results
