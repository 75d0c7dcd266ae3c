"""Kernels that measure features in the wire format, and then copy them out.

They read the plain form that writers use: no unknown field, and packed numbers. A feature that is
not asked for is passed over unread.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace import native
from headrace.formats.examples import layout
from headrace.formats.examples.layout import ABSENT, BLOCKS, BYTES, FLOAT, INT64, SPARSE, STEPS
from headrace.native import memory, numbering, texts

#: What is known of a feature in a record: where it is, how many values it has, how many blocks or
#: steps, and the most values in a step. It starts at 0 if it is not there.
START, END, VALUES, LENGTH, WIDEST = range(MEASURES := 5)
#: And in all the records.
ALL_VALUES, ALL_BLOCKS, LONGEST, ALL_WIDEST = range(TOTALS := 4)
#: Faults. With one come the record, the feature, the step, and the kind or count that was there.
NOT_PLAIN, WRONG_KIND, WRONG_COUNT, NO_LIST = range(1, 5)

_AHEAD = 4  # records
_FIELD_1, _FIELD_2 = 0x0A, 0x12  # the tags of fields that have a length


@native.routine
def _field(data: Any, at: Any, limit: Any) -> Any:
    """The tag of the field at `at`, or 0 if it is cut; and where its content starts and ends."""
    if at + 2 > limit:
        return 0, limit, limit
    start, length, shift = at + 2, data[at + 1], 7
    while length >> shift:
        if start == limit or shift > 28:
            return 0, limit, limit
        length += data[start] - 1 << shift
        start, shift = start + 1, shift + 7
    if length > limit - start:
        return 0, limit, limit
    return data[at], start, start + length


@native.routine
def _locate(data: Any, size: Any, slots: Any, keys: Any, has_lists: Any, spans: Any) -> Any:
    """Notes where each key's last value is. It gives whether the record is plain."""
    at = 0
    while at < size:
        section, entry, at = _field(data, at, size)
        is_lists = section == _FIELD_2
        if section != _FIELD_1 and not is_lists:
            return False
        while entry < at and (has_lists or not is_lists):
            entry_tag, inside, entry = _field(data, entry, at)
            key_tag, key, key_end = _field(data, inside, entry)
            tag, start, end = _field(data, key_end, entry)
            if (entry_tag != _FIELD_1) | (key_tag != _FIELD_1) | (tag != _FIELD_2) | (end < entry):
                return False
            slot = 2 * numbering.number_of_text(slots, keys, data[key:], key_end - key) + is_lists
            spans[2 * slot + START], spans[2 * slot + END] = start, end
    return True


@native.routine
def _count(data: Any, start: Any, end: Any) -> Any:
    """A `Feature`'s kind and how many values it has, or -1 if it is not plain."""
    if start == end:
        return ABSENT, 0
    outer, at, list_end = _field(data, start, end)
    kind, count = outer >> 3, 0
    if (outer & 7 != 2) | (not BYTES <= kind <= INT64) | (list_end < end):
        return ABSENT, -1
    while at < end:
        tag, first, at = _field(data, at, end)
        is_bad, run = tag != _FIELD_1, 0
        if kind == BYTES:
            count += 1
        elif kind == FLOAT:
            count, run = count + (at - first >> 2), at - first & 3
        else:
            for place in range(first, at):
                goes_on = data[place] >> 7
                count, run = count + 1 - goes_on, run + 1 & -goes_on
                is_bad |= run > 9
        if is_bad | (run != 0):
            return ABSENT, -1
    return kind, count


