"""Lets each variable that a checkpoint restores be read straight into its place."""

from __future__ import annotations

import weakref
from collections import Counter
from typing import Any

from headrace.base import dtypes
from headrace.graph import Op, Operation, dims
from headrace.runtime.ir import Block, Call, Temporary, Value


def defer_restores(block: Block) -> None:
    calls = [node for node in block.nodes if isinstance(node, Call)]
    restores = [node for node in calls if node.op.type == "RestoreV2"]
    if not restores:
        return
    from headrace.ops import restoring

    uses = Counter([*block.results, *(value for node in block.nodes for value in node.inputs)])
    assigners: dict[Value, Call] = {
        node.inputs[0]: node for node in calls if node.op.type in ("Assign", "AssignVariableOp")
    }
    for restore in restores:
        targets = {}
        for index, value in enumerate(restore.outputs):
            # With its whole shape known, the restore has checked all that the assignment would.
            if value in assigners and uses[value] == 1 and dims.is_full(value.dims):
                assign = assigners[value]
                # Ops are freed only by the garbage collector, and a closed session must not wait.
                targets[index] = weakref.proxy(next(iter(assign.written)))
                pending = restore.outputs[index] = Temporary(dtypes.resource, ())
                assign.inputs[0] = assign.operands[1] = pending
                assign.op = _as(restoring.AssignRestored, assign.op, T=value.dtype)
        restore.op = _as(restoring.CheckRestore, restore.op, original=restore.op, targets=targets)


def _as(definition: Op, op: Operation, **attrs: Any) -> Operation:
    """An op of no graph's, which errors take for `op`."""
    replacement = Operation(op.graph, definition, op.name, op.inputs, op.attrs | attrs)
    replacement.frames, replacement.device = op.frames, op.device
    return replacement
