"""Puts the nodes of a block in the order in which they run."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence

from headrace.base import errors
from headrace.runtime.planning.ir import Node
from headrace.runtime.state.cells import Cell


def order(nodes: Sequence[Node], last: Sequence[Node] = ()) -> list[Node]:
    """A variable is written only when nothing else is ready; ties go to the op made first.

    So reads that nothing orders come before writes, as do the checks that may fail a step. The
    order of the accesses to each variable is then added to `after`, for later passes to keep.
    """
    waiting = {node: len(node.after) for node in nodes}
    followers: dict[Node, list[Node]] = defaultdict(list)
    priority = {}
    for index, node in enumerate(nodes):
        priority[node] = (node.writes_variables, index, node)
        for earlier in node.after:
            followers[earlier].append(node)
    ready = [priority[node] for node in nodes if not node.after]
    heapq.heapify(ready)
    ordered = []
    while ready:
        node = heapq.heappop(ready)[-1]
        ordered.append(node)
        for follower in followers[node]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, priority[follower])
    if len(ordered) < len(nodes):
        stuck = next(node for node in nodes if waiting[node])
        raise errors.InvalidArgumentError.of(
            "The graph has a cycle: this op waits, through inputs or control dependencies, for "
            "something that waits for it."
        ).attach(stuck.op)
    ordered += last
    _chain_accesses(ordered)
    return ordered


def _chain_accesses(nodes: list[Node]) -> None:
    writer: dict[Cell, Node] = {}
    readers: dict[Cell, list[Node]] = defaultdict(list)
    for node in nodes:
        for cell in node.cells:
            if cell in writer:
                node.after[writer[cell]] = None
            if cell in node.written:
                node.after.update(dict.fromkeys(readers.pop(cell, ())))
                writer[cell] = node
            else:
                readers[cell].append(node)
