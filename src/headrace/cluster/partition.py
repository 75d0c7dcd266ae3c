"""Cuts a block into the fewest calls that the dependencies between its tasks allow."""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from headrace.runtime.planning import strands
from headrace.runtime.planning.ir import Node

#: Gives the task of a node. One that spans tasks is its own answer, and so stands alone.
Home = Callable[[Node], Hashable]


def split(nodes: Sequence[Node], home: Home) -> tuple[list[list[Node]], list[set[int]]]:
    """Groups of nodes in an order in which they can run, and the groups that each one needs."""
    working = _without_inert(nodes)
    groups = [
        group
        for strand in strands.separate(working, strands.may_wait)
        for group in _by_level(strand, home)
    ]
    numbers = {node: number for number, group in enumerate(groups) for node in group}
    needs = [
        {numbers[earlier] for node in group for earlier in node.after} - {number}
        for number, group in enumerate(groups)
    ]
    for node in working:
        node.after = {n: None for n in node.after if numbers[n] == numbers[node]}
    return groups, needs


def _without_inert(nodes: Sequence[Node]) -> list[Node]:
    """Nodes that only pass ordering on would make calls that do nothing."""
    for node in nodes:
        node.after = {
            source: None
            for earlier in node.after
            for source in (earlier.after if earlier.is_inert else [earlier])
        }
    return [node for node in nodes if not node.is_inert]


def _by_level(nodes: list[Node], home: Home) -> list[list[Node]]:
    homes = {node: home(node) for node in nodes}
    sources = {
        node: [(n, int(homes[n] != homes[node])) for n in node.after if n in homes]
        for node in nodes
    }
    earliest: dict[Node, int] = {}
    last: dict[Hashable, int] = defaultdict(int)
    for node in nodes:
        earliest[node] = max((earliest[n] + gap for n, gap in sources[node]), default=0)
        last[homes[node]] = max(last[homes[node]], earliest[node])

    # Each node joins the latest call that its task makes in any case, and that is early enough.
    calls = {task: [level] for task, level in last.items()}
    latest = {node: last[homes[node]] for node in nodes}
    levels: dict[Node, int] = {}
    for node in reversed(nodes):
        made = calls[homes[node]]
        place = bisect.bisect_right(made, latest[node])
        if not place or made[place - 1] < earliest[node]:
            made.insert(place, latest[node])
            place += 1
        levels[node] = made[place - 1]
        for source, gap in sources[node]:
            latest[source] = min(latest[source], levels[node] - gap)

    groups: dict[tuple[int, Hashable], list[Node]] = defaultdict(list)
    for node in nodes:
        groups[levels[node], homes[node]].append(node)
    return [groups[key] for key in sorted(groups, key=lambda key: key[0])]
