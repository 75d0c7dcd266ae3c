"""The gradient of a cond is a cond, and that of a loop is a loop that runs backward."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from headrace.base import dtypes
from headrace.graph import (
    IndexedSlices,
    Operation,
    Tensor,
    constant,
    convert_to_tensor,
    get_default_graph,
    name_scope,
    regions,
)
from headrace.graph.regions import Cond, Construct, Loop, Region
from headrace.ops import control, math, state
from headrace.ops.gradients import products, sums

if TYPE_CHECKING:
    from headrace.ops.gradients.backprop import Backprop


def _is_in(op: Operation, *wanted: Region) -> bool:
    return any(region in wanted for region in regions.outward(op.region))


def through_cond(
    backprop: Backprop, forward: Cond, ops: Sequence[Operation], level: Collection[Construct]
) -> None:
    merges = {op: backprop.gradient(op.outputs[0]) for op in ops if op.construct is forward}
    with name_scope(forward.name + "_grad"):
        backward = control.branching.open_cond(forward.predicate)
        leaving = []
        for side, (region, mirror) in enumerate(
            zip(forward.branches, backward.branches, strict=True)
        ):
            members = [op for op in ops if _is_in(op, region)]
            # An earlier gradient of this cond may have used the branch's tensors directly.
            arrived = backprop.take(output for op in members for output in op.outputs)
            with control.branching.inside(mirror), backprop.apart() as parts:
                parts.update(arrived)
                for op, gradient in merges.items():
                    backprop.add(op.inputs[side], gradient)
                backprop.visit(members, level)
                leaving.append({tensor: backprop.gradient(tensor) for tensor in list(parts)})
        for tensor in {**leaving[0], **leaving[1]}:
            pair = [side.get(tensor) for side in leaving]
            if _exists_only_in_a_branch(tensor, forward.predicate):
                for gradient in pair:
                    backprop.add(tensor, gradient)
                continue
            for side in (0, 1):
                if pair[side] is None:
                    with control.branching.inside(backward.branches[side]):
                        pair[side] = _zero_like(tensor, pair[1 - side])
            backprop.add(tensor, control.branching.merge(backward, *pair))


def _exists_only_in_a_branch(tensor: Tensor, predicate: Tensor) -> bool:
    around = (region.construct for region in regions.outward(tensor.op.region))
    return any(isinstance(c, Cond) and c.predicate is predicate for c in around)


def _zero_like(tensor: Tensor, other: Any) -> Any:
    """Branches that give different numbers of rows could not compile, so a loop's are dense."""
    in_loop = any(regions.loops(get_default_graph().scopes.region))
    if isinstance(other, IndexedSlices) and other.dense_shape is not None and not in_loop:
        return sums.no_rows(tensor, other.indices.dtype, other.dense_shape.dtype)
    return sums.zeros_for(tensor)


def through_loop(
    backprop: Backprop, forward: Loop, ops: Sequence[Operation], level: Collection[Construct]
) -> None:
    if any(op.type == "History" and backprop.gradient(op.outputs[0]) is not None for op in ops):
        raise TypeError("Second-order gradient for while loops not supported.")
    present = set(ops)
    carried = [variable for variable in forward.variables if variable.enter in present]
    leaving = [v.exit and backprop.gradient(v.exit.outputs[0]) for v in carried]
    if not forward.back_prop or all(gradient is None for gradient in leaving):
        return
    if forward.forward is not None:
        raise TypeError("Second-order gradient for while loops not supported.")
    loops = control.loops
    with name_scope(forward.name + "_grad"):
        backward = _open_backward(forward)
        flows = []
        for variable, gradient in zip(carried, leaving, strict=True):
            last = loops.leave(forward, variable)
            start = sums.zeros_for(last) if gradient is None else convert_to_tensor(gradient)
            flows.append(
                loops.enter(backward, start, state.variable_dims(variable.enter.outputs[0]))
            )
        members = [op for op in ops if op.construct is not forward]
        with control.branching.inside(backward.body), backprop.apart() as parts:
            for variable, flow in zip(carried, flows, strict=True):
                assert variable.next is not None
                backprop.add(variable.next, flow.enter.outputs[0])
            backprop.visit(members, level)
            for variable, flow in zip(carried, flows, strict=True):
                current = variable.enter.outputs[0]
                gradient = backprop.gradient(current)
                flow.next = (
                    sums.zeros_for(current) if gradient is None else convert_to_tensor(gradient)
                )
            outside = [t for t in list(parts) if not _is_in(t.op, forward.test, forward.body)]
            waiting = [(t, p) for t in outside for p in parts[t] if products.can_wait(backward, p)]
            for tensor, product in waiting:
                parts[tensor] = [part for part in parts[tensor] if part is not product]
            per_pass = {tensor: backprop.gradient(tensor) for tensor in outside if parts[tensor]}
        for variable, flow in zip(carried, flows, strict=True):
            backprop.add(variable.enter.inputs[0], loops.leave(backward, flow))
        for tensor, gradient in per_pass.items():
            backprop.add(tensor, _over_all_passes(backward, tensor, gradient))
        for tensor, product in waiting:
            backprop.add(tensor, products.after_all_passes(backward, product))


def _open_backward(forward: Loop) -> Loop:
    """A loop that counts the forward passes down, and sees each one's tensors."""
    loops, inside = control.loops, control.branching.inside
    graph = get_default_graph()
    backward = Loop(graph.scopes.name, graph.scopes.region, forward=forward)
    remaining = loops.enter(backward, loops.pass_count(forward), ())
    with inside(backward.test):
        backward.predicate = math.greater(remaining.enter.outputs[0], 0)
    with inside(backward.body):
        index = remaining.next = math.subtract(remaining.enter.outputs[0], 1)
    recalled: dict[Tensor, Tensor] = {}

    def recall(tensor: Tensor) -> Tensor:
        if tensor not in recalled:
            with graph.scopes.setting(region=backward.body, control=(), colocation=()):
                if tensor.op.type == "Const":
                    recalled[tensor] = constant(tensor.folded)
                else:
                    history = loops.history(forward, tensor)
                    recalled[tensor] = control.history.HistoryAt(history, index, dtype=tensor.dtype)
                    recalled[tensor].set_shape(tensor.dims)
        return recalled[tensor]

    backward.recall = recall
    return backward


def _over_all_passes(backward: Loop, tensor: Tensor, gradient: Any) -> Any:
    """The whole gradient of a tensor that the loop uses from outside."""
    loops = control.loops
    if isinstance(gradient, IndexedSlices):
        shape_type = dtypes.int32 if gradient.dense_shape is None else gradient.dense_shape.dtype
        none = sums.no_rows(tensor, gradient.indices.dtype, shape_type)
        values, indices = (
            control.history.HistoryConcat(loops.history(backward, part), empty)
            for part, empty in ((gradient.values, none.values), (gradient.indices, none.indices))
        )
        return IndexedSlices(values, indices, none.dense_shape)
    zeros = sums.zeros_for(tensor)
    running = loops.enter(backward, zeros, zeros.dims)
    with control.branching.inside(backward.body):
        running.next = sums.total([running.enter.outputs[0], gradient])
    return loops.leave(backward, running)
