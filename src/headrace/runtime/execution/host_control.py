"""Branching and looping in Python, over blocks that have plans of their own."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.ops.control.history import HostHistory
from headrace.runtime.execution.elastic import ElasticLoop
from headrace.runtime.execution.segment import Segment
from headrace.runtime.execution.whole_loops import WholeLoop
from headrace.runtime.planning.ir import (
    Block,
    Constants,
    If,
    Runner,
    Value,
    While,
    free_values,
    truth,
)
from headrace.runtime.state.resident import on_host
from headrace.runtime.state.run import Run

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
        taken = truth(node.condition(predicate), node)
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
        whole: WholeLoop | None = None,
    ) -> None:
        self.node, self.inputs, self.outputs = node, node.inputs, node.outputs
        self._constants, self._bursts, self._elastic = constants, bursts, elastic
        self._whole = whole
        self._test = _Part(node.test, constants, make_plan)
        self._body = _Part(node.body, constants, make_plan)

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        if self._elastic and not (self._whole and self._whole.suits(run)):
            return self._elastic(arguments, run, self._pass_by_pass)
        return self._pass_by_pass(arguments, run)

    def _pass_by_pass(self, arguments: list[Any], run: Run) -> list[Any]:
        node = self.node
        values = dict(zip(self.inputs, arguments, strict=True))
        current = [values.get(value, self._constants.get(value)) for value in node.initial]
        histories = [HostHistory() for _ in node.histories]
        fuel = 0  # the passes of the next compiled burst
        whole = (
            self._whole if run.events is None and self._whole and self._whole.suits(run) else None
        )
        passes = offer = 0

        def one_pass() -> list[Any]:
            nonlocal fuel
            fuel, results = 0, self._body(values, run)
            for history, saved in zip(histories, results[len(node.current) :], strict=True):
                history.append(saved)
            return results[: len(node.current)]

        while True:
            run.check_alive()
            values.update(zip(node.current, current, strict=True))
            predicate, *shared = self._test(values, run)
            if predicate is None:
                return [None] * len(self.outputs)
            if not truth(predicate, node):
                return current + histories
            if whole and not whole.is_refused and passes == offer:
                # A loop of unknown length is offered again, unless it has histories to keep.
                offer = -1 if histories else 4 * passes + 16
                current, histories, has_ended = whole(on_host(arguments), on_host(current), run)
                if has_ended:
                    return current + histories
                continue
            if whole:
                passes += 1
                whole.count(1)
            values.update(zip(node.shared, shared, strict=True))
            if not self._bursts or (whole and not whole.is_refused):
                current = one_pass()
                continue
            fuel, start = fuel or 1, time.monotonic()
            current = self._bursts([*arguments, *current, np.asarray(fuel)], run, one_pass)
            if time.monotonic() - start < _BURST_SECONDS:
                fuel *= 2
