"""Decorators with which programs mark their own functions and arguments as deprecated."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from headrace.base import logging

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _warning(
    date: str | None, instructions: str, once: bool, uses: Callable[[dict[str, Any]], list[str]]
) -> Decorator:
    """`uses` names what is deprecated in a call, given its arguments."""
    if not instructions:
        raise ValueError("Don't deprecate things without conversion instructions!")
    when = f"after {date}" if date else "in a future version"

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature, warned = inspect.signature(function), set()

        @functools.wraps(function)
        def warning(*args: Any, **kwargs: Any) -> Any:
            for use in uses({**signature.bind_partial(*args, **kwargs).arguments, **kwargs}):
                if not (once and use in warned):
                    warned.add(use)
                    message = "%s%s is deprecated and will be removed %s. %s"
                    logging.warning(message, function.__name__, use, when, instructions)
            return function(*args, **kwargs)

        return warning

    return decorate


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Decorator:
    """A decorator that warns of calls to the function."""
    return _warning(date, instructions, warn_once, lambda given: [""])


def deprecated_args(
    date: str | None,
    instructions: str,
    *deprecated_arg_names_or_tuples: Any,
    warn_once: bool = True,
) -> Decorator:
    """Warn when an argument is given. A pair names an argument and its one allowed value."""
    anything = object()
    allowed = dict(
        (x, anything) if isinstance(x, str) else x for x in deprecated_arg_names_or_tuples
    )

    def uses(given: dict[str, Any]) -> list[str]:
        return [f" with {k}" for k, ok in allowed.items() if k in given and given[k] is not ok]

    return _warning(date, instructions, warn_once, uses)


def deprecated_arg_values(
    date: str | None, instructions: str, warn_once: bool = True, **deprecated_kwargs: Any
) -> Decorator:
    """A decorator that warns of calls that pass one of these values."""

    def uses(given: dict[str, Any]) -> list[str]:
        return [f" with {k}={v}" for k, v in deprecated_kwargs.items() if (k, v) in given.items()]

    return _warning(date, instructions, warn_once, uses)
