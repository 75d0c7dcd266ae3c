"""What a fused loop can do to its elements, under NumPy's names and with NumPy's results."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.native import angles, code, functions, special
from headrace.native.code import BOOL, Value, select


def _by_kind(floats: Any, integers: Any, flags: Any = None) -> Callable[..., Value]:
    def choose(x: Value, *others: Value) -> Value:
        chosen = floats if x.dtype.kind == "f" else flags if x.dtype == BOOL and flags else integers
        return chosen(x, *others)

    return choose


def _sign(x: Value) -> Value:
    zero = code.constant(0, x.type)
    return select(x > 0, 1, select(x < 0, -1, select(x == 0, zero, x)))


def _truncated_remainder(x: Value, y: Value) -> Value:
    rest = x % y
    return select((rest != 0) & ((rest < 0) != (x < 0)), rest - y, rest)


def _is_shift(count: Value) -> Value:
    return (count >= 0) & (count < 8 * count.dtype.itemsize)


def _right_shift(x: Value, y: Value) -> Value:
    most = 8 * x.dtype.itemsize - 1
    return select(_is_shift(y), x >> select(_is_shift(y), y, 0), x >> most >> 1)


def _is_infinite(x: Value) -> Value:
    return abs(x) == np.inf


_INTEGERS: dict[str, Callable[..., Value]] = {
    "floor_divide": lambda x, y: select(y == 0, y, x // y),
    "remainder": operator.mod,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": lambda x, y: select(_is_shift(y), x << select(_is_shift(y), y, 0), 0),
    "right_shift": _right_shift,
}
#: Under SciPy's names, where it has them.
SPECIAL = {
    function.__name__: function
    for function in (special.erf, special.erfc, special.gammaln, special.digamma, special.trigamma)
}
#: These take several times as long as the rest.
COSTLY: dict[str, Callable[..., Value]] = {
    **SPECIAL,
    "divide": operator.truediv,
    "sqrt": functions.sqrt,
    "exp": functions.exp,
    "expm1": functions.expm1,
    "log": functions.log,
    "log1p": functions.log1p,
    "tanh": functions.tanh,
    "sin": functions.sin,
    "cos": functions.cos,
    "power": functions.power,
    **angles.FUNCTIONS,
}
_FLOATS: dict[str, Callable[..., Value]] = {
    **COSTLY,
    "floor": functions.floor,
    "ceil": functions.ceil,
    "rint": functions.rint,
    "isnan": functions.isnan,
    "isinf": _is_infinite,
    "isfinite": lambda x: abs(x) < np.inf,
    "fmax": lambda x, y: select((x > y) | functions.isnan(y), x, y),
    "fmin": lambda x, y: select((x < y) | functions.isnan(y), x, y),
}
_NUMBERS: dict[str, Callable[..., Value]] = {
    "subtract": operator.sub,
    "fmod": _by_kind(functools.partial(functions.from_library, "fmod"), _truncated_remainder),
    "negative": operator.neg,
    "absolute": abs,
    "sign": _sign,
    "square": lambda x: x * x,
}
_ANY: dict[str, Callable[..., Value]] = {
    "add": _by_kind(operator.add, operator.add, operator.or_),
    "multiply": operator.mul,
    "maximum": _by_kind(functions.maximum, lambda x, y: select(x > y, x, y), operator.or_),
    "minimum": _by_kind(functions.minimum, lambda x, y: select(x < y, x, y), operator.and_),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": lambda x, y: x.to(BOOL) & y.to(BOOL),
    "logical_or": lambda x, y: x.to(BOOL) | y.to(BOOL),
    "logical_not": lambda x: ~x.to(BOOL),
}
#: "cast" is followed by a conversion to the result's type, as they all are.
_ANY.update(where=select, cast=lambda x: x)
OPERATIONS = {**_INTEGERS, **_FLOATS, **_NUMBERS, **_ANY}


def takes(name: str, dtype: np.dtype) -> bool:
    if name in _INTEGERS:
        return dtype.kind != "f"
    return (
        dtype.kind == "f"
        if name in _FLOATS
        else name in _ANY or (name in _NUMBERS and dtype != BOOL)
    )
