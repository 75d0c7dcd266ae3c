"""Classes of a program's own that a session can fetch and feed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Conversion(NamedTuple):
    fetch: Callable[..., Any]
    feed: Callable[..., Any] | None
    fed_tensors: Callable[..., Any] | None


_REGISTERED: dict[type, Conversion] = {}


def register_session_run_conversion_functions(
    tensor_type: type,
    fetch_function: Callable[..., Any],
    feed_function: Callable[..., Any] | None = None,
    feed_function_for_partial_run: Callable[..., Any] | None = None,
) -> None:
    """`fetch_function(x)` gives a list of tensors, and a function of their values.

    `feed_function(x, value)` gives pairs of a tensor and its value, and the last function just
    those tensors.
    """
    if issubclass(tensor_type, tuple(_REGISTERED)):
        raise ValueError(f"{tensor_type} has already been registered.")
    _REGISTERED[tensor_type] = Conversion(
        fetch_function, feed_function, feed_function_for_partial_run
    )


def find(value: Any) -> Conversion | None:
    return next((found for kind, found in _REGISTERED.items() if isinstance(value, kind)), None)
