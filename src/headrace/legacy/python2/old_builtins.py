"""Python 2's built-in functions, where Python 3's are gone or differ."""

import decimal
import functools
import importlib
import io
import itertools
import math
import numbers
import operator
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from headrace.legacy.python2 import DIVISION_NAME, RUNTIME_NAME, text


def order(ordering: str, left: Any, right: Any) -> Any:
    """`<` and its kin. None is below everything, then numbers, then the rest by type name."""
    compare = getattr(operator, ordering)
    try:
        return compare(left, right)
    except TypeError as error:
        ranks = _rank(left), _rank(right)
        if "not supported between" not in str(error) or None in ranks:
            raise
        if ranks[0] == ranks[1] and left is not None:
            raise
    return compare(*ranks)


def _rank(value: Any) -> tuple[int, str] | None:
    if value is None or isinstance(value, numbers.Real):
        return (int(value is not None), "")
    return (2, type(value).__name__) if type(value) in (str, list, tuple, dict) else None


def cmp(left: Any, right: Any) -> int:
    return 0 if left == right else -1 if order("lt", left, right) else 1


def sort_key(compare: Any, key: Any) -> Any:
    if compare is None:
        return key
    wrap = functools.cmp_to_key(compare)
    return wrap if key is None else lambda item: wrap(key(item))


def sorted_(iterable: Any, cmp: Any = None, key: Any = None, reverse: bool = False) -> list[Any]:
    return sorted(iterable, key=sort_key(cmp, key), reverse=reverse)


def _extreme(choose: Callable[..., Any], arguments: tuple[Any, ...], key: Any) -> Any:
    items = list(arguments[0]) if len(arguments) == 1 else arguments
    if key is None and any(item is None for item in items):
        key = functools.cmp_to_key(cmp)
    return choose(items, key=key)


def max_(*arguments: Any, key: Any = None) -> Any:
    return _extreme(max, arguments, key)


def min_(*arguments: Any, key: Any = None) -> Any:
    return _extreme(min, arguments, key)


def range_(*arguments: Any) -> list[int]:
    return list(range(*arguments))


def xrange(*arguments: Any) -> range:
    return range(*(int(value) if isinstance(value, float) else value for value in arguments))


def zip_(*iterables: Any) -> list[Any]:
    return list(zip(*iterables, strict=False))


def map_(function: Any, *iterables: Any) -> list[Any]:
    rows = itertools.zip_longest(*iterables)
    if function is None:
        return list(iterables[0] if len(iterables) == 1 else rows)
    if function is str:
        return [str(*map(text.shown, row)) for row in rows]
    return [function(*row) for row in rows]


def filter_(function: Any, iterable: Any) -> Any:
    kept = filter(function, iterable)
    if isinstance(iterable, str):
        return "".join(kept)
    return tuple(kept) if isinstance(iterable, tuple) else list(kept)


def round_(number: Any, ndigits: int = 0) -> float:
    """Always a float, with halves rounded away from zero."""
    number = float(number)
    if not math.isfinite(number) or ndigits > 330:
        return number
    exact = decimal.Context(prec=700, rounding=decimal.ROUND_HALF_UP)
    unit = decimal.Decimal(1).scaleb(-operator.index(ndigits))
    return float(exact.quantize(decimal.Decimal(number), unit))


class _StandsForText(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, (str, bytes) if cls is basestring else str)


class basestring(metaclass=_StandsForText):
    pass


class unicode(str, metaclass=_StandsForText):
    def __new__(cls, value: Any = "", encoding: str = "utf-8", errors: str = "strict") -> Any:
        if isinstance(value, bytes):
            return value.decode(encoding, errors)
        return value.__unicode__() if hasattr(value, "__unicode__") else str(value)


def ord_(character: Any) -> int:
    """`ord(data[0])` gets an integer, now that `data` is bytes."""
    return character if isinstance(character, int) else ord(character)


class _BinaryWriter(io.BufferedWriter):
    def write(self, data: Any) -> int:
        return super().write(
            data.encode(errors="surrogateescape") if isinstance(data, str) else data
        )


class _TextFile(io.TextIOWrapper):
    def write(self, data: Any) -> int:
        return super().write(data.decode(errors="surrogateescape") if type(data) is bytes else data)


