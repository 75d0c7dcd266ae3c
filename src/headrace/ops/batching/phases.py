"""The order in which a batched function's ops run.

Ops on small values do all the records in one call, which spares Python. Ops on large ones run one
after another on each record, which then stays in the cache, and threads share the records. Phases
of the two kinds take turns, as few times as the ops allow.
"""

from __future__ import annotations

import collections
import functools
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from headrace.base import arithmetic
from headrace.graph import Operation, Tensor
from headrace.graph.batching import Shared
from headrace.graph.regions import needs
from headrace.native import workers
from headrace.native.pictures import Pictures
from headrace.ops.batching import columns
from headrace.ops.batching.filling import Filling
from headrace.ops.batching.frame import Frame
from headrace.ops.batching.steps import Held, Step, as_pictures, as_rows, computed

#: About how long Python's lock is held for one op on one record.
_LOCKED_SECONDS = 25e-6
#: An op that has no rule goes record by record anyway, so a smaller value is worth a thread.
_LARGE_SINGLY = columns.LARGE_BYTES // 8

#: The result of a cond has no step.
Steps = Mapping[Operation, Step]


class OnColumns:
    """It adds to `large` the ops that turn out to belong in the other kind of phase."""

    def __init__(
        self,
        ops: Sequence[Operation],
        steps: Steps,
        kept: Collection[Tensor],
        large: set[Operation],
    ) -> None:
        self._large = large
        dying = _last_uses(ops, kept)
        self._program = [(op, steps.get(op), dying[op]) for op in ops]

    def run(self, frame: Frame) -> int:
        """It gives the most bytes that one op made."""
        most = 0
        for op, step, dying in self._program:
            if size := len(frame.records(op.region)):
                most = max(most, self._compute(op, step, frame, size))
            for tensor in dying:
                frame.values.pop(tensor, None)
        return most

    def _compute(self, op: Operation, step: Step | None, frame: Frame, size: int) -> int:
        values, operands = frame.values, list[Held]()
        if step is None:
            results: Sequence[Held] | None = [frame.merged(op)]
        else:
            if op.definition.picture_rule:
                values.update((tensor, as_pictures(values[tensor])) for tensor in op.inputs)
            operands = [frame.read(tensor, op.region) for tensor in op.inputs]
            if results := step.on_pictures(size, operands):
                values.update(zip(op.outputs, results, strict=True))
                if step.decodes:
                    frame.promised[step] = results[0]
                return 0
            operands = [computed(operand) for operand in operands]
            results = step.as_in_a_step(step.on_columns)(size, operands)
        assert results is not None
        values.update(zip(op.outputs, results, strict=True))
        made = size_in_bytes(results)
        is_slow = step and step.went_singly and made >= size * _LARGE_SINGLY
        draws = step and step.state  # which it must do in the order of the records
        if not draws and (is_slow or any(map(_is_large, (*results, *operands)))):
            self._large.add(op)
        return made


def _is_large(value: Held) -> bool:
    return not isinstance(value, Shared | Pictures) and columns.is_large(value)


def size_in_bytes(values: Collection[Held]) -> int:
    return columns.size_in_bytes(v for v in values if not isinstance(v, Shared | Pictures))


