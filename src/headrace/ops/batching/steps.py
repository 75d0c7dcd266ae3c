"""One op of a batched function, evaluated on whole columns or on one record."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.graph import Operation, registry
from headrace.graph.batching import Shared, Site
from headrace.graph.evaluation import SMALL, Evaluator
from headrace.native import demand
from headrace.native.pictures import Pictures
from headrace.ops.batching import columns
from headrace.ops.batching.columns import Column

Value = Column | Shared
#: As a value is held between ops.
Held = Value | Pictures

_LEAST_PICTURE = 256  # elements


def computed(value: Held) -> Value:
    return value.arrays() if isinstance(value, Pictures) else value


def as_column(value: Held, size: int) -> Column:
    value = computed(value)
    return columns.repeated(value.value, size) if isinstance(value, Shared) else value


def as_rows(value: Held, size: int) -> list[np.ndarray]:
    value = computed(value)
    return [value.value] * size if isinstance(value, Shared) else columns.rows(value)


def as_pictures(value: Held) -> Held:
    """`Pictures`, if it is a column of images that are worth generated code."""
    if isinstance(value, Pictures):
        return value.settled() if value.is_full else value
    if isinstance(value, Shared) or (first := columns.row(value, 0)).ndim < 3:
        return value
    is_worth_it = first.size >= _LEAST_PICTURE and demand.add(len(value) * first.size)
    return (is_worth_it and Pictures.of(value)) or value


def _agreed(value: Value) -> Value:
    """`Shared`, if it is a small value on which the records happen to agree."""
    if isinstance(value, np.ndarray) and value.size <= len(value) * SMALL:
        return Shared(value[0, ...]) if (value == value[:1]).all() else value
    return value


class Step(Evaluator):
    """`state` is the session's cell, for an op that has one."""

    def __init__(self, op: Operation, state: Any) -> None:
        super().__init__(op, state=state)
        kind = op.definition
        self.state = state
        self._is_elementwise = registry.holds(kind.elementwise, op)
        self._is_by_rows = registry.holds(kind.by_rows, op)
        self._rule = kind.batch_rule or (self._aligned if self._is_elementwise else None)
        self._must_agree = {*registry.static_positions(op), *registry.positions(op, kind.shared)}
        self._may_differ = set(registry.positions(op, kind.differing))
        #: Whether the latest call went through its records one by one.
        self.went_singly = False
        #: Whether it makes `Pictures` of files, and leaves the decoding to what uses them.
        self.decodes = kind.decodes_pictures

    def on_pictures(self, size: int, operands: list[Held]) -> Sequence[Held] | None:
        """The results, if some operands are `Pictures` and need not be computed for this."""
        kind = self.op.definition
        if self.decodes and kind.picture_rule and not isinstance(operands[0], Shared):
            return (result := kind.picture_rule(self.op, *operands)) and [result]
        if not any(isinstance(operand, Pictures) for operand in operands):
            return None
        if kind.passes_on:
            return operands
        if kind.picture_rule is None or any(isinstance(operand, list) for operand in operands):
            return None
        given = (o if isinstance(o, Pictures) else as_column(o, size) for o in operands)
        result = kind.picture_rule(self.op, *given)
        if isinstance(result, np.ndarray):
            return [_agreed(result)]
        return (result if isinstance(result, list) else [result]) if result else None

    def on_columns(self, size: int, operands: list[Value]) -> Sequence[Value]:
        if self.state is None:
            return self._on_columns(size, operands)
        with self.state.lock:
            return self._on_columns(size, operands)

    def _on_columns(self, size: int, operands: list[Value]) -> Sequence[Value]:
        if self.state is None and all(isinstance(operand, Shared) for operand in operands):
            return [Shared(result) for result in self.on_record(_record(operands))]
        results = self._by_rule(size, operands)
        self.went_singly = results is NotImplemented
        if results is not NotImplemented:
            return results
        records = zip(*(as_rows(operand, size) for operand in operands), strict=True)
        each = [self.on_record(record) for record in (records if operands else [()] * size)]
        return [columns.collected(values) for values in zip(*each, strict=True)]

    def on_record(self, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self.needs_check:
            self.check(operands)
        return self.evaluate(operands)

    def _by_rule(self, size: int, operands: list[Value]) -> Any:
        if self._rule is None:
            return self._end_to_end(operands) if self._is_by_rows else NotImplemented
        for index in self._must_agree:
            operands[index] = _agreed(operands[index])
            if not isinstance(operands[index], Shared) and index not in self._may_differ:
                return NotImplemented
        if any(isinstance(operand, list) for operand in operands):
            return self._end_to_end(operands)
        inputs: list[Column] = []
        for index, operand in enumerate(operands):
            if isinstance(operand, Shared) and index in self._must_agree:
                inputs.append(operand.value)
            elif isinstance(operand, Shared) and self._is_elementwise:
                inputs.append(operand.value[np.newaxis])
            else:
                inputs.append(as_column(operand, size))
        site = Site(self.op, size, self.check(_record(operands)), self.kernel, self.state)
        if (result := self._rule(site, *self.grouped(inputs))) is NotImplemented:
            return result
        return list(map(_typed, self.flat(result), self.types))

    def _aligned(self, site: Site, *inputs: np.ndarray) -> Any:
        """The rule of an elementwise op: with one rank, columns broadcast as records do."""
        varying = {index: x for index, x in enumerate(inputs) if index not in self._must_agree}
        rank = max(x.ndim for x in varying.values())
        for index, x in varying.items():
            varying[index] = x.reshape(x.shape[:1] + (1,) * (rank - x.ndim) + x.shape[1:])
        return site.kernel(*(varying.get(index, x) for index, x in enumerate(inputs)))

    def _end_to_end(self, operands: list[Value]) -> Any:
        """An op that treats rows apart runs once, on those of all the records."""
        first = _record(operands)
        varying = {index: x for index, x in enumerate(operands) if not isinstance(x, Shared)}
        if self._is_elementwise:
            rank = max(value.ndim for value in first)
            fits = all((x.ndim == rank) == (index in varying) for index, x in enumerate(first))
        else:
            fits = self._is_by_rows and list(varying) == [0] and first[0].ndim > 1
        if not fits or not first[min(varying)].ndim:
            return NotImplemented
        whole, lengths = list(first), list[Any]()
        for index, column in varying.items():
            shapes = [row.shape for row in columns.rows(column)]
            lengths = lengths or [shape[:1] for shape in shapes]
            if shapes != [length + shapes[0][1:] for length in lengths] or () in lengths:
                return NotImplemented
            whole[index] = columns.end_to_end(column)
        return [columns.split(result, np.ravel(lengths)) for result in self.on_record(whole)]


def _record(operands: Sequence[Value]) -> list[np.ndarray]:
    return [o.value if isinstance(o, Shared) else columns.row(o, 0) for o in operands]


def _typed(value: Any, dtype: Any) -> Value:
    if isinstance(value, Shared):
        return Shared(np.asarray(value.value, dtype))
    return value if isinstance(value, list) else np.asarray(value, dtype)
