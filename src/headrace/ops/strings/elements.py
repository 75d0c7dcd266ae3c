"""Applying a Python function to every string of an array."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from headrace.graph import Array, Op
from headrace.ops.common import same_shape


def collect(items: Iterable[Any], shape: tuple[int, ...], dtype: Any = object) -> Array:
    """An array of `items`. Unlike `np.array`, it keeps the zero bytes that end a string."""
    return np.fromiter(items, dtype).reshape(shape)


def each(function: Callable[[Any], Any], x: Array, dtype: Any = object) -> Array:
    return collect(map(function, np.ravel(x).tolist()), np.shape(x), dtype)


def elementwise(signature: str, *shared: str) -> Op:
    """An op whose result is shaped like its first input."""
    op = Op(signature, elementwise=True, shared=shared).no_gradient()
    op.shape(same_shape)
    return op
