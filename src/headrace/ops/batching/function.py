"""`BatchedFunction`: part of a graph, evaluated op by op on whole columns.

Rules are chosen when real shapes are known, and not by rewriting the graph, because in input
pipelines static shapes seldom tell whether the records of a batch will agree in shape.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import Dims
from headrace.graph import Operation, Tensor, facts, registry
from headrace.graph.kernels import NUMPY
from headrace.ops.batching import columns
from headrace.ops.batching.columns import Column
from headrace.ops.batching.math_rules import RANDOM_OPS
from headrace.ops.batching.rules import RULES, Shared, Site
from headrace.ops.random import philox

Value = Column | Shared

_SMALL = 16  # elements: a shape, or a few axes
_KEPT_CHECKS = 512
#: Stateful on paper, yet a record's result cannot depend on when it is computed.
_ONLY_CHECKS = {"Assert"}
_TABLE_READS = {"LookupTableFindV2", "LookupTableSizeV2"}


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
            op.outputs[0]: Shared(op.attrs["value"]) for op in ops if op.type == "Const"
        }
        self._steps = [_Step(op) for op in ops if op.type not in ("Const", "NoOp")]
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
        ops = _needed([*(t.op for t in results if t not in given), *targets], given)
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
                results = step.op.definition.as_in_a_step(step)(size, operands)
                values.update(zip(step.op.outputs, results, strict=True))
        except Exception:
            return None
        varying = (value for value in values.values() if not isinstance(value, Shared))
        self.bytes_per_record = columns.size_in_bytes(varying) // size
        return [_column(values[tensor], size) for tensor in self._results]


def _needed(roots: Iterable[Operation], given: Collection[Tensor]) -> list[Operation]:
    seen = {tensor.op for tensor in given if len(tensor.op.outputs) == 1}
    needed, pending = [], list(roots)
    while pending:
        op = pending.pop()
        if op not in seen:
            seen.add(op)
            needed.append(op)
            pending += [tensor.op for tensor in op.inputs if tensor not in given]
            pending += op.control_inputs
    return sorted(needed, key=lambda op: op._id)


def _is_batchable(op: Operation) -> bool:
    kind = op.definition
    if op.region or op.construct or kind.calls_python or kind.numpy_kernel is None:
        return False
    if "context" in kind.numpy_kernel.keywords and op.type != "ReadFile":
        return False
    if any(tensor.dtype is dtypes.variant for tensor in (*op.inputs, *op.outputs)):
        return False
    is_harmless = op.type in _ONLY_CHECKS or _is_unseeded(op) or _reads_a_fixed_table(op)
    return not kind.stateful or is_harmless


def _is_unseeded(op: Operation) -> bool:
    """Nobody can tell where in its stream such a random op is."""
    return op.type in RANDOM_OPS and not op.attrs["seed"] and not op.attrs["seed2"]


class _AnyPosition:
    """The state of an unseeded random op."""

    def read(self) -> np.ndarray:
        return philox.initial_state(seed=0, seed2=0)

    def write(self, value: np.ndarray) -> None:
        """Nothing is kept, since the next call takes new seeds."""


def _reads_a_fixed_table(op: Operation) -> bool:
    if op.type not in _TABLE_READS:
        return False
    table = op.inputs[0]
    while "_captures" in table.op.attrs:
        table = table.op.attrs["_captures"]
    return table.op.type == "HashTableV2"


def _column(value: Value, size: int) -> Column:
    return columns.repeated(value.value, size) if isinstance(value, Shared) else value


def _agreed(value: Value) -> Value:
    """`Shared`, if it is a small value on which the records happen to agree."""
    if isinstance(value, np.ndarray) and value.size <= len(value) * _SMALL:
        return Shared(value[0, ...]) if (value == value[:1]).all() else value
    return value


class _Step:
    def __init__(self, op: Operation) -> None:
        kind = op.definition
        assert kind.numpy_kernel is not None
        self.op, self._rule = op, RULES.get(op.type)
        self._kernel = kind.numpy_kernel.function
        self._keywords = kind.numpy_kernel.select({**op.attrs, "op": op, "state": _AnyPosition()})
        self._types = [tensor.dtype.numpy for tensor in op.outputs]
        self._must_agree = registry.positions(op, self._rule.shared) if self._rule else []
        # A shape rule may read the value of a static input, or of any input of a host op.
        self._read_by_value = [
            index
            for index, tensor in enumerate(op.inputs)
            if index in registry.static_positions(op)
            or (tensor.dtype.is_integer and (kind.host or kind.offsets or not kind.xla_kernel))
        ]
        self._checked: dict[Any, list[Dims]] = {}

    def __call__(self, size: int, operands: list[Value]) -> Sequence[Value]:
        if self.op.type not in RANDOM_OPS and all(isinstance(o, Shared) for o in operands):
            return [Shared(result) for result in self._one(_record(operands, 0))]
        if self._rule:
            results = self._by_rule(size, operands)
            if results is not NotImplemented:
                return results
        per_operand = [
            [operand.value] * size if isinstance(operand, Shared) else columns.rows(operand)
            for operand in operands
        ]
        each = [self._one(record) for record in zip(*per_operand, strict=True)]
        return [columns.stack(values) for values in zip(*each, strict=True)]

    def _one(self, operands: Sequence[np.ndarray]) -> list[np.ndarray]:
        self._output_shapes(operands)
        result = self._kernel(NUMPY, *self._grouped(operands), **self._keywords)
        return self._outputs(result, np.asarray)

    def _by_rule(self, size: int, operands: list[Value]) -> Any:
        assert self._rule is not None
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
                inputs.append(_column(operand, 1 if self._rule.broadcasts else size))
        site = Site(self.op, size, self._output_shapes(_record(operands, 0)), self._keywords)
        result = self._rule.apply(site, *self._grouped(inputs))
        return result if result is NotImplemented else self._outputs(result, _typed)

    def _on_ragged(self, operands: list[Value]) -> Any:
        """An elementwise op on records of several lengths runs once, on all their elements."""
        varying = [operand for operand in operands if not isinstance(operand, Shared)]
        fixed = [operand.value for operand in operands if isinstance(operand, Shared)]
        if (
            not (self._rule and self._rule.broadcasts)
            or len(varying) > 1
            or any(value.ndim for value in fixed)
            or any(value.ndim != 1 for value in varying[0])
        ):
            return NotImplemented
        (column,) = varying
        whole = [o.value if isinstance(o, Shared) else np.concatenate(column) for o in operands]
        lengths = np.array([len(value) for value in column])
        return [columns.split(result, lengths) for result in self._one(whole)]

    def _grouped(self, operands: Sequence[Any]) -> list[Any]:
        return registry.group(self.op.definition.schema.inputs, operands, self.op.attrs)

    def _outputs(self, result: Any, typed: Any) -> list[Any]:
        flat = registry.ungroup(self.op.definition.schema.outputs, result) if self._types else []
        return [typed(value, dtype) for value, dtype in zip(flat, self._types, strict=True)]

    def _output_shapes(self, record: Sequence[np.ndarray]) -> list[Dims]:
        """Check one record by the op's shape rule, which kernels count on."""
        key: list[Any] = [operand.shape for operand in record]
        values = {i: record[i] for i in self._read_by_value if record[i].size <= _SMALL}
        key += [value.tobytes() for value in values.values()]
        shapes = self._checked.get(tuple(key))
        if shapes is None:
            known = [
                facts.Known(operand.shape, tensor.dtype, values.get(index))
                for index, (operand, tensor) in enumerate(zip(record, self.op.inputs, strict=True))
            ]
            if len(self._checked) > _KEPT_CHECKS:
                self._checked.clear()
            shapes = self._checked[tuple(key)] = facts.infer_shapes(self.op, known)
        return shapes


def _record(operands: Sequence[Value], index: int) -> list[np.ndarray]:
    return [o.value if isinstance(o, Shared) else columns.row(o, index) for o in operands]


def _typed(value: Any, dtype: np.dtype) -> Value:
    if isinstance(value, Shared):
        return Shared(np.asarray(value.value, dtype))
    return value if isinstance(value, list) else np.asarray(value, dtype)
