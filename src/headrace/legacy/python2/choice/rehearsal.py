"""Walks a program in the order in which it would run, to find what Python 3 is sure to fail on.

Nothing is executed. Imports and calls are followed where their target is known. Code that may be
skipped, or whose errors are caught, is walked for the names that it binds, and proves nothing.
"""

from __future__ import annotations

import ast
import contextlib
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from headrace.legacy.python2 import detect
from headrace.legacy.python2.choice import failures
from headrace.legacy.python2.choice.importing import Importer
from headrace.legacy.python2.choice.sources import Evidence, Source
from headrace.legacy.python2.choice.values import (
    PATH_FUNCTIONS,
    Class,
    Foreign,
    Function,
    Instance,
    Made,
    Module,
    Names,
    Outcome,
)

_MOST_CALLS = 8  # of one function; this also ends a recursion
_EXITS = {"sys.exit", "os._exit", "builtins.exit", "builtins.quit", "builtins.SystemExit"}
_EXITS |= {f"os.exec{kind}" for kind in ("l", "le", "lp", "v", "ve", "vp", "vpe")}
_ENDS_OF_TRAINING = ("KeyboardInterrupt", "OutOfRangeError")
_NAMESPACES = {"builtins.exec", "builtins.globals", "builtins.locals", "builtins.vars"}
# `from x import *` of any other installed package may define `xrange`, as `past.builtins` does.
_PLAIN_PACKAGES = sys.stdlib_module_names | {"matplotlib", "numpy", "pylab", "scipy", "tensorflow"}


def rehearse(script: Source, path: list[str], module_name: str = "") -> Outcome:
    """`module_name` is what the script is called under `-m`."""
    rehearsal = _Rehearsal(script, path)
    whole = rehearsal.outcome
    with contextlib.suppress(RecursionError):  # then what was found so far must do
        rehearsal.run_main(module_name.rpartition(".")[0])
    return whole


