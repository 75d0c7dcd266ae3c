"""`xla.compile`."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace.base import nest
from headrace.lib.variables import get_variable_scope
from headrace.ops import basics, compiling


def call(computation: Callable[..., Any], inputs: Sequence[Any]) -> compiling.Outputs:
    """Build `computation(*inputs)` as a compiled region."""
    try:
        inspect.signature(computation).bind(*inputs)
    except TypeError as error:
        raise TypeError(
            "Supplied computation cannot be called with the specified inputs: "
            f"{len(inputs)} were given, and Python says: {error}."
        ) from None
    with compiling.region(), _resource_variables():
        return compiling.Outputs(computation(*nest.map_structure(basics.identity, inputs)))


@contextlib.contextmanager
def _resource_variables() -> Iterator[None]:
    scope = get_variable_scope()
    before = scope.use_resource
    scope.set_use_resource(True)
    try:
        yield
    finally:
        scope.set_use_resource(before)


def compile(computation: Callable[..., Any], inputs: Sequence[Any] | None = None) -> Any:
    """`computation(*inputs)` as one XLA program. Running it is an error if it cannot be one.

    The computation returns tensors and then ops. The result is the list of those tensors, which
    wait for the ops; or one op, if there are no tensors. A nested result keeps its form.
    """
    outputs = call(computation, compiling.converted_inputs(inputs))
    return outputs.packed(outputs.tensors, outputs.ops)
