"""Rewrites the program's own code for the repairs that belong to compiled classes.

NumPy's classes cannot be changed, so values pass through `scalars` and `methods` on their way.
A call costs several times what an addition does, so Python's own numbers go round them.
"""

import ast
import copy
import math
from collections.abc import Callable
from typing import Any

from headrace.legacy.repairs.counters import leaves, numbers_in
from headrace.legacy.repairs.table import COMPILED_METHODS

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.LShift: "lshift",
}  # fmt: skip
_MATH = set(dir(math)) - {"dist", "fsum", "prod", "sumprod"}  # those take sequences
_CONVERSIONS = {"float", "int", "long", "np.float", "np.int", "numpy.float", "numpy.int"}
_NO_INTEGERS = (ast.JoinedStr, ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.Compare)
_REPEATABLE = (
    ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Tuple, ast.BinOp, ast.UnaryOp,
    ast.expr_context, ast.operator, ast.unaryop,
)  # fmt: skip


def rewrite(tree: ast.Module) -> ast.Module:
    functions = _CONVERSIONS | _MATH | {f"math.{name}" for name in _MATH}
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=module) | ast.ImportFrom(module=str(module)) if "numba" in module:
                return tree  # which compiles bytecode, and knows none of our functions
            case ast.alias(name="math", asname=str(alias)):
                functions |= {f"{alias}.{name}" for name in _MATH}
            case ast.alias(name=name, asname=str(alias)) if name in _MATH:
                functions.add(alias)
    rewriter = _Rewriter(functions)
    rewriter.visit(tree)
    # As globals, these travel with a pickled function.
    for name in sorted(rewriter.modules):
        prepend(tree, f"global __{name}__; import {__package__}.{name} as __{name}__")
    return tree


def prepend(tree: ast.Module, statements: str) -> None:
    start = int(ast.get_docstring(tree, clean=False) is not None)
    while start < len(tree.body) and getattr(tree.body[start], "module", "") == "__future__":
        start += 1
    tree.body[start:start] = ast.parse(statements).body


def _is_no_integer(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Div) or any(map(_is_no_integer, (node.right, node.left)))
    return type(node.value) is not int if type(node) is ast.Constant else type(node) in _NO_INTEGERS


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_literal(node.right) and _is_literal(node.left)
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _read_again(target: Any) -> Any:
    """An expression for what a target holds, or None if that would repeat a call or a slice."""
    if not all(isinstance(node, _REPEATABLE) for node in ast.walk(target)):
        return None
    return type(target)(**vars(target) | {"ctx": ast.Load()})


