"""Rewrites the program's own code for the repairs that belong to compiled classes.

NumPy's classes cannot be changed, so values pass through `scalars` and `methods` on their way.
"""

import ast
import math
from typing import Any

from headrace.legacy.repairs.table import COMPILED_METHODS

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.LShift: "lshift",
}  # fmt: skip
_MATH = set(dir(math)) - {"dist", "fsum", "prod", "sumprod"}  # those take sequences
_CONVERSIONS = {"float", "int", "long", "np.float", "np.int", "numpy.float", "numpy.int"}
_DISPLAYS = (ast.JoinedStr, ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.GeneratorExp)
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
    return type(node.value) is not int if type(node) is ast.Constant else type(node) in _DISPLAYS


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
        self.modules: set[str] = set()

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
        self.generic_visit(node)
        left, right, name = node.left, node.right, _OPERATORS.get(type(node.op))
        may_format = name == "mod" and not _is_literal(right)
        if name is None or (_is_no_integer(node) and not may_format):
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
        is_mod, old = isinstance(node.op, ast.Mod), _read_again(node.target)
        may_change = is_mod or (type(node.op) in _OPERATORS and not _is_no_integer(node.value))
        self._assign(node, node.target)
        if old and may_change:
            adapt = "scalars.modulus" if is_mod else "scalars.operand"
            node.value = self._through(adapt, node.value, old)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self._assign(node, node.targets[0] if len(node.targets) == 1 else None)

    def _assign(self, node: ast.Assign | ast.AugAssign, target: ast.expr | None) -> ast.AST:
        container = isinstance(target, ast.Subscript) and _read_again(target.value)
        self.generic_visit(node)
        if container and not _is_literal(node.value):
            node.value = self._through("scalars.stored", node.value, container)
        return node

    def _converts(self, function: ast.expr) -> bool:
        match function:
            case ast.Attribute(ast.Name(module), name):
                return f"{module}.{name}" in self._functions
        return getattr(function, "id", "") in self._functions

    def visit_Call(self, node: ast.Call) -> ast.AST:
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
            case ast.Call(function, values) if self._converts(function):
                node.args = [self._through("scalars.argument", item, function) for item in values]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in COMPILED_METHODS and isinstance(node.ctx, ast.Load):
            name = ast.copy_location(ast.Constant(node.attr), node)
            node.value = self._through("methods.holder", node.value, name)
        return node
