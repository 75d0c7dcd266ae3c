"""Finds the library names that code uses, through its imports and its shorthands."""

import ast
import re
from typing import NamedTuple

_FEATURE_TEST = re.compile(r"hasattr\(|\bdir\(|version", re.IGNORECASE)
_CATCHES_ABSENCE = re.compile(r"\b(Attribute|Import|ModuleNotFound|Type)Error|\b(Base)?Exception")
# What `from helpers import *` usually brings.
_CUSTOMARY = {"tf": "tensorflow", "np": "numpy", "slim": "tensorflow.contrib.slim"}


class Use(NamedTuple):
    name: str  # in full, as in `numpy.float`; a method of an unknown object is `.tostring`
    line: int
    keywords: tuple[str, ...]
    is_guarded: bool


class UseFinder(ast.NodeVisitor):
    def __init__(self) -> None:
        self._meanings: dict[str, str] = {}
        self._is_guarded = False
        self._uses: list[Use] = []
        self._assigned: set[str] = set()  # what the program itself puts in a module
        self._functions: list[tuple[ast.FunctionDef | ast.Lambda, dict[str, str], bool]] = []
        self._is_local = False

    def find(self, tree: ast.Module) -> list[Use]:
        self._uses = []
        self.visit(tree)
        # A function's body comes last: it sees imports that are written below it.
        top_level = self._meanings
        self._is_local = True
        for function, enclosing, self._is_guarded in self._functions:  # noqa: B020
            self._meanings = top_level | enclosing
            for node in ast.walk(function.args):
                if isinstance(node, ast.arg):
                    self._meanings[node.arg] = ""
            for part in function.body if isinstance(function.body, list) else [function.body]:
                self.visit(part)
        self._meanings, self._functions = top_level, []
        self._is_local = self._is_guarded = False
        return self._uses

    def _use(self, name: str, node: ast.expr | ast.stmt | ast.alias, *keywords: str) -> None:
        if not any(f"{name}.".startswith(f"{assigned}.") for assigned in self._assigned):
            self._uses.append(Use(name, node.lineno, keywords, self._is_guarded))

    def _meaning(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            owner = self._meaning(node.value)
            return owner and f"{owner}.{node.attr}"
        return self._meanings.get(node.id, "") if isinstance(node, ast.Name) else ""

    def visit_Import(self, node: ast.Import) -> None:
        for name in node.names:
            package = name.name.partition(".")[0]
            self._meanings[name.asname or package] = name.name if name.asname else package
            self._use(name.name, node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for name in node.names:
            full = "" if node.level else f"{node.module}.{name.name}".removesuffix(".*")
            if name.name == "*":
                self._meanings = _CUSTOMARY | self._meanings
            else:
                self._meanings[name.asname or name.name] = full
            self._use(full, name)

    def visit_Assign(self, node: ast.Assign) -> None:
        meaning = self._meaning(node.value)
        for part in (node.value, *node.targets):
            self.visit(part)
        self._meanings |= {name.id: meaning for name in node.targets if isinstance(name, ast.Name)}

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._meanings[node.id] = ""

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self._meaning(node)
        if name and isinstance(node.ctx, ast.Load):
            self._use(name, node)
        else:
            self.visit(node.value)
            self._assigned.update(filter(None, [name]))

    def visit_Call(self, node: ast.Call) -> None:
        if name := self._meaning(node.func):
            self._use(name, node, *(keyword.arg for keyword in node.keywords if keyword.arg))
        else:
            if isinstance(node.func, ast.Attribute):
                self._use(f".{node.func.attr}", node)
            self.visit(node.func)
        for argument in (*node.args, *node.keywords):
            self.visit(argument)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> None:
        for part in (*getattr(node, "decorator_list", ()), node.args):
            self.visit(part)
        if isinstance(node, ast.FunctionDef) and node.name in self._meanings and self._is_local:
            self._meanings[node.name] = ""
        self._functions.append((node, self._meanings if self._is_local else {}, self._is_guarded))

    visit_Lambda = visit_FunctionDef

    def _visit_guarded(self, node: ast.AST, is_guarded: bool) -> None:
        before, self._is_guarded = self._is_guarded, self._is_guarded or is_guarded
        self.generic_visit(node)
        self._is_guarded = before

    def visit_Try(self, node: ast.Try) -> None:
        caught = (ast.unparse(each.type) if each.type else "Exception" for each in node.handlers)
        self._visit_guarded(node, any(map(_CATCHES_ABSENCE.search, caught)))

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self._visit_guarded(node, bool(_FEATURE_TEST.search(ast.unparse(node.test))))

    visit_IfExp = visit_If
