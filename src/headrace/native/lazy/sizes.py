"""Sizes that are not known until a program runs.

Each has an example. A comparison gives what it does for the example, and becomes a condition of the
program. So code that was written for integers can work on them, as long as it asks for no `int`.
"""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

#: A polynomial: the coefficient of each product of names.
_Terms = dict[tuple[str, ...], int]


class Unsupported(Exception):
    """Generated code cannot do this, so the plain kernel must."""


class NotANumber(Unsupported, TypeError):
    """A size that varies was asked for its value."""


class Symbols:
    """The sizes of one program. Equal polynomials are one object."""

    def __init__(self) -> None:
        self.names: list[str] = []
        #: Python expressions, each of which may count on those before it.
        self.conditions: dict[str, None] = {}
        self._sizes: dict[str, Size] = {}
        self.results: dict[Any, Any] = {}

    def new(self, example: int) -> Size:
        self.names.append(f"s{len(self.names)}")
        return self.of({(self.names[-1],): 1}, example)

    def compared(self, size: Size, relation: str, other: Any, result: bool) -> bool:
        """Notes what a comparison has found, and gives its result."""
        self.conditions[f"{size}{relation}{other}"] = None
        return result

    def number(self, size: Size) -> int:
        raise NotANumber("a size that varies is needed as a number")

    def shown(self, size: Size) -> str:
        return size.text

    def traced(self, size: Size) -> Any:
        """As a value of JAX's, where that is what traces."""
        raise Unsupported("a size is used as a JAX array")

    def of(self, terms: _Terms, example: int) -> Any:
        terms = {names: factor for names, factor in terms.items() if factor}
        if not any(terms):
            return example
        parts = (
            "*".join([str(k)] * (k != 1 or not names) + [*names])
            for names, k in sorted(terms.items())
        )
        text = "+".join(parts)
        if text not in self._sizes:
            self._sizes[text] = Size(self, terms, text, example)
        return self._sizes[text]


def example(size: Any) -> int:
    return size.example if type(size) is Size else size


def fixed(size: Any) -> int:
    """Its example, which it must then always be."""
    is_example = size == example(size)
    assert is_example
    return example(size)


def largest(*sizes: Any) -> Any:
    """`max`, for a choice that may go either way. It makes no condition."""
    distinct = {str(size): size for size in sizes}
    symbolic = [size for size in distinct.values() if type(size) is Size]
    if not symbolic or len(distinct) == 1:
        return max(sizes, key=example)
    name = f"max({','.join(sorted(distinct))})"
    return symbolic[0].symbols.of({(name,): 1}, max(map(example, sizes)))


def same(a: Any, b: Any) -> bool:
    """Whether they are equal whatever the sizes are. It makes no condition."""
    return a is b or (type(a) is int and type(b) is int and a == b)


def _terms(size: Any) -> _Terms:
    return size.terms if type(size) is Size else {(): size}


def _add(symbols: Symbols, a: Any, b: Any, sign: int = 1) -> Any:
    total = collections.Counter(_terms(a))
    total.update({names: sign * factor for names, factor in _terms(b).items()})
    return symbols.of(total, example(a) + sign * example(b))


def _subtract(symbols: Symbols, a: Any, b: Any) -> Any:
    return _add(symbols, a, b, -1)


def _multiply(symbols: Symbols, a: Any, b: Any) -> Any:
    total: _Terms = collections.defaultdict(int)
    for first, x in _terms(a).items():
        for second, y in _terms(b).items():
            total[tuple(sorted(first + second))] += x * y
    return symbols.of(total, example(a) * example(b))


def _divide(symbols: Symbols, a: Any, b: Any) -> Any:
    if b == 0:
        raise ZeroDivisionError
    quotient = example(a) // example(b)
    (names, factor), *others = _terms(b).items()
    divisor = collections.Counter(names)
    if not others and all(
        k % factor == 0 and divisor <= collections.Counter(n) for n, k in _terms(a).items()
    ):
        exact = {
            tuple((collections.Counter(n) - divisor).elements()): k // factor
            for n, k in _terms(a).items()
        }
        return symbols.of(exact, quotient)
    if example(b) * quotient == example(a) and same(b * quotient, a):
        return quotient
    return symbols.of({(f"(({a})//({b}))",): 1}, quotient)


def _remainder(symbols: Symbols, a: Any, b: Any) -> Any:
    return a - a // b * b


def _arithmetic(compute: Callable[[Symbols, Any, Any], Any]) -> tuple[Any, Any]:
    """An operator and its reflection."""

    def apply(size: Size, other: Any, is_reflected: bool = False) -> Any:
        if type(other) is not int and type(other) is not Size:
            if not isinstance(other, np.integer):
                return NotImplemented
            other = int(other)
        results, key = size.symbols.results, (compute, size.text, str(other), is_reflected)
        if key not in results:
            results[key] = compute(
                size.symbols, *((other, size) if is_reflected else (size, other))
            )
        return results[key]

    return apply, lambda size, other: apply(size, other, True)


def _comparison(compare: Callable[[int, int], bool], holds: str, fails: str) -> Any:
    def apply(size: Size, other: Any) -> Any:
        if isinstance(other, np.ndarray) and not other.ndim:
            other = other.item()
        if isinstance(other, float | np.floating):
            raise Unsupported("a size is compared with a float")
        if not isinstance(other, int | np.integer | Size):
            return NotImplemented
        result = bool(compare(size.example, example(other)))
        if other is size:
            return result
        return size.symbols.compared(size, holds if result else fails, other, result)

    return apply


class Size:
    __slots__ = "example", "symbols", "terms", "text"

    def __init__(self, symbols: Symbols, terms: _Terms, text: str, example: int) -> None:
        self.symbols, self.terms, self.text, self.example = symbols, terms, text, example

    def __repr__(self) -> str:
        return self.symbols.shown(self)

    __add__, __radd__ = _arithmetic(_add)
    __sub__, __rsub__ = _arithmetic(_subtract)
    __mul__, __rmul__ = _arithmetic(_multiply)
    __floordiv__, __rfloordiv__ = _arithmetic(_divide)
    __mod__, __rmod__ = _arithmetic(_remainder)
    __eq__, __ne__ = _comparison(operator.eq, "==", "!="), _comparison(operator.ne, "!=", "==")
    __lt__, __ge__ = _comparison(operator.lt, "<", ">="), _comparison(operator.ge, ">=", "<")
    __gt__, __le__ = _comparison(operator.gt, ">", "<="), _comparison(operator.le, "<=", ">")
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return self * -1

    def __bool__(self) -> bool:
        return self != 0

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    # What JAX asks of a dimension.

    def dimension_as_value(self) -> Any:
        return self.symbols.traced(self)

    __jax_array__ = dimension_as_value
    max = rmax = functools.partialmethod(lambda *sizes: max(sizes))
    min = rmin = functools.partialmethod(lambda *sizes: min(sizes))

    def __index__(self) -> int:
        return self.symbols.number(self)


def sliced(size: Any, part: slice) -> tuple[Any, Any, int]:
    """The first position, the length and the step of `range(size)[part]`."""
    step = 1 if part.step is None else operator.index(part.step)
    least, most = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: Any, default: Any) -> Any:
        if given is None:
            return default
        if given < 0:
            return max(given + size, least)
        return given if same(given, 0) and step > 0 else min(given, most)

    ends = (least, most) if step > 0 else (most, least)
    start, stop = bound(part.start, ends[0]), bound(part.stop, ends[1])
    span = stop - start if step > 0 else start - stop
    if not same(span, size):
        span = max(span, 0)
    return start, (span + (abs(step) - 1)) // abs(step), step
