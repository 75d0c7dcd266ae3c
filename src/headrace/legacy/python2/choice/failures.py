"""What parses under Python 3, but works only under Python 2."""

import ast
from collections.abc import Iterator
from typing import Any

from headrace.legacy.python2 import table
from headrace.legacy.python2.choice.values import Foreign, Made

OLD_NAMES = {"basestring", "execfile", "raw_input", "unichr", "unicode", "xrange"}
OLD_FUNCTIONS = {"cmp", "file", "long", "reduce", "reload"}  # likely names for a variable too
OLD_MODULES = {name for name in table.MOVED if "." not in name}
OLD_METHODS = {"has_key", "iteritems", "iterkeys", "itervalues"}

_DICTS = {"builtins.dict", *(f"collections.{n}" for n in ("Counter", "OrderedDict", "defaultdict"))}
_DICTS |= {"json.load", "json.loads"}  # what else they give has none of those methods either
_VIEWS = {"items", "keys", "values"}
_ITERATORS = {"filter", "map", "zip"}
_ONCE_LISTS = _ITERATORS | _VIEWS | {"range"}
_SHUFFLES = {"random.shuffle", "numpy.random.shuffle"}


def result_of(function: Any) -> Made | None:
    match function:
        case Foreign(name) if name in _DICTS:
            return Made("dict")
        case Foreign(name):
            owner, _, kind = name.partition(".")
            if owner in ("builtins", "dict") and (kind in _ONCE_LISTS or kind == "print"):
                return Made(kind)
    return None


def of_attribute(owner: Any, name: str) -> str | None:
    match owner:
        case Foreign(module) if f"{module}.{name}" in table.REMOVED:
            return f"uses {module}.{name}"
        case Made("dict") if name in OLD_METHODS:
            return f"calls a dict's {name}()"
        case Made("print") if name == "format":
            return "has a print statement"
        case Made(kind) if kind in _ONCE_LISTS and name in ("append", "extend", "remove", "sort"):
            return _as_list(kind)
    return None


def of_call(function: Any, arguments: list[Any]) -> str | None:
    match function, arguments:
        case Foreign("builtins.len"), [Made(kind)] if kind in _ITERATORS:
            return _as_list(kind)
        case Foreign(name), [Made(kind)] if name in _SHUFFLES and kind in _ITERATORS:
            return _as_list(kind)
    return None


def of_subscript(owner: Any) -> str | None:
    is_failure = isinstance(owner, Made) and owner.kind in _ITERATORS | _VIEWS
    return _as_list(owner.kind) if is_failure else None


def of_operator(operator: ast.operator, left: Any, right: Any) -> str | None:
    match operator, left, right:
        case ast.RShift(), Foreign("builtins.print"), _:
            return "has a print statement"
        case ast.Mod(), Made("print"), _:
            return "has a print statement"
        case ast.Add(), Made(kind), Made(other) if once := {kind, other} & _ONCE_LISTS:
            return _as_list(min(once))
    return None


def _as_list(kind: str) -> str:
    return f"uses the result of {kind}() as a list"


def possible(node: ast.AST, defined: set[str]) -> Iterator[tuple[int, str]]:
    """The lines outside any `try` that use one of Python 2's names, whether or not they run."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.Try():
                continue
            case ast.Name(id=name) if name in OLD_NAMES and name not in defined:
                yield child.lineno, f"uses {name}"
            case ast.alias(name=name) if name in OLD_MODULES and isinstance(node, ast.Import):
                yield child.lineno, f"imports {name}"
        yield from possible(child, defined)