@native.routine
def _measure(data: Any, start: Any, end: Any, feature: Any, found: Any) -> Any:
    """It gives a fault or 0, with its step and detail."""
    form, size, is_list = feature[layout.FORM], feature[layout.SIZE], feature[layout.IS_LIST]
    if not start and not feature[layout.IS_OPTIONAL]:
        return NO_LIST, 0, 0
    at, values, length, widest = start, 0, 0, 0
    while at < end:
        tag, first, last = _FIELD_1, at, end
        if is_list:
            tag, first, last = _field(data, at, end)
        kind, count = _count(data, first, last)
        if (tag != _FIELD_1) | (count < 0):
            return NOT_PLAIN, 0, 0
        if kind != feature[layout.KIND] and (kind != ABSENT or form == STEPS):
            return WRONG_KIND, length, kind
        blocks = count // size if form == BLOCKS else 1
        if form != SPARSE and count != blocks * size:
            return WRONG_COUNT, length, count
        at, values, length, widest = last, values + count, length + blocks, max(widest, count)
    found[START], found[END] = start, end
    found[VALUES], found[LENGTH], found[WIDEST] = values, length, widest
    return 0, 0, 0


@native.python_kernel
def measure(
    records: Any, table: Any, slots: Any, keys: Any, has_lists: Any, spans: Any, measures: Any,
    totals: Any, fault: Any,
) -> Any:  # fmt: skip
    """It gives the first fault, or 0."""
    features = len(table) // layout.WIDTH
    for record in range(len(records)):
        data, size = texts.read(records, record)
        texts.prefetch(records, record + _AHEAD)
        memory.clear(spans, len(spans))
        fault[0] = record
        if not _locate(data, size, slots, keys, has_lists, spans):
            return NOT_PLAIN
        for index in range(features):
            feature, total = table[index * layout.WIDTH :], totals[index * TOTALS :]
            span = spans[2 * feature[layout.SLOT] :]
            found = measures[(record * features + index) * MEASURES :]
            problem, step, detail = _measure(data, span[START], span[END], feature, found)
            if problem:
                fault[1], fault[2], fault[3] = index, step, detail
                return problem
            total[ALL_VALUES] += found[VALUES]
            total[ALL_BLOCKS] += found[LENGTH]
            total[LONGEST] = max(total[LONGEST], found[LENGTH])
            total[ALL_WIDEST] = max(total[ALL_WIDEST], found[WIDEST])
    return 0


@native.routine
def _copy_values(data: Any, start: Any, end: Any, kind: Any, target: Any, place: Any) -> Any:
    """Those of a measured `Feature`. It gives the place after them."""
    at = _field(data, start, end)[1]
    while at < end:
        _, first, at = _field(data, at, end)
        if kind == BYTES:
            texts.write(target, place, data[first:], at - first)
            place += 1
        elif kind == FLOAT:
            memory.copy(target.view(np.uint8)[4 * place :], data[first:], at - first)
            place += at - first >> 2
        else:
            number = shift = 0
            for byte in range(first, at):
                number |= (data[byte] & 0x7F) << shift
                kept = -(data[byte] >> 7)
                target[place] = number
                number, shift, place = number & kept, shift + 7 & kept, place + 1 + kept
    return place


@native.python_kernel
def copy(
    records: Any, table: Any, measures: Any, pitches: Any, is_apart: Any, values: Any,
    indices: Any, places: Any,
) -> None:  # fmt: skip
    """A record's values start a pitch after those of the one before or, with none, at their end."""
    for record in range(len(records)):
        data = texts.read(records, record)[0]
        for index in range(len(values)):
            feature = table[index * layout.WIDTH :]
            found = measures[(record * len(values) + index) * MEASURES :]
            target, is_list = texts.elements(values, index, np.int64), feature[layout.IS_LIST]
            place = record * pitches[index] if pitches[index] else places[index]
            at, step = found[START], 0
            while at < found[END]:
                first, last, before = at, found[END], place
                if is_list:
                    _, first, last = _field(data, at, last)
                place = _copy_values(data, first, last, feature[layout.KIND], target, before)
                if feature[layout.FORM] == SPARSE:
                    rank, entries = 2 - is_apart + is_list, texts.elements(indices, index, np.int64)
                    for entry in range(before, place):
                        entries[entry * rank] = record  # what a lower rank lacks is written over
                        entries[entry * rank + rank - 1 - is_list] = step
                        entries[entry * rank + rank - 1] = entry - before
                at, step = last, step + 1
            places[index] = place
