"""Assertions about the elements of tensors. Those on constants are decided while building."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from headrace.base import errors
from headrace.base.compat import as_str_any
from headrace.graph import Operation, Tensor, convert_to_tensor, name_scope, value_of
from headrace.ops import array, math
from headrace.ops.basics import no_op
from headrace.ops.common import named
from headrace.ops.debugging.checks import Assert
from headrace.ops.debugging.type_assertions import is_numeric_tensor

Data = Sequence[Any] | None

_DOC = "An op that fails, showing `message` and `data`, unless {} throughout."
#: For each relation: the name of its op function, and the same test on NumPy values.
_RELATIONS = {
    "==": ("equal", operator.eq),
    "!=": ("not_equal", operator.ne),
    "<": ("less", operator.lt),
    "<=": ("less_equal", operator.le),
    ">": ("greater", operator.gt),
    ">=": ("greater_equal", operator.ge),
}


def with_message(message: Any, data: Sequence[Any]) -> list[Any]:
    return list(data) if message is None else [message, *data]


def _labelled(**tensors: Tensor) -> list[Any]:
    return [item for key, t in tensors.items() for item in (f"{key} ({t.name}) = ", t)]


def _compare(
    relation: str, x: Tensor, y: Tensor, data: Sequence[Any], summarize: int | None
) -> Operation:
    function, test = _RELATIONS[relation]
    holds = getattr(math, function)(x, y)
    x_value, y_value = _given_value(x), _given_value(y)
    if x_value is None or y_value is None:
        return Assert(math.reduce_all(holds), data, summarize)
    if not np.all(test(x_value, y_value)):
        raise errors.InvalidArgumentError.of("\n".join(_shown(item, summarize) for item in data))
    for tensor in (x, y):
        tensor.graph.prevent_feeding(tensor)
    return no_op()


def _given_value(tensor: Tensor) -> Any:
    """The value of a constant or of shape arithmetic. Other results stay open to feeding."""
    if tensor.op.type == "Const" or tensor.dtype.is_integer:
        return value_of(tensor)
    return None


def _shown(item: Any, summarize: int | None) -> str:
    value = value_of(item) if isinstance(item, Tensor) else item
    if not isinstance(value, np.ndarray):
        return as_str_any(item)
    if not value.ndim:
        return as_str_any(value[()])
    limit = 3 if summarize is None else summarize if summarize >= 0 else value.size
    return f"{value.ravel()[:limit]}{'...' if value.size > limit else ''}"


def _binary(default_name: str, relation: str) -> Callable[..., Operation]:
    def assertion(
        x: Any,
        y: Any,
        data: Data = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            x, y = _pair(x, y)
            if data is None:
                data = [
                    f"Condition x {relation} y did not hold element-wise:",
                    *_labelled(x=x, y=y),
                ]
            return _compare(relation, x, y, with_message(message, data), summarize)

    return named(assertion, default_name, _DOC.format(f"x {relation} y"))


def _unary(default_name: str, relation: str) -> Callable[..., Operation]:
    def assertion(
        x: Any,
        data: Data = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x]):
            x, zero = _pair(x, 0)
            if data is None:
                data = [f"Condition x {relation} 0 did not hold element-wise:", *_labelled(x=x)]
            return _compare(relation, x, zero, with_message(message, data), summarize)

    return named(assertion, default_name, _DOC.format(f"x {relation} 0"))


def _pair(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(x, name="x")
    return x, convert_to_tensor(y, name="y", preferred_dtype=x.dtype.base_dtype)


assert_equal = _binary("assert_equal", "==")
assert_none_equal = _binary("assert_none_equal", "!=")
assert_less = _binary("assert_less", "<")
assert_less_equal = _binary("assert_less_equal", "<=")
assert_greater = _binary("assert_greater", ">")
assert_greater_equal = _binary("assert_greater_equal", ">=")
assert_negative = _unary("assert_negative", "<")
assert_non_positive = _unary("assert_non_positive", "<=")
assert_positive = _unary("assert_positive", ">")
assert_non_negative = _unary("assert_non_negative", ">=")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless |x - y| < atol + rtol |y|. Both default to ten epsilons."""
    with name_scope(name, "assert_near", [x, y, rtol, atol]):
        x = convert_to_tensor(x, name="x")
        y = convert_to_tensor(y, x.dtype, name="y")
        real = x.dtype.base_dtype.real_dtype
        default = 10 * ml_dtypes.finfo(real.numpy).eps
        rtol = convert_to_tensor(default if rtol is None else rtol, real, name="rtol")
        atol = convert_to_tensor(default if atol is None else atol, real, name="atol")
        if data is None:
            data = ["x and y not equal to tolerance rtol = ", rtol, "atol = ", atol]
            data += _labelled(x=x, y=y)
        near = math.less(math.abs(x - y), atol + rtol * math.abs(y))
        return Assert(math.reduce_all(near), with_message(message, data), summarize)


def _neighbours(x: Any) -> tuple[Tensor, Tensor]:
    flat = array.reshape(x, [-1])
    if not is_numeric_tensor(flat):
        raise TypeError(f"Expected x to be numeric, instead found: {flat}")
    return flat[:-1], flat[1:]


def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    """Whether no element, in row-major order, is less than the one before."""
    with name_scope(name, "is_non_decreasing", [x]):
        return math.reduce_all(math.less_equal(*_neighbours(x)))


def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    """Whether every element, in row-major order, is greater than the one before."""
    with name_scope(name, "is_strictly_increasing", [x]):
        return math.reduce_all(math.less(*_neighbours(x)))
