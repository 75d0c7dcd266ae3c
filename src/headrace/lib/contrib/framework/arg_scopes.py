"""Default keyword arguments for chosen functions, within a `with` block."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

#: The defaults of each function, by its key.
Scope = dict[str, dict[str, Any]]

_stack: list[Scope] = [{}]
_keywords: dict[str, tuple[str, ...]] = {}


def arg_scope_func_key(op: Any) -> str:
    """The key of a function in `current_arg_scope()`."""
    return getattr(op, "_key_op", None) or str(op)


def current_arg_scope() -> Scope:
    """The defaults in force, by function."""
    return _stack[-1]


def add_arg_scope(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function so that `arg_scope` can give it defaults."""
    key = arg_scope_func_key(func)
    parameters = inspect.signature(func).parameters.values()
    _keywords[key] = tuple(p.name for p in parameters if p.default is not p.empty)

    @functools.wraps(func)
    def with_scope(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **{**current_arg_scope().get(key, {}), **kwargs})

    with_scope._key_op = key  # type: ignore[attr-defined]
    return with_scope


def has_arg_scope(func: Any) -> bool:
    """Whether `add_arg_scope` was applied to the function."""
    return arg_scope_func_key(func) in _keywords


def arg_scoped_arguments(func: Any) -> tuple[str, ...]:
    """The names of the arguments of `func` that have defaults."""
    return _keywords[_decorated_key(func)]


def _decorated_key(func: Any) -> str:
    if not has_arg_scope(func):
        raise ValueError(f"{func} is not decorated with @add_arg_scope, so it takes no arg_scope.")
    return arg_scope_func_key(func)


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Scope]:
    """Give `kwargs` as defaults to a list of functions, or go back to a scope that this yielded."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("When attempting to re-use a scope, kwargs must be empty.")
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        scope = dict(current_arg_scope())
        for key in map(_decorated_key, list_ops_or_scope):
            scope[key] = {**scope.get(key, {}), **kwargs}
    else:
        raise TypeError(
            f"list_ops_or_scope must be a list of functions or a scope, not {list_ops_or_scope!r}."
        )
    _stack.append(scope)
    try:
        yield scope
    finally:
        _stack.pop()
