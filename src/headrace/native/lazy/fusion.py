"""Which nodes share a loop, the order of the groups, and which results can be made in place."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from headrace.base.walking import reachable
from headrace.native.lazy import views
from headrace.native.lazy.nodes import (
    Check,
    Constant,
    Counting,
    Given,
    Kernel,
    Map,
    Node,
    Reduce,
    View,
)
from headrace.native.lazy.sizes import example, same

#: More would not stay in the registers, and be slow to compile. No node has over four operands.
_LARGEST = 24
#: A loop over fewer columns than this does better by itself, along the rows too.
_NARROWEST = 16
Group = list[Node]


def _is_fusable(view: View, user: Node) -> bool:
    source = view.node
    return (
        type(source) is Map
        and source.owner is source
        and isinstance(user, Map | Reduce)
        and view.is_whole
    )


def _is_scattered(view: View) -> bool:
    """Whether it is slow to read, so that its readers had better share a loop."""
    return len(view.shape) == 1 and not (same(view.steps[0], 0) or same(view.steps[0], 1))


def _earlier(node: Node) -> Iterator[Node]:
    given = (*(view.node for view in node.inputs), *node.after)
    return (other for other in given if not isinstance(other, Given | Constant | Counting))


def groups(ends: Sequence[Node], late: Collection[Node]) -> list[Group]:
    """All that the ends need, in order. A group with one of `late` waits for all that it can."""
    nodes = sorted(reachable(ends, lambda node: list(_earlier(node))), key=lambda node: node.number)
    return _ordered(_grouped(_topological(nodes), late), late)


def _topological(nodes: list[Node]) -> list[Node]:
    return [node for (node,) in _ordered([[node] for node in nodes], ())]


def _grouped(nodes: list[Node], late: Collection[Node]) -> list[Group]:
    """A node joins the first of its users. Levels rise along other edges, so none is a cycle."""
    levels = dict.fromkeys(nodes, 0)
    for node in reversed(nodes):
        inside = {view.node for view in node.inputs if _is_fusable(view, node)}
        inside -= {view.node for view in node.inputs if not _is_fusable(view, node)}
        for other in _earlier(node):
            levels[other] = min(levels[other], levels[node] - (other not in inside))
    leaders = {node: node for node in nodes}
    axes: dict[Node, tuple[int, ...]] = {}

    def leader(node: Node) -> Node:
        while leaders[node] is not node:
            leaders[node] = node = leaders[leaders[node]]
        return node

    readers: dict[tuple[int, View], Node] = {}
    for node in (node for node in nodes if isinstance(node, Map)):
        for view in filter(_is_scattered, node.inputs):
            leaders[leader(node)] = leader(readers.setdefault((levels[node], view), node))
    for node in sorted(nodes, key=lambda node: isinstance(node, Reduce)):
        for view in node.inputs:
            if levels.get(view.node) == levels[node]:
                other = leader(view.node)
                if not isinstance(node, Reduce) or axes.setdefault(other, node.axes) == node.axes:
                    leaders[leader(node)] = other
    members: dict[Node, Group] = defaultdict(list)
    for node in nodes:
        members[leader(node)].append(node)
    cut = [g[at : at + _LARGEST] for g in members.values() for at in range(0, len(g), _LARGEST)]
    return _with_sequels(cut, levels, late)


def _with_sequels(cut: list[Group], levels: dict[Node, int], late: Collection[Node]) -> list[Group]:
    """A kernel goes at the head of a loop that can follow it block by block.

    That is its only user on the next level, so the two together are on that level.
    """
    users: dict[Kernel, dict[int, None]] = defaultdict(dict)
    for number, group in enumerate(cut):
        for source in (view.node for node in group for view in node.inputs):
            is_next = levels.get(source) == levels[group[0]] - 1
            if isinstance(source, Kernel) and source.matrix and is_next:
                users[source][number] = None
    moved = set[Node]()
    for kernel in sorted(users, key=lambda kernel: -kernel.number):
        first, *others = users[kernel]
        group = cut[first]
        # Waiting for an update, it would keep its inputs in place of its result.
        keeps_more = any(node in late for node in group) and _size(kernel) < sum(
            _size(view.node) for view in kernel.inputs
        )
        if not others and not keeps_more and _can_follow(group, kernel):
            cut[first] = [kernel, *group]
            moved.add(kernel)
    return [group for group in cut if len(group) > 1 or group[0] not in moved]


def _size(node: Node) -> int:
    return example(math.prod(node.shape))


def _can_follow(group: Group, kernel: Kernel) -> bool:
    matrix = kernel.matrix or ()
    for node in group:
        if not isinstance(node, Map) or not same(math.prod(node.shape), math.prod(matrix)):
            return False
        if not all(view.covers(kernel) for view in node.inputs if view.node is kernel):
            return False
        if not all(views.reshaped(view, matrix) for view in (*node.inputs, node.target)):
            return False
    return example(matrix[1]) >= _NARROWEST


def _ordered(unordered: list[Group], late: Collection[Node]) -> list[Group]:
    numbers = {node: number for number, group in enumerate(unordered) for node in group}
    followers: dict[int, list[int]] = defaultdict(list)
    waiting, priorities = [], []
    for number, group in enumerate(unordered):
        needs = {numbers[other] for node in group for other in _earlier(node)} - {number}
        for other in needs:
            followers[other].append(number)
        waiting.append(len(needs))
        priorities.append((any(node in late for node in group), group[-1].number, number))
    ready = sorted(priority for priority in priorities if not waiting[priority[-1]])
    ordered = []
    while ready:
        number = heapq.heappop(ready)[-1]
        ordered.append(unordered[number])
        for follower in followers[number]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, priorities[follower])
    return ordered


def lineage(final: Node, kept: Collection[Node]) -> list[Node]:
    """The nodes that could take turns in one place, ending with `final`: each scatter changes a
    copy of the one before.
    """
    line = [final]
    while is_scatter(source := line[0].owner.inputs[0].node):
        if source in kept or not is_copy_of(line[0].owner, source):
            break
        line.insert(0, source)
    return line


def is_scatter(node: Node) -> bool:
    """Whether it changes a copy of something."""
    return isinstance(node, Kernel) and node.owner is not node


def is_copy_of(node: Node, source: Node) -> bool:
    """`node` is known to be a copy of something."""
    return node.inputs[0].covers(source)


class Timeline:
    def __init__(self, ordered: Sequence[Group], is_atomic: bool) -> None:
        """If it is atomic, nothing is overwritten until every check has held."""
        self._times = {node: time for time, group in enumerate(ordered) for node in group}
        self._readers: dict[Node, list[tuple[Node, View]]] = defaultdict(list)
        for node in self._times:
            for view in node.inputs:
                self._readers[view.node].append((node, view))
        checks = (time for node, time in self._times.items() if isinstance(node, Check))
        self._last_check = max(checks, default=-1) if is_atomic else -1

    def can_replace(self, original: Node, line: Sequence[Node]) -> bool:
        """Whether each may overwrite the one before it: no check and no reader of that is left."""
        for old, new in zip([original, *line], line, strict=False):
            is_idle = is_copy_of(new.owner, old)
            time = self._times[new if is_idle else new.owner]
            if time < self._last_check:
                return False
            for reader, view in self._readers[old]:
                is_in_step = not (is_idle or isinstance(reader, Kernel)) and view.covers(old)
                if self._times[reader] > time or (self._times[reader] == time and not is_in_step):
                    return False
        return True
