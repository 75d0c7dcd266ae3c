"""Taking a nest of fetches apart, and putting the results together in the same form."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import Graph, Operation, Tensor, is_tensor
from headrace.graph.kernels import boxed
from headrace.graph.specs import Composite, Exchange

Builder = Callable[[list[Any]], Any]
#: For each class of a program's own, what does the work of a spec's `_fetch` and `_feed`.
_REGISTERED: dict[type, tuple[Callable[[Any], Exchange], Callable[[Any], Exchange]]] = {}

#: These are copied in the time that it takes to find out whether they need be.
_FEW_BYTES = 1 << 14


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

    def feed(key: Any) -> Exchange:
        if feed_function is None or feed_function_for_partial_run is None:
            raise TypeError(f"A {type(key).__name__} was registered without both feed functions.")
        tensors = list(feed_function_for_partial_run(key))
        return tensors, lambda value: [dict(feed_function(key, value))[t] for t in tensors]

    if issubclass(tensor_type, tuple(_REGISTERED)):
        raise ValueError(f"{tensor_type} has already been registered.")
    _REGISTERED[tensor_type] = fetch_function, feed


def exchange(value: Any, is_fed: bool) -> Exchange | None:
    """How a session feeds or fetches `value` in parts, if it does. No variant can leave it."""
    for kind, (fetch, feed) in _REGISTERED.items():
        if isinstance(value, kind):
            return feed(value) if is_fed else fetch(value)
    parts = value.parts() if isinstance(value, Composite) else []
    if not all(map(is_tensor, parts)) or all(part.dtype is dtypes.variant for part in parts):
        return None
    return value._type_spec._feed(value) if is_fed else value._type_spec._fetch(value)


def cache_key(fetches: Any) -> Any:
    """Equal for nests of the same form that hold the same things."""
    kind = type(fetches)
    if kind is Tensor or kind is Operation:
        return fetches
    if isinstance(fetches, list | tuple):
        return (kind, *map(cache_key, fetches))
    if isinstance(fetches, Mapping):
        factory = getattr(fetches, "default_factory", None)
        return (kind, factory, tuple(fetches), *map(cache_key, fetches.values()))
    if hasattr(kind, "__attrs_attrs__"):
        return (kind, *map(cache_key, _attrs_values(fetches)))
    return fetches if kind.__hash__ is not None else (kind, id(fetches))


def _attrs_values(instance: Any) -> list[Any]:
    return [getattr(instance, field.name) for field in type(instance).__attrs_attrs__]


class Fetches:
    def __init__(self, graph: Graph, fetches: Any) -> None:
        self._graph = graph
        self._positions: dict[Tensor, int] = {}
        self._taken_apart: list[Any] = []  # kept, since a cache key may hold the id of one
        self.targets: dict[Operation, None] = {}
        #: Takes the values of `tensors` to what the caller gets.
        self.build = self._builder(fetches)
        self.tensors = list(self._positions)

    def _builder(self, fetch: Any) -> Builder:
        kind: Any = type(fetch)
        if found := exchange(fetch, is_fed=False):
            self._taken_apart.append(fetch)
            return self._from_parts(*found)
        if isinstance(fetch, Mapping):
            keys = list(fetch)
            first = (fetch.default_factory,) if isinstance(fetch, defaultdict) else ()
            return self._from_parts(
                fetch.values(), lambda parts: kind(*first, zip(keys, parts, strict=True))
            )
        if hasattr(kind, "__attrs_attrs__"):
            return self._from_parts(_attrs_values(fetch), lambda parts: kind(*parts))
        if isinstance(fetch, list | tuple):
            return self._from_parts(fetch, kind._make if hasattr(kind, "_fields") else kind)
        element = self._element(fetch)
        if isinstance(element, Operation):
            self.targets[element] = None
            return lambda results: None
        position = self._positions.setdefault(element, len(self._positions))
        return lambda results: _own(results, position, element)

    def _from_parts(self, parts: Any, combine: Callable[[list[Any]], Any]) -> Builder:
        builders = [self._builder(part) for part in parts]
        return lambda results: combine([build(results) for build in builders])

    def _element(self, fetch: Any) -> Tensor | Operation:
        if fetch is None:
            raise TypeError(
                f"Fetch argument None has invalid type {type(None)}. A function may have "
                "returned None: tf.summary.merge_all() does when there are no summaries, and "
                "tf.gradients for a tensor that the loss does not depend on."
            )
        try:
            element = self._graph.as_graph_element(fetch)
        except TypeError:
            raise TypeError(
                f"Fetch argument {fetch!r} has invalid type {type(fetch)}, must be a string or "
                "Tensor. Check that a result was not stored under its tensor's name, as in "
                "`loss = sess.run(loss)`."
            ) from None
        except (KeyError, ValueError) as error:
            raise ValueError(
                f"Fetch argument {fetch!r} cannot be interpreted as a Tensor. ({error.args[0]})"
            ) from None
        if not self._graph.is_fetchable(element):
            raise ValueError(
                f"Operation {getattr(element, 'op', element).name!r} has been marked as not "
                "fetchable. If it is inside a while loop, return it as a loop variable."
            )
        return element


def _is_unshared(results: Any, position: int) -> bool:
    """Whether nothing but the results leads to that array's memory."""
    if sys.getrefcount(results[position]) > 2:  # the list and the argument
        return False
    array = results[position]
    if not (array.flags.c_contiguous and array.flags.writeable):
        return False
    if type(array.base) is not np.ndarray:
        return array.flags.owndata
    is_all = array.base.flags.owndata and array.base.nbytes == array.nbytes
    return is_all and sys.getrefcount(array.base) == 2


def _own(results: Any, position: int, tensor: Tensor) -> Any:
    """A NumPy scalar, or an array that is the caller's alone."""
    is_array = type(results[position]) is np.ndarray
    if is_array and results[position].nbytes > _FEW_BYTES and _is_unshared(results, position):
        return results[position]
    value = results[position]
    if is_array:
        return np.array(value, order="C") if value.ndim else value[()]
    if value is None:
        raise errors.InvalidArgumentError.of(
            f"Retval[0] does not have value: '{tensor.name}' depends on a branch of a cond that "
            "was not taken. Return it from both branches, and fetch the cond's result."
        ).attach(tensor.op)
    if tensor.dtype is dtypes.resource:  # it stays on its task, and queue runners fetch it
        return boxed(value)
    assert tensor.dtype is dtypes.variant
    return np.float32(0)  # a TensorArray's flow, which is fetched only for its effects
