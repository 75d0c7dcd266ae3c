"""Regions of a graph that are compiled at once, and as a whole."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace.base import nest
from headrace.graph import (
    Operation,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
)
from headrace.graph.regions import COMPILE_ATTR, JIT_ATTR
from headrace.ops import basics


@contextlib.contextmanager
def marking(attrs: dict[str, Any]) -> Iterator[None]:
    """New ops carry these attributes; one set to None is dropped."""
    scopes = get_default_graph().scopes
    merged = {name: value for name, value in (scopes.attrs | attrs).items() if value is not None}
    with scopes.setting(attrs=merged):
        yield


def region() -> contextlib.AbstractContextManager[None]:
    """New ops must compile."""
    return marking({COMPILE_ATTR: get_default_graph().unique_name("cluster")})


@contextlib.contextmanager
def jit_scope(
    compile_ops: bool | Callable[[Any], bool] = True, separate_compiled_gradients: bool = False
) -> Iterator[None]:
    """Ops made here are compiled on their first run, not once they are hot.

    `compile_ops` may be a function of an op's NodeDef. Ops that cannot compile run on the host.
    """
    graph = get_default_graph()
    first = graph.version
    with marking({JIT_ATTR: None if callable(compile_ops) else bool(compile_ops)}):
        yield
    if callable(compile_ops):
        for op in graph.get_operations()[first:]:
            op.attrs.setdefault(JIT_ATTR, bool(compile_ops(op.node_def)))


class Outputs:
    """What a computation returned: its tensors, the ops after them, and how it was nested."""

    def __init__(self, returned: Any) -> None:
        items = returned if isinstance(returned, list | tuple) else [returned]
        self._structure = returned if any(map(nest.is_sequence, items)) else None
        items = [] if returned is None else nest.flatten(returned)
        self.ops = [item for item in items if isinstance(item, Operation)]
        values = items[: len(items) - len(self.ops)]
        if any(isinstance(item, Operation) for item in values):
            raise ValueError(
                "A compiled function must return zero or more Tensor values followed by zero or "
                "more Operations."
            )
        if self.ops and self._structure is not None:
            raise ValueError(
                "A compiled function that returns a nested structure cannot put Operations in it. "
                "Use tf.control_dependencies, or return a flat list."
            )
        if any(value is None for value in values):
            raise ValueError("A compiled function must return Tensors or Operations, not None.")
        self.tensors = [basics.identity(convert_to_tensor(value)) for value in values]

    def packed(self, tensors: Sequence[Tensor], after: Sequence[Operation]) -> Any:
        """These tensors in the computation's form, each waiting for all; an op for none."""
        with control_dependencies([*after, *tensors]):
            if not tensors:
                return basics.no_op("output_0")
            gated = [basics.identity(t, f"output_{index}") for index, t in enumerate(tensors)]
        return gated if self._structure is None else nest.pack_sequence_as(self._structure, gated)


def converted_inputs(inputs: Any) -> list[Any]:
    if not isinstance(inputs, list | tuple | None):
        raise TypeError(f"inputs must be a list, with an item for each argument, not {inputs!r}")
    return nest.map_structure(convert_to_tensor, list(inputs or ()))
