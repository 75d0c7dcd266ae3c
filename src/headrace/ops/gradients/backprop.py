"""The backward walk over a graph, which builds gradients from each op's own rule."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.walking import in_order, reachable
from headrace.graph import (
    Operation,
    Tensor,
    colocate_with,
    get_default_graph,
    name_scope,
    regions,
    registry,
)
from headrace.graph.regions import Cond, Construct, Loop, Replicas
from headrace.graph.sparse import convert_to_tensor_or_indexed_slices
from headrace.ops import basics
from headrace.ops.gradients import sums, through_control


class Backprop:
    """Holds the gradients that have reached each tensor, as the ops are visited last to first."""

    def __init__(
        self,
        ys: Sequence[Tensor],
        xs: Sequence[Tensor],
        stops: Collection[Tensor],
        colocate: bool,
        gate: bool,
    ) -> None:
        self._colocate, self._gate = colocate, gate
        self._stops = {tensor.op for tensor in stops}
        self._parts: dict[Tensor, list[Any]] = defaultdict(list)
        self._open = {r.construct for r in regions.outward(get_default_graph().scopes.region)}
        #: The tensors that depend on an x, and on which a y depends.
        self.relevant: set[Tensor] = set()
        self.ops = self._between(ys, xs)

    def _between(self, ys: Sequence[Tensor], xs: Sequence[Tensor]) -> list[Operation]:
        """The ops through which gradients flow, in the order in which they were made."""

        def inputs(op: Operation) -> Iterable[Tensor]:
            is_end = op in self._stops or op.construct in self._open
            return () if is_end else regions.sources(op)

        users: dict[Tensor, list[Operation]] = defaultdict(list)
        for op in reachable([y.op for y in ys], lambda op: (t.op for t in inputs(op))):
            for tensor in inputs(op):
                users[tensor].append(op)

        def outputs(tensor: Tensor) -> Iterator[Tensor]:
            return (t for op in users[tensor] for t in op.outputs if sums.carries_gradient(t))

        self.relevant.update(reachable(xs, outputs))
        return sorted({op for t in self.relevant for op in users[t]}, key=lambda op: op._id)

    def add(self, tensor: Tensor, gradient: Any) -> None:
        if gradient is not None and tensor in self.relevant:
            self._parts[tensor].append(gradient)

    def gradient(self, tensor: Tensor) -> Any:
        """The sum of what has reached `tensor`, or None."""
        parts = self._parts.get(tensor)
        if not parts:
            return None
        parts[:] = [sums.total(parts)]
        return parts[0]

    @contextlib.contextmanager
    def apart(self) -> Iterator[dict[Tensor, list[Any]]]:
        """Collect gradients separately, as those of one branch or one pass must be."""
        outer, self._parts = self._parts, defaultdict(list)
        try:
            yield self._parts
        finally:
            self._parts = outer

    def take(self, tensors: Iterable[Tensor]) -> dict[Tensor, list[Any]]:
        return {tensor: self._parts.pop(tensor) for tensor in tensors if tensor in self._parts}

    def visit(self, ops: Sequence[Operation], level: Collection[Construct] | None = None) -> None:
        """Send gradients back through `ops`, treating constructs outside `level` as one op each."""
        level = self._open if level is None else level
        units: dict[Any, list[Operation]] = {}
        unit_of = {op: _outermost(op, level) or op for op in ops}
        for op, unit in unit_of.items():
            units[unit] = units.pop(unit, [])  # a construct stands where its last op does
            units[unit].append(op)

        def earlier(unit: Any) -> Iterator[Any]:
            """An import, or rewiring, may have made these later."""
            sources = (tensor.op for op in units[unit] for tensor in regions.sources(op))
            return (unit_of[source] for source in sources if source in unit_of)

        for unit in reversed(list(in_order(units, earlier))):
            members = units[unit]
            if isinstance(unit, Cond):
                through_control.through_cond(self, unit, members, {*level, unit})
            elif isinstance(unit, Loop):
                through_control.through_loop(self, unit, members, {*level, unit})
            elif isinstance(unit, Replicas):
                raise LookupError(
                    f"No gradient defined through the replicated computation '{unit.name}'. Take "
                    "gradients inside it, and combine them with CrossShardOptimizer."
                )
            else:
                self._through_op(unit)

    def _through_op(self, op: Operation) -> None:
        with colocate_with(op) if self._colocate else contextlib.nullcontext():
            incoming = [self.gradient(output) for output in op.outputs]
            if all(gradient is None for gradient in incoming):
                return
            rule = registry.get_gradient_function(op)
            if rule is None:
                return
            with name_scope(op.name + "_grad"):
                incoming = [
                    sums.zeros_for(output)
                    if gradient is None
                    and output.dtype is not dtypes.resource
                    and sums.carries_gradient(output)
                    else gradient
                    for gradient, output in zip(incoming, op.outputs, strict=True)
                ]
                first_new = op.graph.version
                result = rule(op, *incoming)
                outgoing = list(result) if isinstance(result, list | tuple) else [result]
                if len(outgoing) != len(op.inputs):
                    raise ValueError(
                        f"Num gradients {len(outgoing)} generated for op '{op.name}' do not match "
                        f"num inputs {len(op.inputs)}"
                    )
                # Waiting for slices that may never be needed as such would have them computed.
                is_lazy = any(getattr(gradient, "as_dense", None) for gradient in outgoing)
                if self._gates(op) and not is_lazy and sum(g is not None for g in outgoing) > 1:
                    outgoing = self._gated(op, outgoing, first_new)
        for index, (tensor, gradient) in enumerate(zip(op.inputs, outgoing, strict=True)):
            if isinstance(gradient, Tensor) and tensor.dtype is not dtypes.resource:
                try:
                    gradient.set_shape(tensor.dims)
                except ValueError:
                    raise ValueError(
                        "Incompatible shapes between op input and calculated input gradient. "
                        f"Forward operation: {op.name}. Input index: {index}. Original input "
                        f"shape: {tensor.shape}. Calculated input gradient shape: {gradient.shape}"
                    ) from None
            self.add(tensor, gradient)

    def _gates(self, op: Operation) -> bool:
        """A backward loop needs no gates: nothing leaves it until all of it is done."""
        return self._gate and self._open.issuperset(regions.loops(op.region))

    def _gated(self, op: Operation, gradients: list[Any], first_new: int) -> list[Any]:
        """As `tf.tuple` gives them, but none waits for one that is unused and has no effect."""

        def new_sources(made: Operation) -> Iterator[Operation]:
            sources = [*(tensor.op for tensor in made.inputs), *made.control_inputs]
            return (source for source in sources if source._id >= first_new)

        def matters(tensor: Tensor, gradient: Any) -> bool:
            if tensor in self.relevant or not isinstance(gradient, Tensor):
                return gradient is not None
            made = reachable([gradient.op], new_sources)
            return any(each.definition.stateful or each.definition.calls_python for each in made)

        with name_scope("tuple"):
            gradients = [
                g if g is None else convert_to_tensor_or_indexed_slices(g) for g in gradients
            ]
            pairs = zip(op.inputs, gradients, strict=True)
            gate = basics.group(*(g for x, g in pairs if matters(x, g)))
            return [None if g is None else basics.with_dependencies([gate], g) for g in gradients]


def _outermost(op: Operation, level: Collection[Construct]) -> Construct | None:
    around = [op.construct, *(r.construct for r in regions.outward(op.region))]
    return next((c for c in reversed(around) if c is not None and c not in level), None)
