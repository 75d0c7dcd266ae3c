"""Turning the Python functions that transformations take into bodies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.graph.convert import convert
from headrace.graph.scopes import graph_of
from headrace.graph.specs import TensorSpec, are_compatible
from headrace.lib.data import nest, structure
from headrace.lib.data.ops.calls import Body
from headrace.ops import basics

SCALAR_INT64 = TensorSpec([], dtypes.int64)


class Traced(NamedTuple):
    body: Body
    #: The specs of what the function returns.
    result: Any

    @property
    def captured(self) -> list[Tensor]:
        return self.body.captured_values


def trace(func: Callable[..., Any], argument_spec: Any, user: str, beside: Tensor) -> Traced:
    """Call `func` once, in the graph of `beside`. A plain tuple is spread over its arguments."""
    if not callable(func):
        raise TypeError(f"{user} takes a function, not {func!r}. Pass it without calling it.")
    with graph_of([beside]).as_default():
        body = Body()
    with body.as_default():
        for index, part in enumerate(structure.tensor_specs(argument_spec)):
            body.arguments.append(basics.placeholder(part.dtype, part.shape, f"args_{index}"))
        argument = structure.from_tensor_list(argument_spec, body.arguments)
        returned = func(*argument) if type(argument) is tuple else func(argument)
        try:
            tensors, spec = structure.flattened(
                tuple(returned) if isinstance(returned, list) else returned
            )
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"Unsupported return value from function passed to {user}: {returned}. It must "
                f"return tensors, alone or in tuples and dicts. ({error})"
            ) from None
        body.results += [t if t.graph is body else body.capture(t) for t in tensors]
    return Traced(body, spec)


def trace_predicate(func: Callable[..., Any], spec: Any, user: str, beside: Tensor) -> Traced:
    traced = trace(func, spec, user, beside)
    if not are_compatible(TensorSpec([], dtypes.bool), traced.result):
        raise ValueError(
            "`predicate` return type must be convertible to a scalar boolean tensor. Was "
            f"{traced.result}. Note that == compares Python objects: use tf.equal."
        )
    return traced


def trace_count(func: Callable[..., Any], spec: Any, what: str, beside: Tensor) -> Traced:
    """A function that gives a key or a size."""
    traced = trace(lambda *args: convert(func(*args), preferred=dtypes.int64), spec, what, beside)
    if not are_compatible(SCALAR_INT64, traced.result):
        raise ValueError(
            f"`{what}` must return a single tf.int64 scalar tensor. Got {traced.result}."
        )
    return traced


def trace_fold(
    func: Callable[..., Any],
    state_spec: Any,
    element_spec: Any,
    user: str,
    beside: Tensor,
    new_state: Callable[[Any], Any] = lambda result: result,
) -> tuple[Traced, Any]:
    """Trace `func(state, element)` until the state's shapes hold for every step, and give those."""
    while True:
        traced = trace(func, (state_spec, element_spec), user, beside)
        following = new_state(traced.result)
        if found := structure.difference(state_spec, following):
            raise TypeError(
                f"The element {found[0]} for the new state must match the initial state. "
                f"Expected {found[1]}; got {found[2]}."
            )
        pairs = zip(nest.flatten(state_spec), nest.flatten(following), strict=True)
        widened = [old.most_specific_compatible_type(new) for old, new in pairs]
        if widened == nest.flatten(state_spec):
            return traced, state_spec
        state_spec = nest.pack_sequence_as(state_spec, widened)
