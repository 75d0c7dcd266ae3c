"""Lets a function of 1.15 take the calls of 0.x too."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def also_takes(
    today: Function,
    old_order: str = "",
    is_old: Callable[..., bool] | None = None,
    **old_keywords: str,
) -> Function:
    """`today`, which also knows `old_keywords`, and takes `old_order` where `is_old` says so.

    `old_order` is written with today's names. `is_old` gets the call, with its keywords renamed,
    and must hold for no call that 1.15 accepts.
    """
    names = old_order.split()

    @functools.wraps(today)
    def call(*args: Any, **kwargs: Any) -> Any:
        for old in old_keywords.keys() & kwargs.keys():
            _give(today, kwargs, old_keywords[old], kwargs.pop(old))
        if is_old is None or len(args) > len(names) or not is_old(*args, **kwargs):
            return today(*args, **kwargs)
        for name, value in zip(names, args, strict=False):
            _give(today, kwargs, name, value)
        return today(**kwargs)

    return cast(Function, showing_keywords(call, old_keywords))


def showing_keywords(wrapper: Function, keywords: Iterable[str]) -> Function:
    """Add to a wrapper's signature the old keywords that it takes, for `help` and `check`."""
    signature = inspect.signature(wrapper)
    parameters = [*signature.parameters.values()] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in keywords
        if name not in signature.parameters
    ]
    parameters.sort(key=lambda parameter: parameter.kind)
    vars(wrapper)["__signature__"] = signature.replace(parameters=parameters)
    return wrapper


def _give(function: Callable[..., Any], arguments: dict[str, Any], name: str, value: Any) -> None:
    if name in arguments:
        raise TypeError(f"{function.__name__}() got multiple values for argument {name!r}")
    arguments[name] = value


def dtype_of(value: Any) -> dtypes.DType | None:
    """The type of a tensor, a variable or an array, without adding to the graph."""
    dtype = getattr(value, "dtype", None)
    return None if dtype is None else dtypes.as_dtype(dtype).base_dtype


def is_one_integer(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.dtype.is_integer and value.shape.ndims == 0
    return isinstance(value, int | np.integer)
