"""Finds the ops that a run needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from headrace.base.walking import in_order
from headrace.graph import Operation, Tensor
from headrace.graph.regions import runnable, upstream


def prune(
    fetches: Iterable[Tensor], targets: Iterable[Operation], fed: Collection[Tensor]
) -> list[Operation]:
    """The needed ops, each after those whose outputs it takes."""
    roots = [t.op for t in fetches if t not in fed] + runnable(targets, fed)
    needed = sorted(upstream(roots, fed), key=lambda op: op._id)
    if all(tensor.op._id < op._id for op in needed for tensor in op.inputs):
        return needed  # as it is unless the graph has been rewired
    return list(in_order(needed, lambda op: (t.op for t in op.inputs if t not in fed)))
