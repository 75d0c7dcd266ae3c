"""The nodes of a `GraphDef`: parsed, checked, and put in order."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from headrace.base import limits
from headrace.graph.attrs import from_attr_value

_NAME = re.compile(r"[A-Za-z0-9._][A-Za-z0-9_./>\-]*")


class Port(NamedTuple):
    """One output of a node."""

    node: str
    output: int = 0

    @staticmethod
    def parse(text: str) -> Port:
        name, _, number = text.rpartition(":")
        if not (name and number.isdecimal()):
            return Port(text)
        if int(number) >= limits.TENSORS_IN_LIST:
            raise ValueError(f"Connecting to invalid output {number} of source node {name}.")
        return Port(name, int(number))


@dataclass(eq=False)
class Node:
    name: str
    op: str
    inputs: list[Port] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    device: str = ""

    @staticmethod
    def parse(proto: Any, port_of: Callable[[str], Port] = Port.parse) -> Node:
        if not _NAME.fullmatch(proto.name):
            raise ValueError(
                f"Node {proto.name!r}: Node name contains invalid characters. Only letters, "
                "digits and _ . - / are allowed."
            )
        node = Node(proto.name, proto.op, attrs=proto.attr, device=proto.device)
        for text in proto.input:
            if text.startswith("^"):
                node.controls.append(text[1:])
            elif node.controls:
                raise node.error("Control dependencies must come after regular dependencies")
            else:
                node.inputs.append(port_of(text))
        return node

    @property
    def sources(self) -> list[str]:
        return [port.node for port in self.inputs] + self.controls

    def attr(self, name: str, default: Any = None) -> Any:
        return from_attr_value(self.attrs[name]) if name in self.attrs else default

    def error(self, message: str) -> ValueError:
        return ValueError(f"Node '{self.name}': {message}.")


def by_name(nodes: Iterable[Node], earlier: Collection[str]) -> dict[str, Node]:
    named: dict[str, Node] = {}
    for node in nodes:
        if node.name in named or node.name in earlier:
            raise ValueError(f"Node '{node.name}' is not unique.")
        named[node.name] = node
    return named


def in_order(nodes: Mapping[str, Node], needs: Callable[[Node], Iterable[str]]) -> list[Node]:
    """Each node after those of `nodes` that it needs, and otherwise as given."""
    done: dict[str, Node] = {}
    for root in nodes.values():
        path = {} if root.name in done else {root.name: iter(needs(root))}
        while path:
            name = next(reversed(path))
            waiting = next((n for n in path[name] if n in nodes and n not in done), None)
            if waiting is None:
                done[name] = nodes[name]
                del path[name]
            elif waiting in path:
                raise nodes[waiting].error("it is in a cycle that is not a while loop")
            else:
                path[waiting] = iter(needs(nodes[waiting]))
    return list(done.values())
