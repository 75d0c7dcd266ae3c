"""Which expressions are sure to be Python's own numbers, and so need no repair and pay for none."""

import ast
from collections.abc import Collection, Iterator
from typing import Any

_COUNTING = {"len", "int", "float", "ord"}


def leaves(node: ast.AST | None, numbers: Collection[str]) -> list[Any]:
    """The parts of an arithmetic expression that are not sure to be numbers."""
    match node:
        case ast.Constant(int() | float()):
            return []
        case ast.Name(name) if name in numbers:
            return []
        case ast.Call(ast.Name(function)) if function in _COUNTING:
            return []
        case ast.BinOp(left, _, right):
            return leaves(left, numbers) + leaves(right, numbers)
        case ast.UnaryOp(_, operand):
            return leaves(operand, numbers)
    return [node]


def numbers_in(scope: ast.AST, outer: Collection[str]) -> set[str]:
    """The names to which nothing in `scope`, or in a scope inside it, gives anything else."""
    values: dict[ast.AST, ast.AST] = {}
    bindings: list[tuple[str, ast.AST | None]] = []
    for node in ast.walk(scope):  # which meets a statement before its targets
        if type(node) is ast.Name:
            if type(node.ctx) is not ast.Load:
                bindings.append((node.id, values.get(node)))
        elif not isinstance(node, ast.expr | ast.expr_context | ast.keyword):
            values.update(_values(node))
            named = [getattr(node, field, None) for field in ("arg", "name", "asname", "rest")]
            bindings += [(name, None) for name in named if isinstance(name, str)]
            if isinstance(node, ast.Global | ast.Nonlocal):
                bindings += [(name, None) for name in node.names]
    names = {*outer, *(name for name, _ in bindings)}
    while others := {name for name, value in bindings if leaves(value, names)} & names:
        names -= others
    return names


def _values(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Targets, each with an expression that is a number if what it is given is."""
    match node:
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AugAssign(target, _, value):
            yield target, value
        case ast.For(target, items) | ast.comprehension(target, items):
            match target, items:
                case (_, ast.Call(ast.Name("range" | "xrange"))):
                    yield target, ast.Constant(0)
                case (ast.Tuple([count, _]), ast.Call(ast.Name("enumerate"))):
                    yield count, ast.Constant(0)