class _Rewriter(ast.NodeTransformer):
    def __init__(self, functions: set[str]) -> None:
        self._functions = functions
        self._numbers: set[str] = set()
        self._is_guarded = False
        self.modules: set[str] = set()

    def visit_Module(self, node: ast.AST) -> ast.AST:
        return self._assuming(numbers_in(node, self._numbers), self.generic_visit, node)

    visit_FunctionDef = visit_Lambda = visit_GeneratorExp = visit_Module
    visit_ListComp = visit_SetComp = visit_DictComp = visit_Module

    def _assuming(self, numbers: set[str], visit: Callable[[Any], Any], node: ast.AST) -> Any:
        outer, self._numbers = self._numbers, numbers
        result, self._numbers = visit(node), outer
        return result

    def _are_of(self, classes: str, values: list[Any], place: ast.AST) -> ast.expr:
        texts = dict.fromkeys(map(ast.unparse, values))
        test = " and ".join(f"{text}.__class__ in __scalars__.{classes}" for text in texts)
        self.modules.add("scalars")
        for part in ast.walk(tree := ast.parse(test, mode="eval").body):
            ast.copy_location(part, place)
        return tree

    def _two_ways(self, node: Any, parts: list[ast.expr], repair: Callable[[Any], Any]) -> Any:
        """Arithmetic on names is left as it is whenever they turn out to be Python's own."""
        suspects = [leaf for part in parts for leaf in leaves(part, self._numbers)]
        if self._is_guarded or not suspects or any(type(s) is not ast.Name for s in suspects):
            return repair(node)
        test, self._is_guarded = self._are_of("PLAIN", suspects, node), True
        numbers = self._numbers | {suspect.id for suspect in suspects}
        ways = self._assuming(numbers, repair, copy.deepcopy(node)), repair(node)
        self._is_guarded = False
        if isinstance(node, ast.expr):
            return ast.copy_location(ast.IfExp(test, *ways), node)
        return ast.copy_location(ast.If(test, [ways[0]], [ways[1]]), node)

    def _is_number(self, node: ast.expr) -> bool:
        return not leaves(node, self._numbers)

    def _helper(self, name: str, place: ast.AST) -> ast.expr:
        module, *path = name.split(".")
        self.modules.add(module)
        node: ast.expr = ast.copy_location(ast.Name(f"__{module}__", ast.Load()), place)
        for attribute in path:
            node = ast.copy_location(ast.Attribute(node, attribute, ast.Load()), place)
        return node

    def _through(self, name: str, value: ast.expr, *others: ast.expr) -> ast.expr:
        if _is_literal(value) and all(map(_is_literal, others)):
            return value
        return ast.copy_location(ast.Call(self._helper(name, value), [value, *others], []), value)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if type(node.op) not in _OPERATORS:
            return self.generic_visit(node)
        return self._two_ways(node, [node], self._operation)

    def _operation(self, node: ast.BinOp) -> ast.AST:
        is_number = self._is_number(node)
        is_inexact = _is_no_integer(node)
        self.generic_visit(node)
        left, right, name = node.left, node.right, _OPERATORS[type(node.op)]
        may_format = name == "mod" and not _is_literal(right)
        if is_number or (is_inexact and not may_format):
            return node
        adapt = "scalars.modulus" if may_format else "scalars.operand"
        # Only a name or a literal is free to evaluate twice.
        if isinstance(left, ast.Name) or _is_literal(left):
            node.right = self._through(adapt, right, left)
        elif not may_format and (isinstance(right, ast.Name) or _is_literal(right)):
            node.left = self._through(adapt, left, right)
        else:
            pair = self._through("scalars.both", self._helper(adapt, node), left, right)
            starred = ast.copy_location(ast.Starred(pair, ast.Load()), node)
            return self._through(f"scalars.operator.{name}", starred)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        return self._two_ways(node, [node.target, node.value], self._update)

    def _update(self, node: ast.AugAssign) -> ast.AST:
        is_mod, old = isinstance(node.op, ast.Mod), _read_again(node.target)
        may_change = is_mod or (type(node.op) in _OPERATORS and not _is_no_integer(node.value))
        is_number = self._is_number(node.target) and self._is_number(node.value)
        self._assign(node, node.target)
        if old and may_change and not is_number:
            adapt = "scalars.modulus" if is_mod else "scalars.operand"
            node.value = self._through(adapt, node.value, old)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self._assign(node, node.targets[0] if len(node.targets) == 1 else None)

    def _assign(self, node: ast.Assign | ast.AugAssign, target: ast.expr | None) -> ast.AST:
        container = isinstance(target, ast.Subscript) and _read_again(target.value)
        if not container or _is_literal(node.value) or self._is_number(node.value):
            return self.generic_visit(node)
        # The test comes before the value, whose calls may be what makes the container.
        test = isinstance(container, ast.Name) and self._are_of("CONTAINERS", [container], node)
        self.generic_visit(node)
        stored = self._through("scalars.stored", node.value, container)
        if test:
            stored = ast.copy_location(ast.IfExp(test, copy.deepcopy(node.value), stored), stored)
        node.value = stored
        return node

    def _converts(self, function: ast.expr) -> bool:
        match function:
            case ast.Attribute(ast.Name(module), name):
                return f"{module}.{name}" in self._functions
        return getattr(function, "id", "") in self._functions

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if self._converts(node.func):
            return self._two_ways(node, node.args, self._call)
        return self._call(node)

    def _call(self, node: ast.Call) -> ast.AST:
        is_plain = all(map(self._is_number, node.args))
        self.generic_visit(node)
        match node:
            case _ if any(isinstance(item, ast.Starred) for item in node.args):
                pass
            case ast.Call(ast.Name("sum"), [values, *_]):
                node.args[0] = self._through("scalars.terms", values, node.func)
            case ast.Call(ast.Name("pow"), [base, ast.Constant() | ast.Name() as exponent]):
                node.args[0] = self._through("scalars.operand", base, exponent)
            case ast.Call(ast.Name("map"), [function, values]) if self._converts(function):
                node.args[1] = self._through("scalars.arguments", values, function)
            case ast.Call(function, values) if self._converts(function) and not is_plain:
                node.args = [self._through("scalars.argument", item, function) for item in values]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in COMPILED_METHODS and isinstance(node.ctx, ast.Load):
            name = ast.copy_location(ast.Constant(node.attr), node)
            node.value = self._through("methods.holder", node.value, name)
        return node
