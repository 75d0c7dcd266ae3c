"""Separates the nodes that may wait for one another, so that one can wait while the rest run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from headrace.graph import Op
from headrace.runtime.planning.ir import Call, Node, walk

_T = TypeVar("_T")


def may_wait(node: Node) -> bool:
    return _holds(node, lambda kind: kind.waits)


def may_stall(node: Node) -> bool:
    """Python code may wait too, without saying so."""
    return _holds(node, lambda kind: kind.waits or kind.calls_python)


def _holds(node: Node, test: Callable[[Op], bool]) -> bool:
    if isinstance(node, Call):
        return test(node.op.definition)
    return any(isinstance(inner, Call) and test(inner.op.definition) for inner in walk([node]))


def are_chained(chosen: Sequence[_T], items: Iterable[tuple[_T, Iterable[_T]]]) -> bool:
    """Whether each of `chosen` needs the one before. `items` are in order, with their needs."""
    numbers = {item: number for number, item in enumerate(chosen)}
    latest: dict[_T, int] = {}
    for item, needs in items:
        reached = max([latest.get(need, -1) for need in needs], default=-1)
        latest[item] = numbers.get(item, reached)
        if latest[item] > reached + 1:
            return False
    return True


def separate(nodes: Sequence[Node], is_waiter: Callable[[Node], bool]) -> list[list[Node]]:
    """Group the nodes by the waiters that need them, in an order in which the groups can run.

    So no waiter is held up by a node that it does not need. Waiters that follow one another in
    any case need no separating.
    """
    waiters = [node for node in nodes if is_waiter(node)]
    if len(waiters) < 2 or are_chained(waiters, ((node, node.after) for node in nodes)):
        return [list(nodes)]
    needed_by = dict.fromkeys(nodes, 0) | {node: 1 << bit for bit, node in enumerate(waiters)}
    for node in reversed(nodes):
        for earlier in node.after:
            if earlier in needed_by:
                needed_by[earlier] |= needed_by[node]
    groups: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        groups[needed_by[node]].append(node)
    return [groups[key] for key in sorted(groups, key=lambda key: (-key.bit_count(), key))]
