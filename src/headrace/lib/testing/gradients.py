"""Checking a gradient against finite differences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import Tensor, convert_to_tensor, defaults
from headrace.ops.array import reshape
from headrace.ops.basics import placeholder
from headrace.ops.gradients import gradients

Jacobians = tuple[np.ndarray, np.ndarray]


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Sequence[Any] | None = None,
    extra_feed_dict: dict[Any, Any] | None = None,
) -> Any:
    """The Jacobian of `y` by its gradient ops and by central differences, in the default session.

    Each has a row for every element of `x` and a column for every element of `y`; a complex
    element counts as two. Where `x` is a list, so is the result. `x` is random unless given.
    """
    session = defaults.session_for(y.graph, None, "compute a gradient")
    for target in init_targets or ():
        session.run(target)

    def jacobians(source: Any, shape: Sequence[int], start: Any) -> Jacobians:
        for tensor in (source, y):
            if not (tensor.dtype.is_floating or tensor.dtype.is_complex):
                raise TypeError(f"Cannot check a gradient of {tensor.dtype.name} {tensor.name}.")
        point = _starting_point(source.dtype, shape, start)
        feeds = {**(extra_feed_dict or {}), source: point}
        return (
            _by_gradient_ops(session, source, y, y_shape, feeds),
            _by_differences(session, source, y, y_shape, feeds, delta),
        )

    if not isinstance(x, list):
        return jacobians(x, x_shape, x_init_value)
    starts = [None] * len(x) if x_init_value is None else x_init_value
    return [jacobians(*each) for each in zip(x, x_shape, starts, strict=True)]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Sequence[Any] | None = None,
    extra_feed_dict: dict[Any, Any] | None = None,
) -> float:
    """The largest difference between the two Jacobians of `compute_gradient`."""
    found = compute_gradient(
        x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict
    )
    pairs = found if isinstance(found, list) else [found]
    return np.max([np.abs(exact - rough).max(initial=0) for exact, rough in pairs], initial=0)


def _starting_point(dtype: DType, shape: Sequence[int], start: Any) -> np.ndarray:
    sizes = [int(size) for size in shape]
    if start is None:
        start = np.random.random_sample(sizes)
        if dtype.is_complex:
            start = start + 1j * np.random.random_sample(sizes)
    elif list(np.shape(start)) != sizes:
        raise AssertionError(f"x_shape is {sizes}, but x_init_value has {list(np.shape(start))}.")
    return np.array(start, dtype.base_dtype.numpy, order="C")


def _reals(array: np.ndarray) -> np.ndarray:
    """A flat view, with each complex number as two reals."""
    flat = array.reshape(-1)
    return flat.view(flat.real.dtype)


def _empty_jacobian(point: np.ndarray, y: Tensor, y_shape: Sequence[int]) -> np.ndarray:
    rows = _reals(point)
    columns = math.prod(map(int, y_shape)) * (2 if y.dtype.is_complex else 1)
    is_coarse = rows.dtype == dtypes.bfloat16.numpy
    return np.zeros((rows.size, columns), np.float32 if is_coarse else rows.dtype)


def _by_gradient_ops(
    session: Any, x: Any, y: Tensor, y_shape: Sequence[int], feeds: dict[Any, Any]
) -> np.ndarray:
    jacobian = _empty_jacobian(feeds[x], y, y_shape)
    upstream = np.zeros([int(size) for size in y_shape], y.dtype.base_dtype.numpy)
    with y.graph.as_default():
        fed = placeholder(y.dtype.base_dtype, upstream.shape)
        (gradient,) = gradients(reshape(y, upstream.shape), x, fed)
        if gradient is None:
            raise AssertionError(f"No gradient flows from {y.name} to {x.name}.")
        gradient = convert_to_tensor(gradient)
    for column in range(jacobian.shape[1]):
        _reals(upstream)[column] = 1
        jacobian[:, column] = _reals(np.array(session.run(gradient, {**feeds, fed: upstream})))
        _reals(upstream)[column] = 0
    if not jacobian.shape[1]:
        empty = session.run(gradient, {**feeds, fed: upstream})
        if empty.shape != feeds[x].shape or empty.any():
            raise ValueError(f"The gradient of an empty tensor should be zeros, not {empty!r}.")
    return jacobian


def _by_differences(
    session: Any, x: Any, y: Tensor, y_shape: Sequence[int], feeds: dict[Any, Any], delta: float
) -> np.ndarray:
    jacobian = _empty_jacobian(feeds[x], y, y_shape)

    def moved(row: int, step: float) -> np.ndarray:
        point = feeds[x].copy()
        _reals(point)[row] += step
        return _reals(np.array(session.run(y, {**feeds, x: point}))).astype(np.float64)

    for row in range(len(jacobian)):
        jacobian[row] = (moved(row, delta) - moved(row, -delta)) / (2 * delta)
    return jacobian
