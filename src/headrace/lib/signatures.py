"""Functions whose signatures are derived from others', and which `inspect` reads as if written."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any

REQUIRED = Parameter.empty
KWARGS = Parameter("kwargs", Parameter.VAR_KEYWORD)


def parameter(name: str, default: Any = REQUIRED) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)


def taking(parameters: Iterable[Parameter], body: Callable[..., Any], name: str) -> Any:
    """A function of these parameters, which gives them all to `body` by keyword."""
    signature = inspect.Signature(list(parameters))

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        bound.apply_defaults()
        others = bound.arguments.pop(KWARGS.name, {})
        return body(**bound.arguments, **others)

    function.__name__ = function.__qualname__ = name
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def with_defaults(function: Any, *unlisted: str, **defaults: Any) -> Any:
    """`function` with other defaults. New names are added last, and reach its `**kwargs`."""
    given = dict(inspect.signature(function).parameters)
    rest = [given.pop(KWARGS.name)] if KWARGS.name in given else []
    given |= {name: parameter(name, default) for name, default in defaults.items()}
    listed = [each for name, each in given.items() if name not in unlisted]
    return taking([*listed, *rest], function, function.__name__)


def like(model: Any, *unlisted: str, **defaults: Any) -> Callable[[Any], Any]:
    """Decorates a function of `**given`, to take what `with_defaults` would make `model` take."""
    parameters = inspect.signature(with_defaults(model, *unlisted, **defaults)).parameters

    def decorate(body: Any) -> Any:
        return functools.wraps(body)(taking(parameters.values(), body, body.__name__))

    return decorate
