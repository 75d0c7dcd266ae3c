"""Rewrites a parsed Python 2 module so that, under Python 3, it means what it meant."""

import ast
import copy
import os
from collections.abc import Iterator
from typing import Any

from headrace.legacy.python2 import DIVISION_NAME, RUNTIME_NAME, detect, old_builtins, runtime
from headrace.legacy.repairs.rewriting import prepend

_ORDERINGS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_MATCHES = {ast.Eq: "equal", ast.NotEq: "unequal", ast.In: "is_in", ast.NotIn: "is_in"}
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def convert(tree: ast.Module, path: str, package: str, divides_truly: bool = False) -> ast.Module:
    futures = detect.futures(tree)
    divides_truly |= "division" in futures
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    has_siblings = package and "absolute_import" not in futures
    _leak_loop_variables(tree)
    _Converter(divides_truly, package if has_siblings else "", path).visit(tree)
    # As globals, these yield to the module's own names, and travel with a pickled function.
    preamble = f"import {runtime.__name__} as {RUNTIME_NAME}"
    preamble += f";{DIVISION_NAME} = True" * ("division" in futures)
    for name in sorted(used & old_builtins.NAMES.keys()):
        preamble += f";{name} = {RUNTIME_NAME}.BUILTINS[{name!r}]"
    prepend(tree, preamble)
    return ast.fix_missing_locations(tree)


def convert_expression(tree: ast.Module, divides_truly: bool) -> ast.Expression:
    match _Converter(divides_truly, "", "").visit(tree).body:
        case [ast.Expr(value)]:
            return ast.fix_missing_locations(ast.Expression(value))
    raise SyntaxError("invalid syntax: eval takes one expression")


def _statements(text: str, place: ast.AST) -> list[Any]:
    statements = ast.parse(text).body
    for statement in statements:
        for node in ast.walk(statement):
            ast.copy_location(node, place)
    return statements


def _helper(name: str, place: ast.AST) -> ast.expr:
    return _statements(f"{RUNTIME_NAME}.{name}", place)[0].value


def _call(name: str, place: ast.AST, *arguments: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(_helper(name, place), list(arguments), []), place)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_no_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and not isinstance(node.value, str | bytes)


def _formats(call: ast.Call) -> bool:
    if isinstance(call.func, ast.Attribute):
        return call.func.attr == "format" and _is_text(call.func.value)
    return getattr(call.func, "id", "") == "str" and len(call.args) == 1 and not call.keywords


def _walk(node: ast.AST, stop: tuple[type, ...]) -> Iterator[ast.AST]:
    """All below `node`, but for what is inside the nodes of a kind in `stop`."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, stop):
            yield from _walk(child, stop)


def _leak_loop_variables(scope: ast.AST) -> None:
    """A list comprehension assigns its variables in the scope around it, if that reads them."""
    nodes = list(_walk(scope, _SCOPES + _COMPREHENSIONS))
    read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    for node in nodes:
        if isinstance(node, _SCOPES):
            _leak_loop_variables(node)
        elif isinstance(node, ast.ListComp) and not isinstance(scope, ast.ClassDef):
            loops = [inner for inner in ast.walk(node) if isinstance(inner, ast.comprehension)]
            targets = [
                n for loop in loops for n in ast.walk(loop.target) if isinstance(n, ast.Name)
            ]
            names = [target.id for target in targets]
            for loop in node.generators:
                for target in ast.walk(loop.target):
                    # `:=` may not assign the variable of another loop in the same expression.
                    if target in targets and target.id in read and names.count(target.id) == 1:
                        name, target.id = target.id, f"__{target.id}__"
                        loop.ifs.insert(0, _statements(f"[{name} := {target.id}]", node)[0].value)


class _Converter(ast.NodeTransformer):
    def __init__(self, has_true_division: bool, package: str, path: str) -> None:
        self._has_true_division = has_true_division
        self._package = package
        self._folder = os.path.dirname(path)

    def _is_classic_division(self, node: ast.BinOp | ast.AugAssign) -> bool:
        return isinstance(node.op, ast.Div) and not self._has_true_division

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if self._is_classic_division(node):
            return _call("divide", node, node.left, node.right)
        if isinstance(node.op, ast.Mod) and _is_text(node.left):
            node.right = _call("text.shown_all", node.right, node.right)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if not self._is_classic_division(node):
            return node
        if isinstance(node.target, ast.Name):
            old = ast.copy_location(ast.Name(node.target.id, ast.Load()), node.target)
            new = _call("divide_in_place", node, old, node.value)
            return ast.copy_location(ast.Assign([node.target], new), node)
        node.target.value = _call("Dividing", node, node.target.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        kind, sides = type(node.ops[0]), (node.left, node.comparators[0])
        if len(node.ops) > 1:
            return node
        if kind in _ORDERINGS:
            return _call("order", node, ast.Constant(_ORDERINGS[kind]), *sides)
        if kind not in _MATCHES or any(map(_is_no_text, sides)):
            return node
        call = _call(f"text.{_MATCHES[kind]}", node, *sides)
        return ast.copy_location(ast.UnaryOp(ast.Not(), call), node) if kind is ast.NotIn else call

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and node.attr in runtime.ATTRIBUTES:
            return _call("attribute", node, node.value, ast.Constant(node.attr))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        gives_view = getattr(node.func, "attr", "") in ("keys", "values", "items") and not node.args
        self.generic_visit(node)
        if getattr(node.func, "attr", "") == "BytesList":  # protobuf refuses text there
            for keyword in node.keywords:
                if keyword.arg == "value":
                    keyword.value = _call("encoded", keyword.value, keyword.value)
        if _formats(node):
            node.args = [
                item if isinstance(item, ast.Starred) else _call("text.shown", item, item)
                for item in node.args
            ]
            for keyword in filter(lambda keyword: keyword.arg, node.keywords):
                keyword.value = _call("text.shown", keyword.value, keyword.value)
        return _call("listed", node, node) if gives_view else node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        if node.name:  # Python 3 deletes it after the block
            node.body[:0] = _statements(f"{node.name} = __error__", node.type or node)
            node.name = "__error__"
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        start = int(ast.get_docstring(node, clean=False) is not None)
        if isinstance(node.returns, ast.Constant):  # tuple parameters, as `syntax` left them
            node.body[start:start] = _statements(str(node.returns.value), node.returns)
            node.returns = None
        if any(isinstance(inner, ast.Yield) for inner in _walk(node, _SCOPES)):
            (guard,) = _statements("try: pass\nexcept StopIteration: return", node)
            guard.body, node.body[start:] = node.body[start:], [guard]
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self.generic_visit(node)
        for statement in node.body:
            match statement:
                case ast.Assign(targets=[ast.Name(id="__metaclass__")], value=value):
                    node.keywords = [ast.keyword("metaclass", copy.deepcopy(value))]
        node.decorator_list.append(_helper("old_class", node))
        return node

    def _is_sibling(self, module: str) -> bool:
        path = os.path.join(self._folder, module.partition(".")[0])
        return bool(self._package) and any(
            os.path.isfile(path + end) for end in (".py", ".so", os.sep + "__init__.py")
        )

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        lines = []
        for name in node.names:
            first = name.name.partition(".")[0]
            if not self._is_sibling(name.name):
                lines.append(f"import {ast.unparse(name)}")
                continue
            lines.append(f"import {self._package}.{name.name} as {name.asname or first}")
            if not name.asname and first != name.name:
                lines.append(f"import {self._package}.{first} as {first}")
        return _statements("\n".join(lines), node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if not node.level and node.module and self._is_sibling(node.module):
            node.level = 1
        return node
