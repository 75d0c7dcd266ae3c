"""Helpers that programs use to write layers in contrib's style."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from headrace import graph
from headrace.base.shapes import TensorShape
from headrace.graph.scopes import get_collection
from headrace.lib.contrib.layers.collecting import (
    append_tensor_alias,
    collect_named_outputs,
    get_variable_collections,
)
from headrace.lib.keras.arguments import sizes
from headrace.lib.variables import Variable
from headrace.ops import control

__all__ = [
    "NamedOutputs", "append_tensor_alias", "channel_dimension", "collect_named_outputs",
    "constant_value", "convert_collection_to_dict", "gather_tensors_aliases", "get_tensor_aliases",
    "get_variable_collections", "last_dimension", "n_positive_integers", "smart_cond",
    "static_cond", "two_element_tuple",
]  # fmt: skip


class NamedOutputs(NamedTuple):
    name: str
    outputs: Any


def get_tensor_aliases(tensor: Any) -> list[str]:
    """The names that a tensor was collected under, or else its own."""
    return getattr(tensor, "aliases", None) or [tensor.name.removesuffix(":0")]


def gather_tensors_aliases(tensors: Iterable[Any]) -> list[str]:
    """The aliases of all the tensors, in one list."""
    return [alias for tensor in tensors for alias in get_tensor_aliases(tensor)]


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Any]:
    """The tensors of a collection, by each of their aliases."""
    named = collections.OrderedDict(
        (alias, tensor)
        for tensor in get_collection(collection)
        for alias in get_tensor_aliases(tensor)
    )
    if clear_collection:
        graph.get_default_graph().clear_collection(collection)
    return named


def constant_value(value_or_tensor_or_var: Any, dtype: Any = None) -> Any:
    """The value if it is known now, and otherwise None."""
    value = value_or_tensor_or_var
    if value is None:
        raise ValueError("value_or_tensor_or_var cannot be None")
    if not isinstance(value, graph.Tensor | Variable):
        return value
    if dtype and value.dtype != dtype:
        raise ValueError(f"It has the wrong type {value.dtype} instead of {dtype}")
    return None if isinstance(value, Variable) else graph.constant_value(value)


def static_cond(pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any]) -> Any:
    """Calls one of two functions, by a Python predicate."""
    return control.smart_cond(bool(pred), fn1, fn2)


def smart_cond(
    pred: Any, fn1: Callable[[], Any], fn2: Callable[[], Any], name: str | None = None
) -> Any:
    """`tf.cond`, which builds only one branch if the predicate is known."""
    if (known := constant_value(pred)) is None:
        return control.cond(pred, fn1, fn2, name=name)
    return static_cond(known, fn1, fn2)


def _dimension(shape: TensorShape, axis: int, min_rank: int) -> int:
    if shape.rank is None or shape.rank < min_rank:
        raise ValueError(f"rank of shape must be at least {min_rank}, and the shape is {shape}")
    if (size := shape[axis].value) is None:
        which = "last" if axis == -1 else "channel"
        raise ValueError(f"{which} dimension shape must be known but is None: {shape}")
    return size


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """The size of the last axis, which must be known."""
    return _dimension(shape, -1, min_rank)


def channel_dimension(shape: TensorShape, data_format: str, min_rank: int = 1) -> int:
    """The size of the channel axis, which must be known."""
    return _dimension(shape, 1 if data_format == "channels_first" else -1, min_rank)


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    """A height and a width, from a pair or from one number for both."""
    return sizes(int_or_tuple, 2, "int_or_tuple")


def n_positive_integers(n: int, value: Any) -> tuple[int, ...]:
    """A tuple of `n` positive integers, from such a sequence or from one to repeat."""
    if min(values := sizes(value, n, "value"), default=0) < 1:
        raise ValueError(f"Expected sequence of {n} positive integers, but received {value!r}")
    return values


def layer_format(data_format: str | None, *allowed: str | None) -> str:
    """What `tf.layers` calls a format such as NHWC."""
    if data_format not in allowed:
        names = " or ".join(sorted(filter(None, allowed)))
        raise ValueError(f"data_format has to be either {names}. Got {data_format!r}.")
    return "channels_first" if (data_format or "").startswith("NC") else "channels_last"
