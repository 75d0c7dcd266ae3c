"""From a Python 2 file's bytes to code."""

import ast
import warnings
from types import CodeType

from headrace.legacy.loader import compile_tree
from headrace.legacy.python2 import detect, semantics


def compile_source(
    source: bytes | str, path: str, package: str = "", divides_truly: bool = False
) -> CodeType:
    """A file that only Python 3 could have run is compiled as it is."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # `"\d"` and `x is 1` were nothing to warn of
        tree, is_python2 = parse(source, path)
        if is_python2:
            tree = semantics.convert(tree, path, package, divides_truly)
        return compile_tree(tree, path)


def compile_expression(source: bytes | str, divides_truly: bool) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree, _ = parse(source.strip(), "<string>")
        expression = semantics.convert_expression(tree, divides_truly)
        return compile(expression, "<string>", "eval", dont_inherit=True)


def parse(source: bytes | str, path: str) -> tuple[ast.Module, bool]:
    """The tree, with the original line numbers, and whether the source can be Python 2."""
    text = detect.decode(source)
    tree = detect.parse_as_python3(text, path)
    if tree is not None and detect.python3_evidence(tree, text) is not None:
        return tree, False
    if tree is not None and not detect.reads_differently(tree, text):
        return tree, True
    from headrace.legacy.python2 import syntax

    rewritten = syntax.rewrite(text, path)
    lines = text.split("\n")
    try:
        tree = ast.parse(rewritten, path)
    except SyntaxError as error:
        line = "".join(lines[(error.lineno or 1) - 1 :][:1])
        raise SyntaxError(error.msg, (path, error.lineno, None, line)) from None
    pairs = enumerate(zip(lines, rewritten.split("\n"), strict=False), 1)
    _forget_columns(tree, {number for number, (old, new) in pairs if old != new})
    return tree, True


def _forget_columns(tree: ast.Module, changed_lines: set[int]) -> None:
    """A traceback shows the original line, where its markers would point at the wrong text."""
    for node in ast.walk(tree):
        if not changed_lines.isdisjoint(getattr(node, end, 0) for end in ("lineno", "end_lineno")):
            vars(node).update(col_offset=-1, end_col_offset=-1)
