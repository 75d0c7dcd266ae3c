"""Branching and looping in Python, over blocks that have plans of their own."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.ops.control.history import HostHistory
from headrace.runtime.execution.elastic import ElasticLoop
from headrace.runtime.execution.segment import Segment
from headrace.runtime.planning.ir import Block, Constants, If, Node, Value, While, free_values
from headrace.runtime.state.cells import Reshaped
from headrace.runtime.state.run import Run, Runner

MakePlan = Callable[[Block, list[Value]], Runner]
#: How long a compiled burst of passes may keep a timeout or Ctrl-C waiting, in seconds.
_BURST_SECONDS = 0.05


class _Part:
    """One block of a construct, planned when it first runs."""

    def __init__(self, block: Block, constants: Constants, make_plan: MakePlan) -> None:
        self._block, self._make_plan = block, make_plan
        self._inputs = free_values(block.nodes, block.results, constants)
        self._plan: Runner | None = None

    def __call__(self, values: dict[Value, Any], run: Run) -> list[Any]:
        if self._plan is None:
            self._plan = self._make_plan(self._block, self._inputs)
        return self._plan([values[value] for value in self._inputs], run)


def truth(predicate: Any, node: Node) -> bool:
    if predicate.size != 1:
        raise errors.InvalidArgumentError.of(
            f"The predicate must be a scalar, but it has shape {list(predicate.shape)}. Reduce it "
            "with tf.reduce_all or tf.reduce_any, or select elements with tf.where."
        ).attach(node.op)
    return bool(predicate)


class HostIf:
    def __init__(self, node: If, constants: Constants, make_plan: MakePlan) -> None:
        self.node, self.inputs, self.outputs = node, node.inputs, node.outputs
        self._constants = constants
        self._branches = [
            _Part(Block(branch.nodes, [*branch.results, *exports]), constants, make_plan)
            for branch, exports in zip(node.branches, node.exports, strict=True)
        ]

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        node = self.node
        values = dict(zip(self.inputs, arguments, strict=True))
        predicate = values.get(node.predicate, self._constants.get(node.predicate))
        if predicate is None:
            return [None] * len(self.outputs)
        taken = truth(predicate, node)
        results = self._branches[taken](values, run)
        given = dict(zip([*node.merged, *node.exports[taken]], results, strict=True))
        return [given.get(value) for value in self.outputs]


class HostWhile:
    def __init__(
        self,
        node: While,
        constants: Constants,
        make_plan: MakePlan,
        bursts: Segment | None = None,
        elastic: ElasticLoop | None = None,
    ) -> None:
        self.node, self.inputs, self.outputs = node, node.inputs, node.outputs
        self._constants, self._bursts, self._elastic = constants, bursts, elastic
        self._test = _Part(node.test, constants, make_plan)
        self._body = _Part(node.body, constants, make_plan)

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        if self._elastic:
            return self._elastic(arguments, run, self._pass_by_pass)
        return self._pass_by_pass(arguments, run)

    def _pass_by_pass(self, arguments: list[Any], run: Run) -> list[Any]:
        node = self.node
        values = dict(zip(self.inputs, arguments, strict=True))
        current = [values.get(value, self._constants.get(value)) for value in node.initial]
        histories = [HostHistory() for _ in node.histories]
        fuel = 1
        while True:
            run.check_alive()
            values.update(zip(node.current, current, strict=True))
            predicate, *shared = self._test(values, run)
            if predicate is None:
                return [None] * len(self.outputs)
            if not truth(predicate, node):
                return current + histories
            values.update(zip(node.shared, shared, strict=True))
            if self._bursts:
                current, fuel = self._burst(self._bursts, arguments, current, fuel, values, run)
                continue
            results = self._body(values, run)
            current = results[: len(current)]
            for history, saved in zip(histories, results[len(current) :], strict=True):
                history.append(saved)

    def _burst(
        self,
        bursts: Segment,
        arguments: list[Any],
        current: list[Any],
        fuel: int,
        values: dict[Value, Any],
        run: Run,
    ) -> tuple[list[Any], int]:
        """Make many passes in compiled code once that is worth it, and until then one."""
        arguments = [*arguments, *current, np.asarray(fuel)]
        signature = bursts.signature(arguments, run)
        program = bursts.program(signature, arguments, run)
        if program is not None:
            start = time.monotonic()
            with contextlib.suppress(Reshaped):  # the next burst is for the new shapes
                current = program(arguments, run)
            return current, fuel * 2 if time.monotonic() - start < _BURST_SECONDS else fuel
        before, may_compile = run.work, run.may_compile
        run.may_compile = may_compile and not bursts.may_become_compiled(signature)
        try:
            current = self._body(values, run)
        finally:
            run.may_compile = may_compile
        bursts.warm(signature, run.work - before, run, is_run=False)
        return current, fuel
