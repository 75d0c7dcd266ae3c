"""Turning the Python functions that transformations take into bodies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.graph.convert import convert
from headrace.graph.scopes import graph_of
from headrace.lib.data import nest, structure
from headrace.lib.data.ops.calls import Body
from headrace.lib.data.specs import TensorSpec, spec_of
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
        attrs = structure.element_attrs(argument_spec)
        for dtype, shape in zip(attrs["output_types"], attrs["output_shapes"], strict=True):
            body.arguments.append(basics.placeholder(dtype, shape, f"args_{len(body.arguments)}"))
        argument = structure.from_tensor_list(argument_spec, body.arguments)
        returned = func(*argument) if type(argument) is tuple else func(argument)
        try:
            result = structure.normalize_element(
                tuple(returned) if isinstance(returned, list) else returned
            )
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"Unsupported return value from function passed to {user}: {returned}. It must "
                f"return tensors, alone or in tuples and dicts. ({error})"
            ) from None
        spec = spec_of(result)
        for tensor in structure.to_tensor_list(spec, result):
            body.results.append(tensor if tensor.graph is body else body.capture(tensor))
    return Traced(body, spec)


def trace_predicate(func: Callable[..., Any], spec: Any, user: str, beside: Tensor) -> Traced:
    traced = trace(func, spec, user, beside)
    if not _is(traced.result, TensorSpec([], dtypes.bool)):
        raise ValueError(
            "`predicate` return type must be convertible to a scalar boolean tensor. Was "
            f"{traced.result}. Note that == compares Python objects: use tf.equal."
        )
    return traced


def trace_count(func: Callable[..., Any], spec: Any, what: str, beside: Tensor) -> Traced:
    """A function that gives a key or a size."""
    traced = trace(lambda *args: convert(func(*args), preferred=dtypes.int64), spec, what, beside)
    if not _is(traced.result, SCALAR_INT64):
        raise ValueError(
            f"`{what}` must return a single tf.int64 scalar tensor. Got {traced.result}."
        )
    return traced


def _is(result: Any, wanted: TensorSpec) -> bool:
    return isinstance(result, TensorSpec) and wanted.is_compatible_with(result)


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
        for which, noun in ((2, "classes"), (0, "types")):
            old, new = (structure.legacy(spec, which) for spec in (state_spec, following))
            if not _agree(nest.flatten(old), nest.flatten(new)):
                raise TypeError(
                    f"The element {noun} for the new state must match the initial state. "
                    f"Expected {old}; got {new}."
                )
        pairs = zip(nest.flatten(state_spec), nest.flatten(following), strict=True)
        widened = [old.most_specific_compatible_type(new) for old, new in pairs]
        if widened == nest.flatten(state_spec):
            return traced, state_spec
        state_spec = nest.pack_sequence_as(state_spec, widened)


def _agree(olds: list[Any], news: list[Any]) -> bool:
    return len(olds) == len(news) and all(
        old == new or (hasattr(old, "_carriers") and old.is_compatible_with(new))
        for old, new in zip(olds, news, strict=True)
    )
