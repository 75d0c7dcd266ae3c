"""Sorting, selecting the greatest, and searching. Ties keep their order."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from headrace.native import functions, memory, pool
from headrace.native.code import as_value, select
from headrace.native.kernels import kernel
from headrace.native.translator import routine

_LANES = 8
_DIGITS = 256
#: Up to this length a heap sorts a row faster than its digits do.
_SHORT = 40


def key_of(x: Any) -> Any:
    """An int64 that sorts as `x` does. NaN ties with infinity, and -0.0 with 0.0."""
    if x.dtype.kind != "f":
        return x.to(np.int64) ^ -(2**63) if x.dtype == np.uint64 else x.to(np.int64)
    size = x.dtype.itemsize
    bits = select(x == x, x + 0.0, math.inf).view(f"i{size}")
    return select(bits < 0, bits ^ (2 ** (8 * size - 1) - 1), bits).to(np.int64)


@routine
def _is_less(key: Any, item: Any, other_key: Any, other_item: Any) -> Any:
    return (key < other_key) | ((key == other_key) & (item < other_item))


@routine
def sink(heap: Any, size: Any, at: Any, key: Any, item: Any) -> None:
    """Puts a pair at `at` or below it, in a heap of pairs whose greatest is first."""
    while 2 * at + 1 < size:
        left = heap[4 * at + 2 :]
        right = left[2 * int(2 * at + 2 < size) :]
        child = 2 * at + 1 + int(_is_less(left[0], left[1], right[0], right[1]))
        if not _is_less(key, item, heap[2 * child], heap[2 * child + 1]):
            break
        heap[2 * at], heap[2 * at + 1] = heap[2 * child], heap[2 * child + 1]
        at = child
    heap[2 * at], heap[2 * at + 1] = key, item


@routine
def arrange(heap: Any, size: Any) -> None:
    for at in range((size >> 1) - 1, -1, -1):
        sink(heap, size, at, heap[2 * at], heap[2 * at + 1])


@routine
def _by_heap(row: Any, length: Any, count: Any, heap: Any, order: Any) -> None:
    """The worst of the best so far is first in the heap, and few elements beat it."""
    for at in range(count):
        heap[2 * at], heap[2 * at + 1] = ~key_of(row.load(at)), at
    arrange(heap, count)
    for first in range(count, length, _LANES):
        if first + _LANES > length or functions.any_lane(
            ~(row.load(first, _LANES) <= row.load(heap[1]))
        ):
            for at in range(first, min(first + _LANES, length)):
                key = ~key_of(row.load(at))
                if key < heap[0]:
                    sink(heap, count, 0, key, at)
    for size in range(count - 1, -1, -1):
        order[size] = heap[1]
        sink(heap, size, 0, heap[2 * size], heap[2 * size + 1])


@routine
def _by_digits(row: Any, length: Any, room: Any, is_descending: bool) -> Any:
    """Gives pairs of a key and a position, sorted, in one half of `room`."""
    pairs, spare, places = room, room[2 * length :], memory.stack(_DIGITS, np.int64)
    least, most = 2**63 - 1, -(2**63)
    for at in range(length):
        key = key_of(row.load(at)) ^ -int(is_descending)
        pairs[2 * at], pairs[2 * at + 1], least, most = key, at, min(least, key), max(most, key)
    for shift in range(0, 64, 8):
        if not (most - least) >> shift:
            break
        memory.clear(places, _DIGITS)
        for at in range(length):
            places[(pairs[2 * at] - least) >> shift & _DIGITS - 1] += 1
        total = 0
        for digit in range(_DIGITS):
            places[digit], total = total, total + places[digit]
        for at in range(length):
            place = places[(pairs[2 * at] - least) >> shift & _DIGITS - 1 :]
            spare[2 * place[0]] = pairs.load(2 * at, 2)
            place[0] += 1
        pairs, spare = spare, pairs
    return pairs


@kernel
def _greatest(
    start: Any,
    stop: Any,
    x: Any,
    length: Any,
    count: Any,
    values: Any,
    orders: Any,
    *,
    is_few: bool,
) -> Any:
    address = memory.external("malloc", np.int64, 16 * count if is_few else 32 * length)
    if not address:
        return 1
    room = memory.at(address, np.int64)
    for number in range(start, stop):
        row, order = x[number * length :], orders[number * count :]
        if is_few:
            _by_heap(row, length, count, room, order)
        else:
            pairs = _by_digits(row, length, room, True)
            for at in range(count):
                order[at] = pairs[2 * at + 1]
        for at in range(count):
            values[number * count + at] = row.load(order[at])
    memory.external("free", None, address)
    return 0


def greatest(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` of each row, greatest first, and their places. The rows are that long."""
    shape, length = (*x.shape[:-1], count), x.shape[-1]
    values, orders = np.empty(shape, x.dtype), np.empty(shape, np.int32)
    is_few = length <= _SHORT or 16 * count < length
    arguments = np.ascontiguousarray(x), length, count, values, orders
    work = x.size + 30 * values.size
    if values.size and pool.spread(_greatest, x.size // length, work, *arguments, is_few=is_few):
        raise MemoryError(f"no room to sort {length} elements")
    return values, orders


@kernel
def _rank(start: Any, stop: Any, x: Any, length: Any, targets: Any, count: Any, out: Any) -> None:
    for number in range(start, stop):
        row, beaten = x[number * length :], count
        if 0 <= targets[number] < length:
            own, ahead, is_odd = row[targets[number]], as_value(0).spread(_LANES), False
            for first in range(0, length, _LANES):
                mask = memory.first_lanes(length - first, _LANES)
                values = row.load(first, _LANES, mask)
                ahead += ((values > own) & mask).to(np.int64)
                is_odd |= functions.any_lane(~(abs(values) < math.inf))
            beaten = count if is_odd else ahead.folded(operator.add)
        out[number] = beaten < count


def are_among_greatest(x: np.ndarray, targets: np.ndarray, count: int) -> np.ndarray:
    """For each row of floats, whether all are finite and fewer than `count` beat its target."""
    out = np.empty(len(x), bool)
    arguments = np.ascontiguousarray(x), x.shape[1], np.ascontiguousarray(targets), count, out
    pool.spread(_rank, len(x), x.size, *arguments)
    return out


@kernel
def _order(x: Any, room: Any, order: Any) -> None:
    pairs = _by_digits(x, len(x), room, False)
    for at in range(len(x)):
        order[at] = pairs[2 * at + 1]


def ascending_order(x: np.ndarray) -> np.ndarray:
    """The permutation that sorts a contiguous vector."""
    _order(x, np.empty(4 * len(x), np.int64), order := np.empty(len(x), np.int64))
    return order


@routine
def _precedes(x: Any, y: Any) -> Any:
    return (x < y) | ((y != y) & (x == x))


@kernel
def _search(
    start: Any, stop: Any, rows: Any, length: Any, wanted: Any, count: Any, out: Any, *, side: str
) -> None:
    for number in range(start // count, (stop + count - 1) // count):
        row = rows[number * length :]
        for at in range(max(start, number * count), min(stop, (number + 1) * count)):
            value, low, size = wanted.load(at), 0, length
            while size:
                half = size >> 1
                seen = row.load(low + half)
                is_after = _precedes(seen, value) if side == "left" else ~_precedes(value, seen)
                low, size = low + (size - half & -int(is_after)), half
            out[at] = low


def places_in(rows: np.ndarray, wanted: np.ndarray, side: str) -> np.ndarray:
    """`np.searchsorted`, for each row of two matrices that are not empty."""
    out = np.empty(wanted.shape, np.int64)
    rows, wanted = np.ascontiguousarray(rows), np.ascontiguousarray(wanted)
    arguments = rows, rows.shape[1], wanted, wanted.shape[1], out
    pool.spread(_search, out.size, 20 * out.size, *arguments, side=side)
    return out
