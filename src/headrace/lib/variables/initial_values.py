"""Rewriting an initial value so that an initializer can compute it."""

from __future__ import annotations

from collections.abc import Callable

from headrace.graph import Operation, Tensor, get_default_graph
from headrace.graph.building import copy_op
from headrace.graph.storage import declared_by
from headrace.lib.variables.store import default_store
from headrace.ops.state import ReadVariableOp


def _rebuild(
    root: Tensor,
    substitute: Callable[[Tensor], Tensor | None],
    must_copy: Callable[[Operation], bool],
    suffix: str,
) -> Tensor:
    """`root` computed again from substitutes. The search goes on where `substitute` gives None."""
    rebuilt: dict[Tensor, Tensor] = {}
    pending = [root]
    while pending:
        tensor = pending[-1]
        op = tensor.op
        if tensor in rebuilt:
            pending.pop()
        elif (replacement := substitute(tensor)) is not None:
            rebuilt[tensor] = replacement
        elif missing := [source for source in op.inputs if source not in rebuilt]:
            pending += missing
        else:
            inputs = tuple(rebuilt[source] for source in op.inputs)
            copy = op
            if inputs != op.inputs or must_copy(op):
                name = get_default_graph().unique_name(f"{op.name}_{suffix}")
                copy = copy_op(op, inputs, name + "/")
                copy.control_inputs += [c for c in op.control_inputs if not must_copy(c)]
            rebuilt.update(zip(op.outputs, copy.outputs, strict=True))
    return rebuilt[root]


def lifted(value: Tensor, variable_name: str) -> Tensor:
    """`value` as built outside every cond, loop and function. Call it in `init_scope`."""

    def is_inside(op: Operation) -> bool:
        return op.region is not None or op.graph.building_function

    def substitute(tensor: Tensor) -> Tensor | None:
        op = tensor.op
        if not is_inside(op):
            return tensor
        if "_captures" in op.attrs:
            return lifted(op.attrs["_captures"], variable_name)
        if op.construct is not None or op.type == "Placeholder":
            raise ValueError(
                f"Initializer for variable {variable_name} is from inside a control-flow "
                f"construct or function: it depends on '{op.name}', which has no value when "
                "variables are initialized. Compute it outside, or pass a lambda that does."
            )
        return None

    return _rebuild(value, substitute, is_inside, "lifted")


def guarded(value: Tensor, variable_name: str) -> Tensor:
    """`value`, computed from the initial values of those variables that are not yet set."""
    owners = default_store().owners

    def substitute(tensor: Tensor) -> Tensor | None:
        op = tensor.op
        is_read = op.definition is ReadVariableOp
        if is_read or tensor.dtype.is_ref:
            storage = declared_by(op.inputs[0] if is_read else tensor)
            if storage and storage in owners:
                return owners[storage].initialized_value()
        touches_state = op.definition.reads or op.definition.writes
        if touches_state or op.region or op.construct or op.type == "PlaceholderWithDefault":
            return tensor
        return None

    return _rebuild(value, substitute, lambda op: False, variable_name.replace("/", "_"))
