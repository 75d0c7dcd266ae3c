"""Finds the ops that a run needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from headrace.base import errors
from headrace.graph import Operation, Tensor
from headrace.graph.regions import Loop, outward, sources


def prune(
    fetches: Iterable[Tensor], targets: Iterable[Operation], fed: Collection[Tensor]
) -> list[Operation]:
    """The needed ops, each after those whose outputs it takes."""
    pending = [t.op for t in fetches if t not in fed] + list(_runnable(targets, fed))
    needed: set[Operation] = set()
    while pending:
        op = pending.pop()
        if op not in needed:
            needed.add(op)
            pending.extend(t.op for t in _tensors_needed(op) if t not in fed)
            pending.extend(_runnable(op.control_inputs, fed))
    return _inputs_first(needed, fed)


def _runnable(ops: Iterable[Operation], fed: Collection[Tensor]) -> Iterator[Operation]:
    """To wait for a placeholder is to wait for its feed. Any other op runs even when fed."""
    return (op for op in ops if not (op.definition.is_placeholder and op.outputs[0] in fed))


def _tensors_needed(op: Operation) -> Iterator[Tensor]:
    yield from sources(op)
    if op.region or op.construct:
        for construct in (op.construct, *(r.construct for r in outward(op.region))):
            if construct and construct.predicate is not None:
                yield construct.predicate
        is_entry = isinstance(op.construct, Loop) and op.region is op.construct.test
        if is_entry and op.construct.variable(op).next is None:  # type: ignore[union-attr]
            raise errors.InvalidArgumentError.of("The loop is still being built.").attach(op)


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
