"""Gives an op its variables. If a handle may be one of several, a cond finds which."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from headrace.graph import Operation, registry
from headrace.runtime.planning.ir import Block, Call, If, Node, Temporary, Value
from headrace.runtime.state.cells import Cell


class Choice(NamedTuple):
    """An operand that is one of these variables, each with its number, in the order of those."""

    handle: Value
    cells: list[tuple[int, Cell]]


def bind(node: Call, operands: Sequence[Value | Cell]) -> Call:
    writes = registry.positions(node.op, node.op.definition.writes)
    node.operands = list(operands)
    for position, operand in enumerate(operands):
        if not isinstance(operand, Cell):
            node.inputs.append(operand)
            continue
        node.cells[operand] = None
        if position in writes:
            node.written[operand] = None
    if node.state:
        node.cells[node.state] = node.written[node.state] = None
    return node


def chosen(op: Operation, operands: list[Value | Cell | Choice], outputs: list[Value]) -> Node:
    """A tree of conds, with a call of `op` for each combination of its variables."""
    for position, operand in enumerate(operands):
        if isinstance(operand, Choice):
            middle, branches = len(operand.cells) // 2, []
            for half in operand.cells[:middle], operand.cells[middle:]:
                fewer = list(operands)
                fewer[position] = Choice(operand.handle, half) if half[1:] else half[0][1]
                results: list[Value] = [Temporary(value.dtype, value.dims) for value in outputs]
                branches.append(Block([chosen(op, fewer, results)], list(results)))
            node = If(op, predicate=operand.handle, merged=outputs, least=operand.cells[middle][0])
            node.branches = branches[0], branches[1]
            return node
    return bind(Call(op, outputs=outputs), operands)  # type: ignore[arg-type]
