"""Plans a run that restores in two phases: one that may fail, and one that nothing interrupts."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from headrace.base import dtypes, errors
from headrace.base.compat import as_text
from headrace.base.uninterrupted import uninterrupted
from headrace.graph import Operation, dims
from headrace.runtime.execution import restoring
from headrace.runtime.planning import strands
from headrace.runtime.planning.ir import (
    Action,
    Block,
    Call,
    Constants,
    Node,
    Runner,
    Temporary,
    Value,
    free_values,
)
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.run import Run
from headrace.runtime.state.signals import Postponement

#: About how many bytes cross between tasks in one call.
_BATCH = 16 << 20

MakePlan = Callable[[Block, list[Value]], Runner]
TaskOf = Callable[[Operation], Hashable]


class Restore:
    """The plan of a block that has restores."""

    def __init__(
        self,
        block: Block,
        inputs: list[Value],
        constants: Constants,
        make_plan: MakePlan,
        task_of: TaskOf,
    ) -> None:
        reading, rest, saves = _Rewrite(block, task_of).phases()
        made = [v for v in free_values(rest, block.results, constants) if v not in inputs]
        self._read = make_plan(Block(reading, made + saves), inputs)
        self._write = make_plan(Block(rest, block.results), inputs + made)
        self._passed_on = len(made)
        self._may_last = any(node.blocks or strands.may_stall(node) for node in rest)

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        results = self._read(arguments, run)
        _check_one_save(results[self._passed_on :])
        arguments = arguments + results[: self._passed_on]
        if self._may_last:  # it does more than restore, and must be able to stop
            return self._write(arguments, run)
        run.check_alive()
        untimed = Run(run.runtime)
        untimed.events, signals = run.events, Postponement()
        signals.is_writing = True
        write = functools.partial(self._write, arguments, untimed)
        return signals.around(uninterrupted, self, write)


def _check_one_save(saves: Sequence[Any]) -> None:
    digests: dict[bytes, bytes] = {}
    for prefix, digest in saves:
        if digests.setdefault(prefix, digest) != digest:
            raise errors.AbortedError.of(
                f"Nothing was restored, since the tasks found different saves at {as_text(prefix)}."
                " If it was being replaced, try again. If each task has a folder of that name, "
                "give them one that they share."
            )


class _Rewrite:
    def __init__(self, block: Block, task_of: TaskOf) -> None:
        self._task_of = task_of
        calls = (node for node in block.nodes if isinstance(node, Call))
        self._restores = [node for node in calls if node.op.type == "RestoreV2"]
        early = set[Node](self._restores)
        for node in reversed(block.nodes):
            if node in early:
                early.update(node.after)
        self._reading = [node for node in block.nodes if node in early]
        self._rest = [node for node in block.nodes if node not in early]
        for node in self._rest:
            node.after = {earlier: None for earlier in node.after if earlier not in early}
        self._uses = Counter([*block.results, *(v for node in block.nodes for v in node.inputs)])
        self._replaced: dict[Node, Node] = {}
        self._commits: dict[Hashable, list[tuple[Call, Value]]] = defaultdict(list)

    def phases(self) -> tuple[list[Node], list[Node], list[Value]]:
        """The nodes of each, and the values that say which saves were read."""
        assigners, crossing = self._plain_assignments(), []
        for restore in self._restores:
            crossing += self._check(restore, assigners)
        self._carry(crossing)
        commits = list(map(self._commit, self._commits.values()))
        saves = [self._replaced[restore].outputs[-1] for restore in self._restores]
        return self._in_place(self._reading), [*commits, *self._in_place(self._rest)], saves

    def _plain_assignments(self) -> dict[Value, Call]:
        """By their values, those that wait for nothing else and that nothing can make fail."""
        free, found = set[Node](), {}
        for node in self._rest:
            if not free.issuperset(node.after):
                continue
            if node.is_inert:
                free.add(node)
            elif isinstance(node, Call) and node.op.type in ("Assign", "AssignVariableOp"):
                (value,) = node.inputs
                # With its whole shape known, the restore has checked all that this would.
                is_checked = dims.is_full(value.dims) or not node.op.attrs.get("validate_shape")
                if is_checked and self._uses[value] == 1:
                    found[value] = node
        return found

    def _check(self, restore: Call, assigners: dict[Value, Call]) -> list[tuple[Call, Value, Node]]:
        """Gives the assignments on other tasks, with their `Checked` values and its node."""
        targets: dict[int, Cell | None] = {}
        function = functools.partial(restoring.check, restore.op, targets)
        outputs = [*restore.outputs, Temporary(dtypes.string, (2,))]
        check = Action(restore.op, restore.inputs, outputs, restore.after, function=function)
        self._replaced[restore] = check
        crossing: list[tuple[Call, Value, Node]] = []
        for index, value in enumerate(restore.outputs):
            if assign := assigners.get(value):
                outputs[index] = checked = Temporary(dtypes.resource, ())
                if (task := self._task_of(assign.op)) == self._task_of(restore.op):
                    (targets[index],) = assign.written
                    self._commits[task].append((assign, checked))
                else:
                    targets[index] = None
                    crossing.append((assign, checked, check))
        return crossing

    def _carry(self, crossing: list[tuple[Call, Value, Node]]) -> None:
        """Sends tensors a batch after another, so that no task holds many."""
        earlier: dict[Node, None] = {}
        batch: dict[Node, None] = {}
        size = 0
        for assign, checked, check in crossing:
            if size >= _BATCH:
                earlier, batch, size = batch, {}, 0
            (value,), (target,) = assign.inputs, assign.written
            elements = dims.product(value.dims)
            size += _BATCH if elements is None else elements * value.dtype.size
            arrived = Temporary(dtypes.resource, ())
            after = {check: None, **earlier}
            send = Action(check.op, [checked], [value], after, function=restoring.send)
            function = functools.partial(restoring.receive, target)
            receive = Action(assign.op, [value], [arrived], {send: None}, function=function)
            self._reading += [send, receive]
            batch[receive] = None
            self._commits[self._task_of(assign.op)].append((assign, arrived))

    def _commit(self, assignments: list[tuple[Call, Value]]) -> Node:
        targets = [cell for assign, _ in assignments for cell in assign.written]
        commit = Action(
            assignments[0][0].op,
            [checked for _, checked in assignments],
            cells=dict.fromkeys(targets),
            written=dict.fromkeys(targets),
            function=functools.partial(restoring.commit, targets),
        )
        for assign, _ in assignments:
            self._replaced[assign] = Node(assign.op, after={commit: None})
        return commit

    def _in_place(self, nodes: list[Node]) -> list[Node]:
        nodes = [self._replaced.get(node, node) for node in nodes]
        for node in nodes:
            node.after = {self._replaced.get(earlier, earlier): None for earlier in node.after}
        return nodes
