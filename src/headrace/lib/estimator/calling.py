"""Calling the program's own functions with the arguments that they ask for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any


def argument_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """The named parameters, less those that a `functools.partial` has bound."""
    bound = getattr(function, "keywords", None) or ()
    return tuple(
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and parameter.name not in bound
    )


def call_with(function: Callable[..., Any], *arguments: Any, **offered: Any) -> Any:
    """`function(*arguments)`, with those of the `offered` keywords that it names."""
    names = argument_names(function)
    return function(*arguments, **{key: value for key, value in offered.items() if key in names})


def check_arguments(function: Any, what: str, allowed: Collection[str]) -> None:
    """ValueError if `function` names a parameter that it will never be given."""
    if unknown := [name for name in argument_names(function) if name not in allowed]:
        raise ValueError(
            f"{what} ({function}) has following not expected args: {unknown}. It may take "
            f"{', '.join(allowed)}."
        )


def check_callable(function: Any, what: str) -> None:
    if not callable(function):
        raise TypeError(
            f"`{what}` must be callable, given: {function!r}. Pass the function itself, or wrap "
            "the call in a lambda."
        )


def check_positive(**counts: Any) -> None:
    for name, count in counts.items():
        if count is not None and count <= 0:
            raise ValueError(f"Must specify {name} > 0, given: {count}")