def open_(name: Any, mode: str = "r", buffering: int = -1) -> Any:
    """A file that takes both text and bytes. Reading gives bytes in a `b` mode, else text."""
    newline = None if "U" in mode or os.name == "nt" else "\n"
    mode = mode.replace("U", "").replace("t", "")
    mode = mode if mode[:1] in ("r", "w", "a") else "r" + mode
    if "b" in mode and mode[0] != "r" and "+" not in mode:
        return _BinaryWriter(io.FileIO(name, mode))
    binary: Any = open(name, mode.replace("b", "") + "b")  # noqa: SIM115
    if "b" in mode:
        return binary
    file = _TextFile(
        binary, "utf-8", "surrogateescape", newline, line_buffering=buffering in (0, 1)
    )
    vars(file)["mode"] = mode
    return file


def _run(code: Any, path: str, namespace: Any, local_names: Any) -> None:
    from headrace.legacy.python2 import runtime
    from headrace.legacy.python2.convert import compile_source

    caller = sys._getframe(2)
    if namespace is None:
        namespace, local_names = caller.f_globals, caller.f_locals
    namespace[RUNTIME_NAME] = runtime
    if isinstance(code, str | bytes):
        code = compile_source(code, path, divides_truly=DIVISION_NAME in caller.f_globals)
    exec(code, namespace, local_names)


def execute(code: Any, namespace: Any = None, local_names: Any = None) -> None:
    """The `exec` statement."""
    if isinstance(code, tuple):
        code, namespace, local_names = (*code, None)[:3]
    _run(code, "<string>", namespace, local_names)


def execfile(filename: str, namespace: Any = None, local_names: Any = None) -> None:
    with open(filename, "rb") as file:
        source = file.read()
    _run(source, filename, namespace, local_names)


# Programs read whole data sets with `eval`, so only what may mean something else is converted.
_MAY_DIFFER = re.compile(r"[/<>`%]|\w\(|\d[lL]\b|(?<![.\d])0\d")


def _evaluate(code: Any, namespace: Any, local_names: Any) -> Any:
    from headrace.legacy.python2 import runtime
    from headrace.legacy.python2.convert import compile_expression

    caller = sys._getframe(2)
    if namespace is None:
        namespace = caller.f_globals
        local_names = caller.f_locals if local_names is None else local_names
    if isinstance(code, str | bytes) and _MAY_DIFFER.search(text.shown(code)):
        code = compile_expression(code, DIVISION_NAME in caller.f_globals)
        namespace[RUNTIME_NAME] = runtime
        for name in NAMES.keys() & code.co_names:
            namespace.setdefault(name, NAMES[name])
    return eval(code, namespace, local_names)


def eval_(code: Any, namespace: Any = None, local_names: Any = None) -> Any:
    return _evaluate(code, namespace, local_names)


def input_(prompt: str = "") -> Any:
    return _evaluate(input(prompt), None, None)


def print_(*items: Any, **options: Any) -> None:
    print(*map(text.printed, items), **options)


def reload(module: Any) -> Any:
    # `reload(sys)` only ever served to bring back `setdefaultencoding`.
    return module if module.__name__ == "sys" else importlib.reload(sys.modules[module.__name__])


def apply(function: Any, args: Any = (), kwargs: Any = None) -> Any:
    return function(*args, **kwargs or {})


NAMES: dict[str, Any] = {
    "StandardError": Exception,
    "apply": apply,
    "basestring": basestring,
    "buffer": memoryview,
    "cmp": cmp,
    "eval": eval_,
    "execfile": execfile,
    "file": open_,
    "filter": filter_,
    "hash": text.old_hash,
    "input": input_,
    "intern": sys.intern,
    "long": int,
    "map": map_,
    "max": max_,
    "min": min_,
    "open": open_,
    "ord": ord_,
    "print": print_,
    "range": range_,
    "raw_input": input,
    "reduce": functools.reduce,
    "reload": reload,
    "round": round_,
    "sorted": sorted_,
    "unichr": chr,
    "unicode": unicode,
    "xrange": xrange,
    "zip": zip_,
}
