"""From records to dense and sparse arrays: they are measured, room is made, and it is filled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.formats.examples import wire
from headrace.formats.examples.diagnosis import Batch
from headrace.formats.examples.layout import FIXED, SPARSE, Layout
from headrace.native import texts


class Parsed(NamedTuple):
    """Each list has an item for each feature. Those that are not sparse have None for two."""

    values: list[Any]
    indices: list[Any]
    shapes: list[Any]
    measures: np.ndarray

    def lengths(self, feature: int) -> np.ndarray:
        """How many sparse entries, blocks or steps each record has."""
        word = wire.LENGTH if self.indices[feature] is None else wire.VALUES
        return self.measures[:, feature, word]


def parse_examples(
    records: np.ndarray,
    layout: Layout,
    defaults: Sequence[np.ndarray | None],
    names: np.ndarray | None = None,
    apart: bool = False,
) -> Parsed:
    """A feature's default stands for its one block, or pads its blocks. An empty one is none.

    The first axis of each result is the batch. If `apart`, what varies in size is as each record
    alone would give it, end to end, and a sparse feature has a shape for each record.
    """
    batch = Batch(records.ravel(), names, layout.of_sequences)
    records, measures, totals = _measured(batch, layout)
    count, pitches = len(records), [0] * len(totals)
    parsed = Parsed([], [None] * len(totals), [None] * len(totals), measures)
    for index, (form, dtype, block, size, is_list) in enumerate(layout.plans):
        total, blocks, longest, widest = totals[index]
        if form == SPARSE:
            values = np.empty(total, dtype)
            parsed.indices[index] = np.empty((total, 2 - apart + is_list), np.int64)
            if apart:
                parsed.shapes[index] = measures[:, index, wire.WIDEST - is_list :].copy()
            else:
                parsed.shapes[index] = np.array([count, *[longest] * is_list, widest])
        elif form == FIXED:
            values, pitches[index] = np.empty((count, *block), dtype), size
            if blocks < count:
                if (default := defaults[index]) is None or not default.size:
                    raise batch.lacks(int(parsed.lengths(index).argmin()), layout.features[index])
                values[...] = default.reshape(block)
        elif apart:
            values = np.empty((blocks, *block), dtype)
        else:
            values, pitches[index] = np.empty((count, longest, *block), dtype), longest * size
            if total < values.size:
                values.fill(_padding(defaults[index], values))
        parsed.values.append(values)
    room = (
        texts.boxed(*parsed.values),
        texts.boxed(*parsed.indices),
        np.zeros(len(totals), np.int64),
    )
    wire.copy(records, layout.table, measures, np.array(pitches, np.int64), apart, *room)
    return parsed


def _padding(default: np.ndarray | None, values: np.ndarray) -> Any:
    nothing = b"" if values.dtype == object else 0
    return nothing if default is None or not default.size else default.item()


def _measured(batch: Batch, layout: Layout) -> tuple[np.ndarray, np.ndarray, list[list[int]]]:
    """The records in the plain form, and what `wire.measure` finds in them."""
    records, keys, features = batch.records, layout.keys, len(layout.features)
    measures = np.empty((len(records), features, wire.MEASURES), np.int64)
    spans, details = np.empty((keys.count + 1, 2, 2), np.int64), np.empty(4, np.int64)
    wanted = layout.table, keys.slots, keys.keys, layout.of_sequences
    while True:
        totals = np.zeros((features, wire.TOTALS), np.int64)
        if not (fault := wire.measure(records, *wanted, spans, measures, totals, details)):
            return records, measures, totals.tolist()
        record, feature, step, held = details.tolist()
        if fault != wire.NOT_PLAIN:
            raise batch.misfit(fault, record, layout.features[feature], step, held)
        if records is not batch.records:
            raise batch.unreadable(record)
        rewritten = (_plain(batch.message(index)) for index in range(record, len(records)))
        records = texts.boxed(*records[:record], *rewritten)


def _plain(message: Any) -> bytes:
    message.DiscardUnknownFields()
    return message.SerializeToString()
