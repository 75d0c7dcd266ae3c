"""`BatchedFunction`: part of a graph, evaluated op by op on whole columns.

Rules are chosen when real shapes are known, and not by rewriting the graph, because in input
pipelines static shapes seldom tell whether the records of a batch will agree in shape.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Operation, Tensor, registry
from headrace.graph.batching import Shared, Site
from headrace.graph.convert import Const
from headrace.graph.evaluation import SMALL, Evaluator
from headrace.graph.regions import runnable, upstream
from headrace.ops.batching import columns
from headrace.ops.batching.columns import Column

Value = Column | Shared

_KEPT_CHECKS = 512


class BatchedFunction:
    """Computes `results` for many records. An op without a rule is called once for each."""

    def __init__(
        self,
        arguments: Sequence[Tensor],
        shared: Sequence[Tensor],
        results: Sequence[Tensor],
        ops: Sequence[Operation],
    ) -> None:
        self._arguments, self._shared, self._results = arguments, shared, results
        self._constants = {
            op.outputs[0]: Shared(op.attrs["value"]) for op in ops if op.definition is Const
        }
        self._steps = [_Step(op) for op in ops if op.definition is not Const]
        #: About how much memory each record took in the latest call.
        self.bytes_per_record = 0

    @classmethod
    def of(
        cls,
        arguments: Sequence[Tensor],
        shared: Sequence[Tensor],
        results: Sequence[Tensor],
        targets: Iterable[Operation] = (),
    ) -> BatchedFunction | None:
        """None if a result needs state, Python code, control flow or a tensor that is not given.

        `arguments` differ from record to record and `shared` do not. `targets` run as well.
        """
        given = {*arguments, *shared}
        roots = [*(t.op for t in results if t not in given), *runnable(targets, given)]
        ops = sorted(upstream(roots, given), key=lambda op: op._id)
        return cls(arguments, shared, results, ops) if all(map(_is_batchable, ops)) else None

    def __call__(
        self, size: int, arguments: Sequence[Column], shared: Sequence[np.ndarray] = ()
    ) -> list[Column] | None:
        """A column for each result, or None if a record fails.

        The caller then tries fewer, and gets the error by running that record in the usual way.
        """
        values: dict[Tensor, Value] = {**self._constants}
        values.update(zip(self._arguments, map(columns.packed, arguments), strict=True))
        values.update(zip(self._shared, map(Shared, shared), strict=True))
        try:
            for step in self._steps:
                operands = [values[tensor] for tensor in step.op.inputs]
                results = step.as_in_a_step(step)(size, operands)
                values.update(zip(step.op.outputs, results, strict=True))
        except Exception:
            return None
        varying = (value for value in values.values() if not isinstance(value, Shared))
        self.bytes_per_record = columns.size_in_bytes(varying) // size
        return [_column(values[tensor], size) for tensor in self._results]


def _is_batchable(op: Operation) -> bool:
    kind = op.definition
    if op.region or op.construct or kind.calls_python or kind.numpy_kernel is None:
        return False
    if any(tensor.dtype is dtypes.variant for tensor in (*op.inputs, *op.outputs)):
        return False
    needs_the_run = kind.stateful or "context" in kind.numpy_kernel.keywords
    return not needs_the_run or registry.holds(kind.any_order, op)


class _FreshState:
    """The state of an op that may run in any order: as new, whenever it is read."""

    def __init__(self, op: Operation) -> None:
        self._op = op

    def read(self) -> np.ndarray:
        assert self._op.definition.state_rule
        return self._op.definition.state_rule((), self._op.attrs)

    def write(self, value: np.ndarray) -> None:
        """Nothing is kept."""


def _column(value: Value, size: int) -> Column:
    return columns.repeated(value.value, size) if isinstance(value, Shared) else value


def _agreed(value: Value) -> Value:
    """`Shared`, if it is a small value on which the records happen to agree."""
    if isinstance(value, np.ndarray) and value.size <= len(value) * SMALL:
        return Shared(value[0, ...]) if (value == value[:1]).all() else value
    return value


class _Step(Evaluator):
    def __init__(self, op: Operation) -> None:
        super().__init__(op, state=_FreshState(op), remembered=_KEPT_CHECKS)
        kind = op.definition
        self._is_elementwise = registry.holds(kind.elementwise, op)
        self._rule = kind.batch_rule or (self._aligned if self._is_elementwise else None)
        self._must_agree = {*registry.static_positions(op), *registry.positions(op, kind.shared)}

    def __call__(self, size: int, operands: list[Value]) -> Sequence[Value]:
        if not self.op.definition.state_rule and all(isinstance(o, Shared) for o in operands):
            return [Shared(result) for result in self._one(_record(operands))]
        if (results := self._by_rule(size, operands)) is not NotImplemented:
            return results
        per_operand = [
            [operand.value] * size if isinstance(operand, Shared) else columns.rows(operand)
            for operand in operands
        ]
        each = [self._one(record) for record in zip(*per_operand, strict=True)]
        return [columns.stack(values) for values in zip(*each, strict=True)]

    def _one(self, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        self.check(operands)
        return self.evaluate(operands)

    def _by_rule(self, size: int, operands: list[Value]) -> Any:
        if self._rule is None:
            return NotImplemented
        for index in self._must_agree:
            operands[index] = _agreed(operands[index])
            if not isinstance(operands[index], Shared):
                return NotImplemented
        if any(isinstance(operand, list) for operand in operands):
            return self._on_ragged(operands)
        inputs: list[Column] = []
        for index, operand in enumerate(operands):
            if isinstance(operand, Shared) and index in self._must_agree:
                inputs.append(operand.value)
            else:
                inputs.append(_column(operand, 1 if self._is_elementwise else size))
        site = Site(self.op, size, self.check(_record(operands)), self.kernel)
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

    def _on_ragged(self, operands: list[Value]) -> Any:
        """An elementwise op on records of several lengths runs once, on all their elements."""
        varying = [operand for operand in operands if not isinstance(operand, Shared)]
        fixed = [operand.value for operand in operands if isinstance(operand, Shared)]
        if (
            not self._is_elementwise
            or len(varying) > 1
            or any(value.ndim for value in fixed)
            or any(value.ndim != 1 for value in varying[0])
        ):
            return NotImplemented
        (column,) = varying
        whole = [o.value if isinstance(o, Shared) else np.concatenate(column) for o in operands]
        lengths = np.array([len(value) for value in column])
        return [columns.split(result, lengths) for result in self._one(whole)]


def _record(operands: Sequence[Value]) -> list[np.ndarray]:
    return [o.value if isinstance(o, Shared) else columns.row(o, 0) for o in operands]


def _typed(value: Any, dtype: Any) -> Value:
    if isinstance(value, Shared):
        return Shared(np.asarray(value.value, dtype))
    return value if isinstance(value, list) else np.asarray(value, dtype)
