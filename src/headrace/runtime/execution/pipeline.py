"""The passes from part of a graph to its plan, in order."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from headrace.graph import Operation, Tensor
from headrace.graph.functions import FunctionGraph
from headrace.runtime.execution.plan import Planner
from headrace.runtime.planning.ir import Block, Constants, Runner, Value
from headrace.runtime.planning.lower import lower
from headrace.runtime.planning.merges import merge_ops
from headrace.runtime.planning.mixed_precision import use_float16
from headrace.runtime.planning.placement import Placer
from headrace.runtime.planning.precision_policy import Policy
from headrace.runtime.planning.prune import prune
from headrace.runtime.state.cells import Cell, Store
from headrace.runtime.state.devices import HOST, Backing
from headrace.runtime.state.run import Run

EXECUTOR_VARIABLE = "HEADRACE_EXECUTOR"


def _chosen_executor() -> str:
    choice = os.environ.get(EXECUTOR_VARIABLE) or "auto"
    if choice not in ("auto", "numpy", "native", "xla"):
        raise ValueError(
            f"{EXECUTOR_VARIABLE} is {choice!r}; set it to auto, numpy, native or xla."
        )
    return choice


@dataclass
class Runtime:
    """The devices and the state of a session, or of its part on one task."""

    placer: Placer
    store: Store = field(default_factory=Store)
    executor: str = field(default_factory=_chosen_executor)
    closed: bool = False
    mixed_precision: Policy | None = None

    def plan(
        self,
        fetches: Sequence[Tensor],
        targets: Sequence[Operation],
        fed: Sequence[Tensor],
        around: Backing | None = None,
    ) -> Callable[[list[Any], Run], list[Any]]:
        """Ops that ask for no device run on `around`, or else on the default one."""
        fed_set = set(fed)
        ops = prune(fetches, targets, fed_set)
        self.placer.check(ops)
        block, constants = lower(ops, fetches, fed_set, self.store)
        self.placer.place(block.nodes, around)
        self.rewrite(block, constants)
        return with_restores(block, list(fed), constants, Planner(constants, self).plan)

    def rewrite(self, block: Block, constants: Constants) -> None:
        """The passes over nodes that have been placed."""
        merge_ops(block, constants)
        if self.mixed_precision:
            use_float16(block, constants, self.mixed_precision)

    def function(self, body: FunctionGraph) -> PlannedFunction:
        return self.store.resource(body, lambda: PlannedFunction(self, body))


def with_restores(
    block: Block,
    inputs: list[Value],
    constants: Constants,
    plan: Callable[[Block, list[Value]], Runner],
    task_of: Callable[[Operation], Hashable] = lambda op: None,
) -> Callable[[list[Any], Run], list[Any]]:
    """`plan(block, inputs)`, in two phases if it restores."""
    if not any(node.op.type == "RestoreV2" for node in block.nodes):
        return plan(block, inputs)
    from headrace.runtime.execution.restores import Restore  # which loads the file formats

    return Restore(block, inputs, constants, plan, task_of)


class PlannedFunction:
    """A body that a kernel calls, such as the function of a dataset's `map`. It is for the CPU."""

    def __init__(self, runtime: Runtime, body: FunctionGraph) -> None:
        self._runtime = runtime
        fed = [*body.arguments, *(body.captures[tensor] for tensor in body.captured_values)]
        self._plan = runtime.plan(body.results, body.effects, fed, HOST)

    def state_of(self, op: Operation) -> Cell | None:
        return self._runtime.store.own_state(op)

    def restart(self, op: Operation) -> None:
        """Give one of its ops, such as a random one, the state that it began the session with."""
        cell, rule = self.state_of(op), op.definition.state_rule
        if cell and rule:
            with cell.lock:
                cell.write(rule((), op.attrs))

    def __call__(self, arguments: Sequence[Any], context: Any = None) -> list[Any]:
        return self._plan(list(arguments), context or Run(self._runtime))
