"""Turning a `feed_dict` into arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, nest
from headrace.graph import Graph, Tensor, dims, is_tensor, values
from headrace.runtime.session.fetches import exchange

#: Takes a fed value to the values of the tensors that its key stands for.
Splitter = Callable[[Any], Sequence[Any]]


class Feeds:
    """The tensors behind a set of `feed_dict` keys, and how to convert their values."""

    def __init__(self, graph: Graph, keys: Iterable[Any]) -> None:
        self._graph = graph
        self.tensors: list[Tensor] = []
        self._splitters = [self._add(key) for key in keys]
        self._converters = [_converter(tensor) for tensor in self.tensors]

    def _add(self, key: Any) -> Splitter | None:
        if found := exchange(key, is_fed=True):
            return self._add_parts(*found)
        if nest.is_sequence(key):
            return self._add_nested(key)
        try:
            tensor = self._graph.as_graph_element(key, allow_operation=False)
        except (KeyError, TypeError, ValueError) as error:
            raise TypeError(
                f"Cannot interpret feed_dict key as Tensor: {error.args[0]} A key must be a "
                "tensor of the session's graph; check that the name was not rebound to data."
            ) from None
        if not self._graph.is_feedable(tensor):
            raise ValueError(f"Tensor {tensor} may not be fed.")
        if tensor in self.tensors:
            raise ValueError(f"Tensor {tensor.name} is fed twice.")
        self.tensors.append(tensor)
        return None

    def _add_parts(self, parts: Sequence[Any], take_apart: Splitter) -> Splitter:
        """A constant part, such as a sparse tensor's shape, comes with each feed and must agree."""
        is_fixed = [
            getattr(part, "folded", None) is not None and not self._graph.is_feedable(part)
            for part in parts
        ]
        inner = [self._add(part) for part, fixed in zip(parts, is_fixed, strict=True) if not fixed]
        is_nested = any(inner)

        def split(value: Any) -> list[Any]:
            free = []
            for part, fixed, item in zip(parts, is_fixed, take_apart(value), strict=False):
                if not fixed:
                    free.append(item)
                elif not np.array_equal(item, np.asarray(part.folded)):
                    raise ValueError(
                        f"Tensor {part} may not be fed {item}: it was built for {part.folded}."
                    )
            return _split(inner, free) if is_nested else free

        return split

    def _add_nested(self, key: Any) -> Splitter:
        splitters = [self._add(item) for item in key]

        def split(value: Any) -> list[Any]:
            if len(value) != len(splitters):
                raise ValueError(
                    f"Could not flatten dictionary. Key had {len(splitters)} elements, but value "
                    f"had {len(value)} elements. Key: {key}."
                )
            return _split(splitters, value)

        return split

    def convert(self, fed: Iterable[Any]) -> list[np.ndarray]:
        """One array for each of `tensors`, from one value for each key."""
        if any(self._splitters):
            fed = _split(self._splitters, fed)
        return list(map(operator.call, self._converters, fed))


def _split(splitters: Sequence[Splitter | None], fed: Iterable[Any]) -> list[Any]:
    pairs = zip(splitters, fed, strict=True)
    return [part for split, value in pairs for part in (split(value) if split else [value])]


def _converter(tensor: Tensor) -> Callable[[Any], np.ndarray]:
    dtype, is_string = tensor.dtype.numpy, tensor.dtype.base_dtype is dtypes.string
    accepted = None

    def convert(value: Any) -> np.ndarray:
        nonlocal accepted
        try:
            array = values.to_strings(value, None) if is_string else np.asarray(value, dtype)
        except (NotImplementedError, OverflowError, TypeError, ValueError) as error:
            raise _unconvertible(tensor, value, error) from None
        if array.shape != accepted:
            _check_shape(tensor, array.shape)
            accepted = array.shape
        return array.view()  # which tells a variable that it must copy this to keep it

    return convert


def _unconvertible(tensor: Tensor, value: Any, error: Exception) -> Exception:
    if any(map(is_tensor, nest.flatten(value))):
        return TypeError(
            "The value of a feed cannot be a tf.Tensor object. Feed numbers, strings, lists or "
            f"NumPy arrays; to get a tensor's value, run it first. The key was {tensor}."
        )
    if isinstance(error, OverflowError):
        return TypeError(
            f"The value fed to {tensor.name!r} does not fit {tensor.dtype.name}: {error}"
        )
    hint = " Its rows differ in length: pad them to one." if "sequence" in str(error) else ""
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"{error} (in the value fed to {tensor.name!r}, as {tensor.dtype.name}).{hint}")


def _check_shape(tensor: Tensor, shape: tuple[int, ...]) -> None:
    try:
        dims.merge(tensor.dims, shape)
    except ValueError:
        raise ValueError(
            f"Cannot feed value of shape {shape} for Tensor {tensor.name!r}, which has shape "
            f"'{tensor.shape}'. {_advice(tensor.dims or (), shape)}"
        ) from None


def _advice(wanted: dims.Ranked, given: tuple[int, ...]) -> str:
    is_matrix = len(given) == len(wanted) == 2 and 1 not in given
    if is_matrix and all(w in (None, g) for w, g in zip(wanted, given[::-1], strict=True)):
        return "Its transpose, value.T, would fit."
    size, fixed = math.prod(given), math.prod(w for w in wanted if w is not None)
    unknown = wanted.count(None)
    if (size == fixed and not unknown) or (unknown and fixed and size % fixed == 0):
        fillers = iter([1] * (unknown - 1) + [-1])
        target = tuple(next(fillers) if w is None else w for w in wanted)
        return f"np.reshape(value, {target}) would fit."
    if len(wanted) == len(given) + 1 and wanted[-1]:
        return f"If these are class numbers, np.eye({wanted[-1]})[value] makes them one-hot."
    return "No reshape would fit: check the data, or give the placeholder None for sizes that vary."
