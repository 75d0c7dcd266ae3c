"""What converted code calls, as `__py2__`, for the operators and statements that have changed."""

import codecs
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, MappingView
from types import FunctionType, MethodType
from typing import Any

from headrace.legacy.python2 import text
from headrace.legacy.python2.old_builtins import NAMES as BUILTINS
from headrace.legacy.python2.old_builtins import execute, order, sort_key

__all__ = ["BUILTINS", "execute", "order", "text"]


def _is_integral(value: Any) -> bool:
    if isinstance(value, int):
        return True
    numpy = sys.modules.get("numpy")
    is_numpy = numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)
    return is_numpy and value.dtype.kind in "biu"


def _both_integral(left: Any, right: Any) -> bool:
    def is_integral(value: Any, other: Any) -> bool:
        if isinstance(value, list | tuple) and hasattr(other, "dtype"):
            value = sys.modules["numpy"].asarray(value)
        return _is_integral(value)

    return is_integral(left, right) and is_integral(right, left)


def divide(left: Any, right: Any) -> Any:
    """`/`, which rounds integers down. Tensors and the program's classes have a `__div__`."""
    if _both_integral(left, right):
        return left // right
    for value, name, other in ((left, "__div__", right), (right, "__rdiv__", left)):
        method = getattr(type(value), name, None)
        if method is not None and (result := method(value, other)) is not NotImplemented:
            return result
    return left / right


def divide_in_place(left: Any, right: Any) -> Any:
    if hasattr(type(left), "__idiv__"):
        return left.__idiv__(right)
    if _both_integral(left, right):
        return operator.ifloordiv(left, right)
    if hasattr(type(left), "__itruediv__") and not hasattr(type(right), "__rdiv__"):
        return operator.itruediv(left, right)
    return divide(left, right)


class _Dividend:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __itruediv__(self, divisor: Any) -> Any:
        return divide_in_place(self._value, divisor)


class Dividing:
    """Stands for `x` in `x[i] /= y` and `x.a /= y`, so that each part is evaluated once."""

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "owner", owner)

    def __getattribute__(self, name: str) -> _Dividend:
        return _Dividend(getattr(_owner(self), name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_owner(self), name, value)

    def __getitem__(self, key: Any) -> _Dividend:
        return _Dividend(_owner(self)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        _owner(self)[key] = value


def _owner(dividing: Dividing) -> Any:
    return object.__getattribute__(dividing, "owner")


def _swap_softspace(file: Any, is_due: bool) -> bool:
    """Note on the file whether a space is due before the next item, and give what was noted."""
    was_due = getattr(file, "softspace", False)
    if was_due != is_due and hasattr(file, "__dict__"):
        file.softspace = is_due
    return was_due


def print_items(file: Any, *items: Any) -> None:
    """The `print` statement with a comma at its end."""
    file = sys.stdout if file is None else file
    for item in items:
        word = text.printed(item)
        file.write(" " + word if _swap_softspace(file, False) else word)
        _swap_softspace(file, not word.endswith(tuple("\n\t\r\v\f")))


def print_line(file: Any, *items: Any) -> None:
    file = sys.stdout if file is None else file
    print_items(file, *items)
    file.write("\n")
    _swap_softspace(file, False)


def exception(kind: Any, value: Any, traceback: Any = None) -> BaseException:
    """What `raise kind, value, traceback` raises."""
    if isinstance(kind, BaseException):
        value = kind
    elif not isinstance(value, kind):
        value = kind(*(value if isinstance(value, tuple) else () if value is None else (value,)))
    return value if traceback is None else value.with_traceback(traceback)


def listed(value: Any) -> Any:
    """The result of `keys()`, `values()` or `items()`."""
    return list(value) if isinstance(value, MappingView) else value  # type: ignore[call-overload]


def encoded(values: Any) -> list[Any]:
    return [x.encode(errors="surrogateescape") if isinstance(x, str) else x for x in values]


def _sort(items: list[Any], cmp: Any = None, key: Any = None, reverse: bool = False) -> None:
    items.sort(key=sort_key(cmp, key), reverse=reverse)


_BINARY_CODECS = ("hex", "base64", "zlib")


def _decode(string: str, encoding: str = "ascii", errors: str = "strict") -> Any:
    """A `str` is text already, unless it spells out encoded bytes, as `"\\xc3\\xa9"` does."""
    if encoding in _BINARY_CODECS:
        return codecs.decode(string.encode(), encoding)
    try:
        return string.encode("latin-1", "surrogateescape").decode(encoding)
    except UnicodeError:
        return string.encode(errors="surrogateescape").decode(errors=errors)


def _encode(data: bytes, encoding: str = "ascii", errors: str = "strict") -> Any:
    if encoding in _BINARY_CODECS:
        return codecs.encode(data, encoding)  # type: ignore[call-overload]
    return data.decode().encode(encoding, errors)


def _method(function: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda owner: functools.partial(function, owner)


# An attribute that is gone, the class that had it, and how to get it from an instance.
ATTRIBUTES: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "has_key": (Mapping, _method(lambda mapping, key: text.is_in(key, mapping))),
    "get": (dict, _method(text.get)),
    "iteritems": (Mapping, _method(lambda mapping: iter(mapping.items()))),
    "iterkeys": (Mapping, _method(iter)),
    "itervalues": (Mapping, _method(lambda mapping: iter(mapping.values()))),
    **{f"view{name}": (Mapping, operator.attrgetter(name)) for name in ("items", "keys", "values")},
    "next": (Iterator, operator.attrgetter("__next__")),
    "xreadlines": (Iterator, _method(iter)),
    "message": (BaseException, lambda error: error.args[0] if len(error.args) == 1 else ""),
    "decode": (str, _method(_decode)),
    "encode": (bytes, _method(_encode)),
    "sort": (list, _method(_sort)),
    **{
        f"func_{name}": (FunctionType | MethodType, operator.attrgetter(f"__{name}__"))
        for name in ("closure", "code", "defaults", "dict", "doc", "globals", "name")
    },
    **{f"im_{name}": (MethodType, operator.attrgetter(f"__{name}__")) for name in ("func", "self")},
}


def attribute(owner: Any, name: str) -> Any:
    kind, get = ATTRIBUTES[name]
    if isinstance(owner, kind):
        is_inherited = getattr(type(owner), name, None) in (list.sort, dict.get)
        if is_inherited or not hasattr(owner, name):
            return get(owner)
    return getattr(owner, name)


_RENAMED_METHODS = {"next": "__next__", "__nonzero__": "__bool__"}


def old_class(kind: Any) -> Any:
    """Give a class the special methods that Python 3 looks for."""
    if not isinstance(kind, type):
        return kind
    own = dict(vars(kind))
    added = {new: own[old] for old, new in _RENAMED_METHODS.items() if old in own}
    if "__cmp__" in own:
        added |= {f"__{name}__": _by_cmp(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    for name, method in added.items():
        if name not in own:
            setattr(kind, name, method)
    if "__eq__" in own and own.get("__hash__") is None:
        kind.__hash__ = super(kind, kind).__hash__  # type: ignore[method-assign, arg-type]
    return kind


def _by_cmp(name: str) -> Callable[[Any, Any], bool]:
    return lambda left, right: getattr(operator, name)(left.__cmp__(right), 0)
