"""Puts one op in the place of several, where the last of them has a rule for that."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

from headrace.graph import Operation, Tensor
from headrace.graph.merging import Merged
from headrace.runtime.planning.ir import Block, Call, Constants, If, Node, Value, walk


def merge_ops(block: Block, constants: Constants) -> None:
    """In the block, and in those inside it. The nodes have been placed."""
    for each in [block, *(inner for node in walk(block.nodes) for inner in node.blocks)]:
        if any(isinstance(node, Call) and node.op.definition.merge_rule for node in each.nodes):
            _Merger(each, constants, _exports(block)).merge()


def _exports(block: Block) -> list[Value]:
    conds = (node for node in walk(block.nodes) if isinstance(node, If))
    return [value for node in conds for exports in node.exports for value in exports]


class _Merger:
    def __init__(self, block: Block, constants: Constants, exports: list[Value]) -> None:
        self._block, self.constants = block, constants
        used = (value for node in block.nodes for value in node.inputs)
        self.uses = collections.Counter([*used, *block.results, *exports])
        pure = (node for node in block.nodes if isinstance(node, Call) and node.is_pure)
        self.makers = {value: node for node in pure for value in node.outputs}
        self._replaced: dict[Node, Node] = {}

    def merge(self) -> None:
        for node in self._block.nodes:
            rule = node.op.definition.merge_rule
            if rule and isinstance(node, Call) and (one := rule(node.op, *self.inputs_of(node))):
                self._replace(node, one)
        if self._replaced:
            self._block.nodes = [self._replaced.get(node, node) for node in self._block.nodes]
            for node in self._block.nodes:
                node.after = {self._replaced.get(other, other): None for other in node.after}

    def inputs_of(self, node: Call) -> list[_Input]:
        pairs = zip(node.op.inputs, node.inputs, strict=True)
        return [_Input(self, node, tensor, value) for tensor, value in pairs]

    def _replace(self, node: Call, merged: Merged) -> None:
        """It waits for what the node did, and so, through those, for the makers of its inputs."""
        like, given = merged.like, list[Any](merged.inputs)
        tensors, values = [each.tensor for each in given], [each.value for each in given]
        op = Operation(like.graph, merged.definition, like.name, tensors, like.attrs | merged.attrs)
        op.device, op.frames = like.device, like.frames
        self._replaced[node] = dataclasses.replace(node, op=op, inputs=values, operands=[*values])
        for value in node.outputs:
            del self.makers[value]
        self.uses.update(values)
        self._release(node.inputs)

    def _release(self, values: Sequence[Value]) -> None:
        """What nothing uses any longer only passes ordering on."""
        for value in values:
            self.uses[value] -= 1
            maker = self.makers.get(value)
            if maker and not any(map(self.uses.__getitem__, maker.outputs)):
                self._replaced[maker] = Node(maker.op, after=maker.after, device=maker.device)
                self._release(maker.inputs)


class _Input:
    def __init__(self, merger: _Merger, user: Call, tensor: Tensor, value: Value) -> None:
        self._merger, self.tensor, self.value = merger, tensor, value
        node = merger.makers.get(value)
        self._node = node if node and node.device == user.device else None
        self.maker = self._node and self._node.op
        self.constant, self.is_shared = merger.constants.get(value), merger.uses[value] > 1

    def sources(self) -> list[_Input]:
        return self._merger.inputs_of(self._node) if self._node else []
