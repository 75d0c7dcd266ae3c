"""`BatchedFunction`: part of a graph, evaluated for many records at once.

Rules are chosen when real shapes are known, and not by rewriting the graph, because in input
pipelines static shapes seldom tell whether the records of a batch will agree in shape.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Operation, Tensor, registry
from headrace.graph.batching import Shared
from headrace.graph.convert import Const
from headrace.graph.regions import Cond, outward, runnable, upstream
from headrace.native import pool
from headrace.ops.batching import columns, phases
from headrace.ops.batching.columns import Column
from headrace.ops.batching.frame import Frame
from headrace.ops.batching.steps import Held, Step, as_column
from headrace.ops.random import philox

#: Gives the session's cell for an op that has state, and None for any other.
StateOf = Callable[[Operation], Any]

_CACHED_BYTES, _MOST_BYTES = 4 << 20, 64 << 20
_RECORDS_PER_THREAD = 32


class BatchedFunction:
    """Computes `results` for many records. An op without a rule is called once for each."""

    def __init__(
        self,
        arguments: Sequence[Tensor],
        shared: Sequence[Tensor],
        results: Sequence[Tensor],
        ops: Sequence[Operation],
        state_of: StateOf,
    ) -> None:
        self._arguments, self._shared, self._results = arguments, shared, results
        self._constants = {
            op.outputs[0]: Shared(op.attrs["value"]) for op in ops if op.definition is Const
        }
        self._ops = [op for op in ops if op.definition is not Const]
        self._steps = {op: Step(op, state_of(op)) for op in self._ops if not op.construct}
        self._seeded = [state_of(op) for op in ops if philox.is_seeded(op)]
        #: The ops that have been seen to work on large values.
        self._large: set[Operation] = set()
        self._schedule: tuple[int, list[Any]] = -1, []
        self._bytes_per_record, self._decodes = 0, False

    @classmethod
    def of(
        cls,
        arguments: Sequence[Tensor],
        shared: Sequence[Tensor],
        results: Sequence[Tensor],
        targets: Iterable[Operation],
        state_of: StateOf,
    ) -> BatchedFunction | None:
        """None if a result needs a variable, Python code, a loop or a tensor that is not given.

        `arguments` differ from record to record and `shared` do not. `targets` run as well.
        """
        given = {*arguments, *shared}
        roots = [*(t.op for t in results if t not in given), *runnable(targets, given)]
        ops = sorted(upstream(roots, given), key=lambda op: op._id)
        if not all(map(_is_batchable, ops)) or any(tensor.op.region for tensor in results):
            return None
        function = cls(arguments, shared, results, ops, state_of)
        # Two calls of one `Defun` draw from one stream, in turns.
        return function if len(set(function._seeded)) == len(function._seeded) else None

    @property
    def is_seeded(self) -> bool:
        """If so, its calls must be made one at a time, in the order of the records."""
        return bool(self._seeded)

    @property
    def uses_threads(self) -> bool:
        return bool(self._large) or self._decodes

    def records_at_once(self, group: int = 1) -> int:
        """How many suit a call, by the latest one: whole groups, where memory allows."""
        each = self._bytes_per_record or 1
        count = max(2, (_MOST_BYTES if self.uses_threads else _CACHED_BYTES) // each)
        if self.uses_threads:
            count = min(count, _RECORDS_PER_THREAD * pool.thread_count())
        return max(group, count - count % group) if group * each <= _MOST_BYTES else count

    def position(self) -> list[np.ndarray]:
        """Where its seeded ops stand in their streams."""
        return [cell.read().copy() for cell in self._seeded]

    def go_back(self, position: Sequence[np.ndarray]) -> None:
        for cell, state in zip(self._seeded, position, strict=True):
            with cell.lock:
                cell.write(state)

    def __call__(
        self, size: int, arguments: Sequence[Column], shared: Sequence[np.ndarray] = ()
    ) -> list[Column] | None:
        """A column for each result, or None, with no seeded number drawn, if a record fails.

        The caller then tries fewer, and gets the error by running that record in the usual way.
        """
        values: dict[Tensor, Held] = {**self._constants}
        for tensor, column in zip(self._arguments, arguments, strict=True):
            values[tensor] = columns.collected(column) if isinstance(column, list) else column
        values.update(zip(self._shared, map(Shared, shared), strict=True))
        if self._schedule[0] != (count := len(self._large)):
            self._schedule = (
                count,
                phases.scheduled(self._ops, self._steps, self._results, self._large),
            )
        frame, position, most = Frame(size, values), self.position(), 0
        try:
            for phase in self._schedule[1]:
                most = max(most, phase.run(frame) + phases.size_in_bytes(values.values()))
            results = [as_column(values[tensor], size) for tensor in self._results]
            self._settle(frame)
        except Exception:
            self.go_back(position)
            return None
        self._bytes_per_record = max(most, columns.size_in_bytes(results)) // size
        return results

    def _settle(self, frame: Frame) -> None:
        """A damaged file fails though its pixels are not needed. None should be decoded twice."""
        for step, pictures in frame.promised.items():
            self._decodes = True
            for source in pictures.encoded:
                if not source.uses:
                    source.pixels()
                step.decodes &= source.uses == 1


def _is_batchable(op: Operation) -> bool:
    kind, around = op.definition, [*outward(op.region), None]
    if not all(isinstance(region.construct, Cond) for region in around if region):
        return False
    if any(tensor.dtype is dtypes.variant for tensor in (*op.inputs, *op.outputs)):
        return False
    if op.construct:
        return isinstance(op.construct, Cond)
    # What reads from a branch that it is not in is dead for some records.
    if any(
        other.region not in around for other in (*(t.op for t in op.inputs), *op.control_inputs)
    ):
        return False
    if kind.calls_python or kind.numpy_kernel is None:
        return False
    needs_the_run = kind.stateful or "context" in kind.numpy_kernel.keywords
    return not needs_the_run or philox.draws(op) or registry.holds(kind.any_order, op)
