"""The arithmetic, comparison and logical operators of tensors and variables."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.graph.tensor import Operand, overload
from headrace.ops.math import arithmetic, division, logic, products, unary


def _add(x: Any, y: Any, name: str) -> Tensor:
    operand: Any = x if isinstance(x, Operand) else y
    is_string = operand.dtype.base_dtype is dtypes.string
    return (arithmetic.Add if is_string else arithmetic.AddV2)(x, y, name=name)


def _overload_binary(name: str, function: Callable[..., Tensor]) -> None:
    """The op takes the operator's name, as in `mul` and `mul/y`."""

    def forward(x: Any, y: Any) -> Any:
        try:
            return function(x, y, name=name)
        except TypeError:
            plain = isinstance(y, Operand | Number | np.ndarray | list | tuple | str | bytes)
            if plain or not hasattr(type(y), f"__r{name}__"):
                raise
            return NotImplemented  # another library's type, which may know about tensors

    overload(f"__{name}__", forward)
    overload(f"__r{name}__", lambda y, x: function(x, y, name=name))


def overload_operators() -> None:
    binary: dict[str, Callable[..., Tensor]] = {
        "add": _add,
        "sub": arithmetic.subtract,
        "mul": arithmetic.multiply,
        "pow": arithmetic.pow,
        "div": division.div,
        "truediv": division.truediv,
        "floordiv": division.floordiv,
        "mod": division.mod,
        "matmul": products.matmul,
        "and": logic.logical_and,
        "or": logic.logical_or,
        "xor": logic.logical_xor,
    }
    for name, function in binary.items():
        _overload_binary(name, function)
    overload("__lt__", logic.less)
    overload("__le__", logic.less_equal)
    overload("__gt__", logic.greater)
    overload("__ge__", logic.greater_equal)
    overload("__invert__", logic.logical_not)
    overload("__neg__", unary.negative)
    overload("__abs__", unary.abs)
