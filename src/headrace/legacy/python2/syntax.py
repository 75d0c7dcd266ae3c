"""Rewrites Python 2's syntax as Python 3's. No line is added, removed or moved."""

import io
import re
from typing import Any

from fissix import pygram, pytree
from fissix.pgen2 import driver, parse, token, tokenize

from headrace.legacy.python2 import RUNTIME_NAME

_symbols: Any = pygram.python_symbols
_NEW_KEYWORDS = {"async", "await", "nonlocal"}
_STRING_PREFIX = re.compile(r"[a-zA-Z]*")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_INDENTATION = re.compile(r"^[ \t\f]+", re.MULTILINE)


def rewrite(text: str, path: str) -> str:
    futures = " ".join(re.findall(r"^from\s+__future__\s+import\s+(\([^)]*|.*)", text, re.M))
    has_print = "print_function" not in futures
    grammar = pygram.python_grammar if has_print else pygram.python_grammar_no_print_statement
    try:
        tree = driver.Driver(grammar, pytree.convert).parse_tokens(_tokens(text + "\n"))
    except parse.ParseError as error:
        raise _syntax_error(text, path, *error.context[1]) from None
    except tokenize.TokenError as error:
        raise _syntax_error(text, path, *error.args[1]) from None
    for leaf in tree.leaves():
        _rewrite_leaf(leaf, "unicode_literals" in futures)
    for node in list(tree.post_order()):
        if rule := _RULES.get(node.type):
            rule(node)
        elif has_print and _is_bare_print(node):
            node.value = f"{RUNTIME_NAME}.print_line(None)"
    return str(tree)


def _tokens(text: str) -> Any:
    for kind, value, *rest in tokenize.generate_tokens(io.StringIO(text).readline):
        is_name = kind in (token.NAME, token.ASYNC, token.AWAIT) and value in _NEW_KEYWORDS
        yield (token.NAME, value + "_", *rest) if is_name else (kind, value, *rest)


def _syntax_error(text: str, path: str, line: int, column: int) -> SyntaxError:
    shown = "".join(text.split("\n")[line - 1 : line])
    return SyntaxError("invalid syntax, for Python 2 too", (path, line, column + 1, shown))


def _rewrite_leaf(leaf: Any, has_unicode_literals: bool) -> None:
    if "\t" in leaf.prefix:  # a tab reaches the next multiple of 8, even among spaces
        leaf.prefix = _INDENTATION.sub(lambda match: match[0].expandtabs(8), leaf.prefix)
    if leaf.type == token.INDENT:
        leaf.value = leaf.value.expandtabs(8)
    elif leaf.type == token.NOTEQUAL:
        leaf.value = "!="
    elif leaf.type == token.NUMBER:
        leaf.value = re.sub(r"^0(?=\d+$)", "0o", leaf.value.rstrip("lL"))
    elif leaf.type == token.BACKQUOTE:
        leaf.value = " repr((" if leaf is leaf.parent.children[0] else "))"
        if leaf.value != "))" and not _follows_word(leaf):
            leaf.value = leaf.value.lstrip()
    elif leaf.type == token.STRING:
        leaf.value = _string(leaf.value, has_unicode_literals)


def _follows_word(leaf: Any) -> bool:
    before = leaf.parent.prev_sibling
    return not leaf.prefix and before is not None and str(before)[-1:].isalpha()


def _string(literal: str, has_unicode_literals: bool) -> str:
    prefix = _STRING_PREFIX.findall(literal)[0].lower()
    body = literal[len(prefix) :]
    if prefix == "ur":  # raw, but for `\u`
        return _ESCAPE.sub(lambda m: m[0] if m[0][1] in "uU" else _spelled_out(m[0]), body)
    if prefix == "b":
        return "b" + body.encode().decode("ascii", "backslashreplace")
    if not prefix and not has_unicode_literals:
        return _ESCAPE.sub(lambda m: "\\" + m[0] if m[0][1] in "uUN" else m[0], body)
    return literal


def _spelled_out(escape: str) -> str:
    return "\\\\" + (escape if escape[1] in "\\'\"\n" else escape[1])


def _is_bare_print(node: Any) -> bool:
    return (
        node.type == token.NAME
        and node.value == "print"
        and node.parent.type == _symbols.simple_stmt
    )


def _close(node: Any, text: str = ")") -> None:
    node.append_child(pytree.Leaf(token.RPAR, text))


def _print(node: Any) -> None:
    keyword, first, last = node.children[0], node.children[1], node.children[-1]
    keyword.value = f"{RUNTIME_NAME}.{'print_items' if last.type == token.COMMA else 'print_line'}("
    if first.type == token.RIGHTSHIFT:
        first.value = ""
    else:
        keyword.value += "None,"
    _close(node)


def _exec(node: Any) -> None:
    node.children[0].value = f"{RUNTIME_NAME}.execute("
    if len(node.children) > 2:
        node.children[2].value = ","
    _close(node)


def _raise(node: Any) -> None:
    if any(child.type == token.COMMA for child in node.children):
        node.children[0].value = f"raise {RUNTIME_NAME}.exception("
        _close(node)


def _except(node: Any) -> None:
    if len(node.children) == 4 and node.children[2].type == token.COMMA:
        node.children[2].value = " as "


def _comprehension(node: Any) -> None:
    """`[x for x in 1, 2]`"""
    node.insert_child(0, pytree.Leaf(token.LPAR, " ("))
    _close(node)


def _take_tuples(parameters: Any, tuple_type: int) -> list[tuple[str, str]]:
    """Put a name in the place of each tuple parameter, and give the pairs of them."""
    taken = []
    for index, node in enumerate(
        [parameters] if parameters.type == tuple_type else list(parameters.children)
    ):
        if node.type == tuple_type:
            name, text = f"__tuple{index}__", str(node)
            pattern = "".join(leaf.value for leaf in node.leaves())
            breaks = "\\\n" * (text.count("\n") - node.prefix.count("\n"))
            node.replace(pytree.Leaf(token.NAME, f" {name}{breaks}", prefix=node.prefix))
            taken.append((pattern, name))
    return taken


def _function(node: Any) -> None:
    taken = _take_tuples(node.children[2].children[1], _symbols.tfpdef)
    if taken:
        # A decorator or a statement would need a line; `semantics` turns this into one.
        unpacking = ";".join(f"{pattern}={name}" for pattern, name in taken)
        node.children[2].children[-1].value = f")->{unpacking!r}"


def _lambda(node: Any) -> None:
    if taken := _take_tuples(node.children[1], _symbols.vfpdef):
        node.children[-1].prefix = "[" + node.children[-1].prefix
        _close(node, "".join(f" for {pattern} in [{name}]" for pattern, name in taken) + "][0]")


_RULES = {
    _symbols.print_stmt: _print,
    _symbols.exec_stmt: _exec,
    _symbols.raise_stmt: _raise,
    _symbols.except_clause: _except,
    _symbols.testlist_safe: _comprehension,
    _symbols.funcdef: _function,
    _symbols.lambdef: _lambda,
}