class OnRecords:
    """`kept` are the tensors that are needed later, and `results` those that the caller gets."""

    def __init__(
        self,
        ops: Sequence[Operation],
        steps: Steps,
        kept: Collection[Tensor],
        results: Collection[Tensor],
    ) -> None:
        made = dict.fromkeys(tensor for op in ops for tensor in op.outputs)
        read = dict.fromkeys(tensor for op in ops for tensor in op.inputs)
        self._slots = slots = {tensor: slot for slot, tensor in enumerate(made | read)}
        self._inputs = [tensor for tensor in read if tensor not in made]
        self._outputs = {tensor: tensor in results for tensor in made if tensor in kept}
        dying = _last_uses(ops, kept)
        self._dying = [tensor for op in ops for tensor in dying[op]]
        self._regions = list(dict.fromkeys(op.region for op in ops))
        self._program = [
            (
                self._regions.index(op.region),
                steps.get(op),
                [slots[tensor] for tensor in op.inputs],
                [slots[tensor] for tensor in op.outputs],
                [slots[tensor] for tensor in dying[op] if tensor in slots],
            )
            for op in ops
        ]
        self._threads = 2

    def run(self, frame: Frame) -> int:
        size = frame.size
        records: list[list[Any]] = [[None] * len(self._slots) for _ in range(size)]
        for tensor in self._inputs:
            numbers, slot = frame.records(tensor.op.region).tolist(), self._slots[tensor]
            rows = _rows(frame.values[tensor], len(numbers)) if numbers else []
            for number, row in zip(numbers, rows, strict=True):
                records[number][slot] = row
        taken = np.zeros((size, len(self._regions)), bool)
        for index, region in enumerate(self._regions):
            taken[frame.records(region), index] = True
        for tensor in self._dying:
            frame.values.pop(tensor, None)
        outputs = [(self._slots[t], Filling(size, packs)) for t, packs in self._outputs.items()]
        in_regions, seconds = taken.tolist(), [0.0] * size

        def compute(number: int) -> None:
            start, record = time.thread_time(), records[number]
            arithmetic.flushing(self._compute)(record, in_regions[number])
            for slot, output in outputs:
                output.put(number, record[slot])
            record.clear()
            seconds[number] = time.thread_time() - start

        workers.for_each(compute, size, self._threads)
        self._threads = 1 + int(
            sorted(seconds)[size // 2] / (2 * _LOCKED_SECONDS * len(self._program))
        )
        for tensor, (_, output) in zip(self._outputs, outputs, strict=True):
            if (column := output.column()) is not None:
                frame.values[tensor] = column
        return 0

    def _compute(self, record: list[Any], in_regions: list[bool]) -> None:
        for region, step, inputs, outputs, dying in self._program:
            if in_regions[region]:
                for slot in inputs:
                    if callable(record[slot]):
                        record[slot] = record[slot]()
                operands = [record[slot] for slot in inputs]
                if step is None:
                    results = [operands[operands[0] is None]]
                else:
                    results = step.as_in_a_step(step.on_record)(operands)
                for slot, result in zip(outputs, results, strict=True):
                    record[slot] = result
            for slot in dying:
                record[slot] = None


def _rows(value: Held, size: int) -> list[Any]:
    """A picture is left as a function, for the thread that needs it to call."""
    if isinstance(value, Pictures):
        return [functools.partial(value.array, index) for index in range(size)]
    return as_rows(value, size)


def _last_uses(ops: Sequence[Operation], kept: Collection[Tensor]) -> dict[Operation, list[Tensor]]:
    last = {tensor: op for op in ops for tensor in (*needs(op), *op.outputs)}
    dying: dict[Operation, list[Tensor]] = {op: [] for op in ops}
    for tensor, op in last.items():
        if tensor not in kept:
            dying[op].append(tensor)
    return dying


def _numbered(ops: Sequence[Operation], large: Collection[Operation]) -> dict[Operation, int]:
    """The phase of each op: an odd one for those on large values."""

    def earlier(op: Operation) -> list[tuple[Operation, bool]]:
        """What it waits for, and whether it needs that for all the records at once."""
        waits = [(other, False) for other in (*(t.op for t in op.inputs), *op.control_inputs)]
        return waits + [(tensor.op, True) for tensor in list(needs(op))[len(op.inputs) :]]

    phases: dict[Operation, int] = {}
    for op in ops:
        after = (
            phases[other] + (phases[other] % 2 and in_full)
            for other, in_full in earlier(op)
            if other in phases
        )
        least = max(after, default=0)
        phases[op] = least + (least % 2 != (op in large))
    # Images grow as they are worked on, so whatever can wait for a later phase does.
    latest: dict[Operation, int] = {}
    for op in reversed(ops):
        if op in large:
            phases[op] = latest.get(op, phases[op])
        for other, in_full in earlier(op):
            limit = phases[op] - (1 if op not in large else 2 if in_full else 0)
            latest[other] = min(limit, latest.get(other, limit))
    return phases


def scheduled(
    ops: Sequence[Operation], steps: Steps, results: Sequence[Tensor], large: set[Operation]
) -> list[OnColumns | OnRecords]:
    groups = collections.defaultdict(list)
    known = set(large)  # other threads may add to it
    for op, number in _numbered(ops, known).items():
        groups[number].append(op)
    kept, phases = set(results), list[OnColumns | OnRecords]()
    for number in sorted(groups, reverse=True):
        group = groups[number]
        if number % 2:
            phases.append(OnRecords(group, steps, kept, set(results)))
        else:
            phases.append(OnColumns(group, steps, kept, large))
        kept |= {tensor for op in group for tensor in needs(op)}
    return phases[::-1]
