"""What in one file shows that it was written for Python 2, or for Python 3."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator

_NEW_MODULES = {"asyncio", "dataclasses", "urllib.error", "urllib.parse", "urllib.request"}
_NEW_NODES = (
    ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.Match, ast.NamedExpr, ast.Nonlocal,
    ast.YieldFrom,
)  # fmt: skip
_SHEBANG = re.compile(
    r"#![ \t]*(?:\S*/env[ \t]+(?:\S*[-=]\S*[ \t]+)*)?(?:\S*/)?python([23])[\w.]*(?!\S)"
)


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


def reads_differently(tree: ast.Module, text: str) -> bool:
    """Whether Python 2's grammar gives another tree for this, which Python 3 can parse."""
    statements = {"exec"} if "print_function" in futures(tree) else {"exec", "print"}
    return bool(re.search(r"\\[uUN]", text)) or any(
        isinstance(node, ast.Name) and node.id in statements for node in ast.walk(tree)
    )


def shebang(text: str) -> int | None:
    """The version of Python that the first line asks for, if it names one."""
    match = _SHEBANG.match(text)
    return int(match[1]) if match else None


def python3_evidence(tree: ast.Module, text: str) -> int | None:
    """The line of something that Python 2 refuses."""
    for statement in tree.body:
        if not _NEW_MODULES.isdisjoint(_imported(statement)):
            return statement.lineno
    lines = text.encode(errors="replace").split(b"\n")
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
            case ast.Call() if _unpacks_freely(node):
                return node.lineno
            case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()):
                return node.lineno
            case ast.Constant(value=int() | float()):
                if b"_" in lines[node.lineno - 1][node.col_offset : node.end_col_offset]:
                    return node.lineno
            case ast.Name(id=name) if not name.isascii():
                return node.lineno
            case ast.FunctionDef(args=args) if node.returns or args.kwonlyargs or args.posonlyargs:
                return node.lineno
            case ast.arg(annotation=ast.expr()) | ast.Raise(cause=ast.expr()):
                return node.lineno
            case ast.ClassDef(keywords=[_, *_]):
                return node.lineno
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                if any(isinstance(item, ast.Starred) for item in items):
                    return node.lineno
            case ast.Dict(keys=keys) if None in keys:
                return node.lineno
            case _ if isinstance(node, _NEW_NODES):
                return node.lineno
    return None


def _unpacks_freely(call: ast.Call) -> bool:
    """Python 2 takes one `*` and one `**`, each after the plain arguments of its kind."""
    return any(isinstance(item, ast.Starred) for item in call.args[:-1]) or any(
        keyword.arg is None for keyword in call.keywords[:-1]
    )


def _imported(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.ImportFrom) and not statement.level:
        return [statement.module or ""]
    return [name.name for name in statement.names] if isinstance(statement, ast.Import) else []


def bound_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                yield name
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.alias():
                yield node.asname or node.name
