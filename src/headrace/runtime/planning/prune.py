"""Finds the ops that a run needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from headrace.base import errors
from headrace.graph import Operation, Tensor
from headrace.graph.regions import runnable, upstream


def prune(
    fetches: Iterable[Tensor], targets: Iterable[Operation], fed: Collection[Tensor]
) -> list[Operation]:
    """The needed ops, each after those whose outputs it takes."""
    roots = [t.op for t in fetches if t not in fed] + runnable(targets, fed)
    return _inputs_first(set(upstream(roots, fed)), fed)


def _inputs_first(needed: set[Operation], fed: Collection[Tensor]) -> list[Operation]:
    """Creation order does it, unless the graph has been rewired since."""
    ordered: dict[Operation, None] = {}
    for root in sorted(needed, key=lambda op: op._id):
        path = [root]
        while path:
            waiting = [t.op for t in path[-1].inputs if t not in fed and t.op not in ordered]
            if not waiting:
                ordered[path.pop()] = None
            elif len(path) > len(needed):
                raise errors.InvalidArgumentError.of("The graph has a cycle.").attach(path[-1])
            else:
                path.append(waiting[0])
    return list(ordered)