class _Rehearsal(ast.NodeVisitor):
    def __init__(self, script: Source, path: list[str]) -> None:
        self._importer = Importer(path, self._run_module)
        self._main = Module(script, name="__main__")
        self._scope: Names = self._main
        self._calls: Counter[ast.AST] = Counter()
        self.outcome = Outcome()

    def run_main(self, package: str) -> None:
        if package:
            self._import(package, self._main.source.tree)  # type: ignore[union-attr]
            self._main.values["__package__"] = package
        try:
            self._importer.start(self._main)
        finally:
            self.outcome.extend(self._main.outcome)

    def _run_module(self, module: Module) -> None:
        assert module.source is not None
        module.outcome = Outcome(module.source.old_syntax, [module.source])
        with self._apart(module, module.outcome):
            self._run(module.source.tree.body)

    @contextlib.contextmanager
    def _apart(
        self, scope: Names | None = None, outcome: Outcome | None = None
    ) -> Iterator[Outcome]:
        saved = self._scope, self.outcome
        self._scope, self.outcome = scope or self._scope, outcome or Outcome()
        try:
            yield self.outcome
        finally:
            self._scope, self.outcome = saved

    def _run(self, nodes: Iterable[ast.AST]) -> list[Any]:
        return [self.visit(node) for node in nodes]

    def _branch(self, nodes: Iterable[ast.AST]) -> Outcome:
        with self._apart() as outcome:
            self._run(nodes)
        return outcome

    def _maybe(self, nodes: Iterable[ast.AST]) -> None:
        self.outcome.jumps |= self._branch(nodes).jumps

    def _fail(self, node: ast.AST, fact: str | None) -> None:
        if fact and self._scope.source:
            evidence = Evidence(self._scope.source.path, getattr(node, "lineno", 1), fact)
            self.outcome.extend(Outcome(evidence))

    def _fail_unless_patched(self, node: ast.AST, name: str, fact: str) -> None:
        if not any(name in source.patched_names for source in self._importer.sources):
            self._fail(node, fact)

    @property
    def _module(self) -> Module:
        scope = self._scope
        while not isinstance(scope, Module):
            assert scope.outer is not None
            scope = scope.outer
        return scope

    # Control flow

    def visit_If(self, node: ast.If) -> None:
        test = self.visit(node.test)
        if isinstance(node.test, ast.Constant | ast.Compare) and test is not None:
            self._run(node.body if test else node.orelse)
            return
        both = [self._branch(node.body), self._branch(node.orelse)]
        going_on = [branch for branch in both if not branch.raises]
        if len(going_on) == 1:
            self.outcome.extend(going_on[0])
        else:
            self.outcome.extend(Outcome(both[1].failure and both[0].failure, [], not going_on))
        self.outcome.jumps |= both[0].jumps | both[1].jumps

    def visit_For(self, node: ast.For) -> None:
        items = self.visit(node.iter)
        self._assign(node.target, None)
        match node.iter:
            case ast.Call(args=[ast.Constant(int(count))]) if items == Made("range"):
                self._loop(node, is_entered=count > 0)
            case _:
                self._loop(node, is_entered=False)

    def visit_While(self, node: ast.While) -> None:
        test = self.visit(node.test)
        self._loop(node, is_entered=isinstance(node.test, ast.Constant) and bool(test))

    def _loop(self, node: ast.For | ast.While, is_entered: bool) -> None:
        body = self._branch(node.body)
        body.jumps.discard("loop")
        self.outcome.extend(body if is_entered else Outcome(jumps=body.jumps))
        self._maybe(node.orelse)

    def visit_Try(self, node: ast.Try) -> None:
        caught = [ast.unparse(handler.type) if handler.type else "" for handler in node.handlers]
        if all(name.endswith(_ENDS_OF_TRAINING) for name in caught):
            self._run(node.body)
        else:
            self._maybe(node.body)
        for handler in node.handlers:
            self._scope.bind(handler.name or "", None)
        self._maybe([*node.orelse, *(line for handler in node.handlers for line in handler.body)])
        self._run(node.finalbody)

    visit_TryStar = visit_Try  # type: ignore[assignment]

    def visit_With(self, node: ast.With) -> None:
        managers = self._run(item.context_expr for item in node.items)
        self._run(item.optional_vars for item in node.items if item.optional_vars)
        text = " ".join(ast.unparse(getattr(i.context_expr, "func", i)) for i in node.items).lower()
        may_catch = any(word in text for word in ("suppress", "raises", "ignore", "catch"))
        if may_catch or any(isinstance(manager, Instance | Function) for manager in managers):
            self._maybe(node.body)
        else:
            self._run(node.body)

    def visit_Return(self, node: ast.Return) -> None:
        self.generic_visit(node)
        self.outcome.jumps.add("return")

    def visit_Break(self, node: ast.AST) -> None:
        self.outcome.jumps.add("loop")

    visit_Continue = visit_Break

    def visit_Raise(self, node: ast.Raise) -> None:
        if node.exc and self.visit(node.exc) == Foreign("builtins.SystemExit"):
            self.outcome.jumps.add("exit")
        self.outcome.extend(Outcome(raises=True))

    def _first_only(self, first: ast.expr, node: ast.AST) -> None:
        self.visit(first)
        self._maybe(child for child in ast.iter_child_nodes(node) if child is not first)

    def visit_Assert(self, node: ast.Assert | ast.IfExp) -> None:
        self._first_only(node.test, node)

    visit_IfExp = visit_Assert

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self._first_only(node.values[0], node)

    def visit_Match(self, node: ast.Match) -> None:
        self._first_only(node.subject, node)

    def visit_GeneratorExp(self, node: Any) -> None:
        self.visit(node.generators[0].iter)

    visit_SetComp = visit_GeneratorExp

    def visit_ListComp(self, node: ast.ListComp) -> Made:
        self.visit_GeneratorExp(node)
        return Made("list")

    def visit_DictComp(self, node: ast.DictComp) -> Made:
        self.visit_GeneratorExp(node)
        return Made("dict")

    # Definitions and assignments

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._run(node.args.defaults)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        self._run([*node.decorator_list, *node.args.defaults])
        scope = self._scope
        while isinstance(scope, Class) and scope.outer:  # a method does not see its class's names
            scope = scope.outer
        self._scope.bind(node.name, None if node.decorator_list else Function(node, scope))

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> None:
        self._scope.bind(node.name, None)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        bases = self._run(node.bases)
        kind = Class(self._scope.source, self._scope)
        with self._apart(kind) as outcome:
            self._run(node.body)
        self.outcome.extend(outcome)
        kind.outer = bases[0] if len(bases) == 1 and isinstance(bases[0], Class) else None
        self._scope.bind(node.name, None if node.decorator_list else kind)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self._assign(target, value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.visit(node.value)
        self._assign(node.target, None)

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(id=name):
                self._scope.bind(name, value)
            case (
                ast.Attribute(value=ast.Name("sys"), attr="path")
                | ast.Subscript(value=ast.Attribute(value=ast.Name("sys"), attr="path"))
            ):
                self._importer.extend_path(None, is_first=True)
            case ast.Attribute(attr=name):
                if isinstance(owner := self.visit(target.value), Names):
                    owner.bind(name, value if owner.get(name, value) == value else None)
            case _:
                self.visit(target)

    # Imports

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            modules = self._import(alias.name, node)
            name = alias.asname or alias.name.partition(".")[0]
            self._scope.bind(name, modules[-1] if alias.asname else modules[0])

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if not node.level:
            module = self._import(node.module or "", node)[-1]
        else:
            module = self._importer.package_of(self._module, node.level)
            module = self._descend(module, node.module.split(".") if node.module else [])[-1]
        for alias in node.names:
            if alias.name != "*":
                if isinstance(module, Module) and alias.name not in module.values:
                    self._descend(module, [alias.name])
                value = self._attribute(node, module, alias.name)
                self._scope.bind(alias.asname or alias.name, value)
            elif isinstance(module, Module):
                self._scope.is_open |= module.is_open
                for name, value in list(module.values.items()):
                    if not name.startswith("_"):
                        self._scope.bind(name, None if "__all__" in module.values else value)
            else:
                package = module.name.partition(".")[0] if module else ""
                self._scope.is_open |= package not in _PLAIN_PACKAGES

    def _import(self, name: str, node: ast.AST) -> list[Any]:
        """Each module on the way to `name`."""
        first, *rest = name.split(".")
        top = self._importer.top(first)
        if top is None and first in failures.OLD_MODULES:
            self._fail_unless_patched(node, first, f"imports {first}")
        elif top is None and (top := self._sibling(first)):
            self._fail(node, f"imports its neighbour {first} without a dot")
        return self._descend(top or Foreign(first), rest)

    def _sibling(self, name: str) -> Module | None:
        package, source = self._importer.package_of(self._module, 1), self._module.source
        if package is None or source is None or "absolute_import" in detect.futures(source.tree):
            return None
        sibling = self._importer.child(package, name)
        is_other = isinstance(sibling, Module) and sibling.source and sibling is not self._module
        return sibling if is_other else None  # type: ignore[return-value]

    def _descend(self, module: Any, parts: list[str]) -> list[Any]:
        if isinstance(module, Module):
            self.outcome.extend(module.outcome)
        if not parts:
            return [module]
        if isinstance(module, Module):
            child = self._importer.child(module, parts[0])
        else:
            child = module and Foreign(f"{module.name}.{parts[0]}")
        return [module, *self._descend(child, parts[1:])]

    # Expressions

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Dict(self, node: ast.Dict) -> Made:
        self.generic_visit(node)
        return Made("dict")

    def visit_List(self, node: ast.List) -> Made:
        self.generic_visit(node)
        return Made("list")

    def visit_Name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load):
            self._scope.bind(node.id, None)
        value = self._scope.get(node.id, Foreign(f"builtins.{node.id}"))
        if node.id in failures.OLD_NAMES and value == Foreign(f"builtins.{node.id}"):
            self._fail_unless_patched(node, node.id, f"uses {node.id}")
        return value

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if isinstance(node.ctx, ast.Load):
            return self._attribute(node, self.visit(node.value), node.attr)
        return self._assign(node, None)

    def _attribute(self, node: ast.AST, owner: Any, name: str) -> Any:
        if fact := failures.of_attribute(owner, name):
            self._fail_unless_patched(node, name, fact)
        match owner:
            case Foreign("os" | "os.path") if name == "pardir":
                return ".."
            case Foreign(prefix) | Made(prefix):
                return Foreign(f"{prefix}.{name}")
            case Instance() if name not in owner.values:
                value = owner.get(name)
                return (
                    Function(value.node, value.scope, owner) if type(value) is Function else value
                )
            case Names():
                return owner.get(name)
        return None

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self._fail(node, failures.of_subscript(self.visit(node.value)))
        self.visit(node.slice)

    def visit_BinOp(self, node: ast.BinOp) -> str | None:
        left, right = self._run([node.left, node.right])
        self._fail(node, failures.of_operator(node.op, left, right))
        is_joined = isinstance(node.op, ast.Add) and type(left) is type(right) is str
        return left + right if is_joined else None

    def visit_Compare(self, node: ast.Compare) -> bool | None:
        left, right = self._run([node.left, node.comparators[0]])
        match node:
            case ast.Compare(ast.Name("__name__"), [ast.Eq()], [_]) | ast.Compare(
                _, [ast.Eq()], [ast.Name("__name__")]
            ) if type(left) is type(right) is str:
                return left == right
        return None

    def visit_Call(self, node: ast.Call) -> Any:
        function, arguments = self.visit(node.func), self._run(node.args)
        keywords = {keyword.arg: self.visit(keyword.value) for keyword in node.keywords}
        if any(isinstance(argument, ast.Starred) for argument in node.args):
            arguments = []
        if isinstance(function, Foreign):
            return self._call_foreign(node, function, arguments, keywords)
        return self._call(function, arguments, keywords)

    def _call(self, function: Any, arguments: list[Any], keywords: dict[Any, Any]) -> Any:
        if isinstance(function, Class) and function.get("__new__") is None:
            instance = Instance(None, function)
            self._call(self._attribute(ast.Pass(), instance, "__init__"), arguments, keywords)
            return instance
        if not isinstance(function, Function) or self._calls[function.node] >= _MOST_CALLS:
            return None
        node = function.node
        self._calls[node] += 1
        if function.is_generator:  # calling it runs none of it
            return None
        parameters = [inner.arg for inner in ast.walk(node.args) if isinstance(inner, ast.arg)]
        given = [function.instance, *arguments] if function.instance else arguments
        positional = [parameter.arg for parameter in node.args.posonlyargs + node.args.args]
        values = {name: keywords.get(name) for name in parameters}
        values |= zip(positional, given, strict=False)
        with self._apart(Names(function.scope.source, function.scope, values)) as outcome:
            self._run(node.body)
        outcome.jumps.discard("return")
        self.outcome.extend(outcome)
        return None

    def _call_foreign(
        self, node: ast.Call, function: Foreign, arguments: list[Any], keywords: dict[Any, Any]
    ) -> Any:
        name, first = function.name, next(iter(arguments), None)
        self._fail(node, failures.of_call(function, arguments))
        if (builtin := name.removeprefix("builtins.")) in failures.OLD_FUNCTIONS:
            self._fail_unless_patched(node, builtin, f"uses {builtin}")
        elif name in PATH_FUNCTIONS and all(isinstance(item, str) for item in arguments):
            with contextlib.suppress(TypeError, ValueError):
                return PATH_FUNCTIONS[name](*arguments)
        elif name.startswith("sys.path.") or name == "site.addsitedir":
            folder = arguments[-1] if arguments else None
            self._importer.extend_path(folder, is_first=name.endswith("insert"))
        elif name in ("importlib.import_module", "builtins.__import__") and type(first) is str:
            if not first.startswith("."):
                self._import(first, node)
        elif name in _NAMESPACES and (not arguments or name.endswith("exec")):
            self._module.is_open = True
        elif name in _EXITS:
            is_error = bool(first) and isinstance(first, int | str) and ".exec" not in name
            self.outcome.extend(Outcome(raises=True) if is_error else Outcome(jumps={"exit"}))
        elif name.endswith("app.run"):
            self._call(first or keywords.get("main") or self._main.get("main"), [], {})
            self.outcome.jumps.add("exit")
        elif name.endswith("Estimator"):  # which is of no use without calling its function
            self._call(first or keywords.get("model_fn"), [], {})
        return failures.result_of(function)
