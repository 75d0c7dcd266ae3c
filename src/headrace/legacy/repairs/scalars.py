"""What NumPy 2 has changed about single numbers. `rewriting` passes values through these.

Each gives a value back and leaves the operation to the program's own line, so that errors and
warnings name that line.
"""

import operator
import sys
from typing import Any

from headrace.base.importing import after_import
from headrace.legacy.repairs import report

__all__ = ["operator"]

#: Values of these classes need no repair as operands, and those none as targets.
PLAIN, CONTAINERS = frozenset({int, float, str}), frozenset({list, dict})
_small: frozenset[type] = frozenset()
_arrays: tuple[Any, ...] = ()


def _meet(numpy: Any) -> None:
    global _small, _arrays
    _small = frozenset({numpy.int8, numpy.uint8, numpy.int16, numpy.uint16})
    _arrays = (numpy.ndarray,)


after_import("numpy", _meet)


def operand(value: Any, other: Any) -> Any:
    """An 8- or 16-bit scalar with a Python integer was computed in int64."""
    if type(value) is int:
        if type(other) not in _small:
            return value
    elif type(other) is not int or type(value) not in _small:
        return value
    report("numpy.uint8 + int", "small integers wrap round now; computing in int64")
    return sys.modules["numpy"].int64(value)


def modulus(value: Any, left: Any) -> Any:
    """The right side of `%`, which may be formatting."""
    if not isinstance(left, (str, bytes)):
        return operand(value, left)
    if isinstance(value, tuple) and any(map(_is_single, value)):
        return tuple(map(_formatted, value))
    if type(value) is dict and any(map(_is_single, value.values())):
        return {key: _formatted(item) for key, item in value.items()}
    return _formatted(value)


def both(adapt: Any, left: Any, right: Any) -> tuple[Any, Any]:
    return left, adapt(right, left)


def _is_single(value: Any) -> bool:
    """Whether it is an array of one element that `float` refuses. A masked one is taken."""
    is_array = isinstance(value, _arrays) and type(value).__float__ is _arrays[0].__float__
    return is_array and value.ndim > 0 and value.size == 1


def _element(array: Any) -> Any:
    report("float(array)", "only an array without axes converts now; taking the element")
    return array.__array__().reshape(())


class _Formatted:
    """A number to `%f` and `%d`, and an array to `%s` and `%r`."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __float__(self) -> float:
        return float(_element(self._array))

    def __int__(self) -> int:
        return int(_element(self._array))

    def __str__(self) -> str:
        return str(self._array)

    def __repr__(self) -> str:
        return repr(self._array)


def _formatted(value: Any) -> Any:
    return _Formatted(value) if _is_single(value) else value


def argument(value: Any, function: Any) -> Any:
    """For what is named like `float` or `math.log`, and may be the program's own or NumPy's."""
    if isinstance(value, _arrays) and _is_single(value):
        is_math = getattr(function, "__module__", None) == "math"
        return _element(value) if is_math or function is float or function is int else value
    return value


def arguments(values: Any, function: Any) -> Any:
    """The same for `map(function, values)`, which most often parses a list of strings."""
    is_parsing = type(values) is list and values and isinstance(values[0], (str, bytes))
    return values if is_parsing else (argument(value, function) for value in values)


def terms(values: Any, function: Any) -> Any:
    """For `sum`, which starts from a Python integer."""
    if function is not sum or (type(values) is list and _small.isdisjoint(map(type, values))):
        return values
    return (operand(value, 0) if type(value) in _small else value for value in values)


def stored(value: Any, container: Any) -> Any:
    """For `container[index] = value`. Where an array of one element fits, so does the element."""
    if isinstance(value, _arrays) and isinstance(container, _arrays) and _is_single(value):
        return value.__array__().reshape(()) if container.dtype.kind in "biufc" else value
    return value
