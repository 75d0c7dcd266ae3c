"""What in one file shows that it was written for Python 2, or for Python 3."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator

from headrace.legacy.python2 import table

_OLD_NAMES = {"basestring", "execfile", "raw_input", "unichr", "unicode", "xrange"}
_OLD_METHODS = {"has_key", "iterkeys", "itervalues", "iteritems"}
_OLD_MODULES = table.MOVED.keys() - {"commands", "exceptions", "thread"}
_NEW_MODULES = {"asyncio", "concurrent", "dataclasses", "urllib.parse", "urllib.request"}
_NEW_NODES = (
    ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.Match, ast.MatMult, ast.NamedExpr,
    ast.Nonlocal, ast.YieldFrom,
)  # fmt: skip
_SERVES_BOTH = re.compile(r"\bsix\b|\bsys\.version|\bPY[23]\b|\bpython_version|\b(future|past)\.")


def decode(source: bytes | str) -> str:
    """The text, with "\\n" ending each line. Python 2 let any bytes through in a comment."""
    if isinstance(source, bytes):
        try:
            source = source.decode(tokenize.detect_encoding(io.BytesIO(source).readline)[0])
        except (SyntaxError, UnicodeError):
            source = bytes(source).decode("latin-1")  # type: ignore[arg-type]
    return source.replace("\r\n", "\n").replace("\r", "\n")


def parse_as_python3(text: str, path: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text, path)
    except (SyntaxError, ValueError):
        return None


def futures(tree: ast.Module) -> set[str]:
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
    return {name.name for node in imports if node.module == "__future__" for name in node.names}


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def reads_differently(tree: ast.Module, text: str) -> bool:
    """Whether Python 2's grammar gives another tree for this, which Python 3 can parse."""
    statements = {"exec"} if "print_function" in futures(tree) else {"exec", "print"}
    return bool(re.search(r"\\[uUN]", text)) or any(
        isinstance(node, ast.Name) and node.id in statements for node in ast.walk(tree)
    )


def python3_evidence(tree: ast.Module) -> int | None:
    """The line of some syntax that Python 2 refuses."""
    has_print = "print_function" in futures(tree)
    starts = {(n.lineno, n.col_offset) for n in ast.walk(tree) if isinstance(n, ast.Expr)}
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="print")) if not has_print:
                is_starred = any(isinstance(item, ast.Starred) for item in node.args)
                if node.keywords or is_starred or (node.lineno, node.col_offset) not in starts:
                    return node.lineno
            case ast.Call(func=ast.Name(id="super"), args=[]):
                return node.lineno
            case ast.FunctionDef(args=args) if node.returns or args.kwonlyargs or args.posonlyargs:
                return node.lineno
            case ast.arg(annotation=ast.expr()) | ast.Raise(cause=ast.expr()):
                return node.lineno
            case ast.ClassDef(keywords=[_, *_]):
                return node.lineno
            case ast.Tuple() | ast.List() if any(isinstance(x, ast.Starred) for x in node.elts):
                return node.lineno
            case ast.Dict(keys=keys) if None in keys:
                return node.lineno
            case _ if isinstance(node, _NEW_NODES):
                return getattr(node, "lineno", 1)
    return None


def leans_to_python3(tree: ast.Module) -> bool:
    """Whether it does what Python 2 allows but nobody meant, such as to print a tuple."""
    has_print = "print_function" in futures(tree)
    return any(name in _NEW_MODULES for _, name in _imports(iter(tree.body))) or any(
        isinstance(node, ast.Call) and _is_name(node.func, "print") and len(node.args) > 1
        for node in (() if has_print else ast.walk(tree))
    )


def _imports(nodes: Iterator[ast.AST]) -> Iterator[tuple[int, str]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((node.lineno, name.name) for name in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.lineno, node.module or ""


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.Try):
            yield child
            yield from _unguarded(child)


def certain_python2(tree: ast.Module) -> tuple[int, str] | None:
    """The line and a description of what Python 3 parses, but fails on whenever it runs."""
    for line, name in _imports(iter(tree.body)):
        if name in _OLD_MODULES:
            return line, f"imports {name}"
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.RShift | ast.Mod):
            left = node.left.func if isinstance(node.left, ast.Call) else node.left
            if _is_name(left, "print"):
                return node.lineno, "has a print statement"
    return None


def likely_python2(tree: ast.Module, text: str, defined: set[str]) -> tuple[int, str] | None:
    """The same for a name that only Python 2 has, unless the program has `defined` it."""
    if re.match(r"#!.*python2", text):
        return 1, "asks for python2"
    if _SERVES_BOTH.search(text):
        return None
    for node in _unguarded(tree):
        match node:
            case ast.Name(id=name) if name in _OLD_NAMES - defined:
                return node.lineno, f"uses {name}"
            case ast.Call(func=ast.Attribute(attr=name)) if name in _OLD_METHODS - defined:
                if name != "iteritems" or "pandas" not in text:
                    return node.lineno, f"calls {name}()"
            case ast.FunctionDef():
                if evidence := _iterator_as_list(node, {"filter", "map", "zip"} - defined):
                    return evidence
    return None


def _iterator_as_list(function: ast.FunctionDef, makers: set[str]) -> tuple[int, str] | None:
    """Where a function measures or indexes a variable that only ever holds such an iterator."""
    nodes, bindings, held = list(ast.walk(function)), list(bound_names(function)), {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(maker))) if maker in makers:
                if bindings.count(name) == 1:
                    held[name] = maker
    for node in nodes:
        match node:
            case ast.Subscript(ast.Name(name)) | ast.Call(ast.Name("len"), [ast.Name(name)]):
                if name in held:
                    return node.lineno, f"uses the result of {held[name]}() as a list"
    return None


def bound_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                yield name
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.alias():
                yield node.asname or node.name
