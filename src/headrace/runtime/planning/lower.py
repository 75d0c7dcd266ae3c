"""Turns pruned ops into nodes: variables become reads and cells, regions become If and While."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import Operation, Tensor, regions, registry
from headrace.graph.convert import Const
from headrace.graph.regions import Cond, Construct, Loop, Region, Replicas
from headrace.graph.storage import Storage, candidates, declared_by
from headrace.ops.control.history import History
from headrace.ops.control.loops import Enter, Exit
from headrace.ops.control.replicas import TPUReplicatedInput
from headrace.runtime.planning import trip_counts
from headrace.runtime.planning.binding import Choice, bind, chosen
from headrace.runtime.planning.ir import (
    Block,
    Call,
    Constants,
    If,
    Node,
    Read,
    Replicate,
    Temporary,
    Value,
    While,
    free_values,
)
from headrace.runtime.planning.order import order
from headrace.runtime.planning.repeats import Repeats
from headrace.runtime.state.cells import Cell

#: Where a node stands: the block's region (None at the top), and the node.
Place = tuple[Region | None, Node]
_FEW = 8


class Cells(Protocol):
    """Where ops keep their state: a session's `Store`, or those of a cluster's tasks."""

    def variable(self, storage: Storage) -> Cell: ...
    def own_state(self, op: Operation) -> Cell | None: ...


def lower(
    ops: Sequence[Operation],
    fetches: Sequence[Tensor],
    fed: Collection[Tensor],
    store: Cells,
    is_remote: Callable[[Operation, Cell], bool] = lambda user, cell: False,
) -> tuple[Block, Constants]:
    """A block whose results are the fetches, and the values of the constants in it.

    `is_remote` says whether an op runs on another task than the one that holds a variable.
    """
    for tensor in fed:
        if not tensor.graph.building_function and candidates(tensor):
            raise errors.InvalidArgumentError.of(
                f"'{tensor.name}' is the handle of a variable, and cannot be fed. To choose among "
                "variables, return their handles from a tf.cond."
            ).attach(tensor.op)
    lowering = _Lowering(fed, store, is_remote)
    for op in ops:
        lowering.add(op)
    return lowering.finish(fetches), lowering.constants


class _Lowering:
    def __init__(
        self, fed: Collection[Tensor], store: Cells, is_remote: Callable[[Operation, Cell], bool]
    ) -> None:
        self.fed, self.store, self.is_remote = fed, store, is_remote
        self.sent: dict[Tensor, Read] = {}
        self.constants: Constants = {}
        self.repeats = Repeats(fed)
        #: Tensors that are a ref variable itself, and so are read where they are used.
        self.aliases: dict[Tensor, Cell] = {}
        self.renamed: dict[Tensor, Value] = {}
        self.blocks: dict[Region | None, Block] = {None: Block()}
        self.constructs: dict[Construct, Any] = {}
        self.places: dict[Operation, Place] = {}
        self.homes: dict[Value, Region | None] = {}
        #: For each value that a loop's test and body begin with, the op that gives it.
        self.entries: dict[Value, Operation] = {}
        self.gates: dict[Operation, Node] = {}
        self.joints: dict[tuple[Any, ...], Node] = {}
        self.waits: list[tuple[Place, Operation]] = []

    def add(self, op: Operation) -> None:
        self.adding = op
        if op.construct is not None:
            self._add_boundary(op, op.construct)
            return
        definition = op.definition
        if definition is Const:
            if op.outputs[0] not in self.fed:
                self.constants[op.outputs[0]] = op.attrs["value"]
                self.repeats.note_constant(op)
            node = Node(op)
        elif op.outputs and (storage := declared_by(op.outputs[0])):
            node = Node(op)
            if op.outputs[0].dtype is dtypes.resource:
                self.constants[self._define(op.outputs[0], None)] = np.asarray(storage.number)
            else:
                self._alias(op.outputs[0], self.store.variable(storage))
        elif definition.defers_read and op.inputs[0] in self.aliases:
            node = Node(op)
            self._alias(op.outputs[0], self.aliases[op.inputs[0]])
            self._wait((op.region, node), op.inputs[0])
        elif definition.passes_on:
            node = Node(op)
            for source, output in zip(op.inputs, op.outputs, strict=True):
                value = self._use(source, (op.region, node), op)
                if output not in self.fed:
                    self.renamed[output] = value
        elif self.aliases.keys().isdisjoint(op.inputs) and (first := self.repeats.original(op)):
            node = Node(op)
            self.renamed.update(zip(op.outputs, first.outputs, strict=True))
            self.waits.append(((op.region, node), first))
        else:
            node = self._call(op)
        self._block(op.region).nodes.append(node)
        self._settle(op, (op.region, node))

    def _settle(self, op: Operation, place: Place) -> None:
        self.places[op] = place
        if op.control_inputs:
            self._wait_for_controls(place, op)

    def _wait_for_controls(self, place: Place, op: Operation) -> None:
        """The ops of one `control_dependencies` block share a node that waits for its many ops."""
        if len(op.control_inputs) > _FEW and op.construct is None:
            key, follower = (place[0], *op.control_inputs), place[1]
            is_new = key not in self.joints
            if is_new:
                self.joints[key] = Node(op)
                self._block(place[0]).nodes.append(self.joints[key])
            follower.after[self.joints[key]] = None
            if not is_new:
                return
            place = (place[0], self.joints[key])
        self.waits.extend((place, control) for control in op.control_inputs)

    def _alias(self, tensor: Tensor, cell: Cell) -> None:
        if tensor not in self.fed:
            self.aliases[tensor] = cell

    def _call(self, op: Operation) -> Node:
        variables, is_settled = {}, True
        for position in registry.positions(op, [*op.definition.reads, *op.definition.writes]):
            variables[position] = self._variables(op, position)
            is_settled &= len(variables[position]) == 1
        node = Call(op, state=self.store.own_state(op)) if is_settled else Node(op)
        place, operands = (op.region, node), list[Any]()
        for position, tensor in enumerate(op.inputs):
            if len(cells := variables.get(position, [])) == 1:
                self._wait(place, tensor)
                operands.append(cells[0][1])
            else:
                value = self._use(tensor, place, op)
                operands.append(Choice(value, cells) if cells else value)
        outputs = [self._define(t, op.region) for t in op.outputs if not t.dtype.is_ref]
        if not isinstance(node, Call):
            self._block(op.region).nodes.append(node)
            choice = chosen(op, operands, outputs)
            choice.after[node] = None
            return choice
        bind(node, operands).outputs = outputs
        for output in op.outputs:
            if output.dtype.is_ref:
                self._alias(output, next(iter(node.written)))
        return node

    def _variables(self, op: Operation, position: int) -> list[tuple[int, Cell]]:
        """Those that an input may be, with the numbers of their handles."""
        tensor = op.inputs[position]
        if tensor in self.aliases:
            return [(0, self.aliases[tensor])]
        if found := candidates(tensor):
            return sorted((storage.number, self.store.variable(storage)) for storage in found)
        raise errors.InvalidArgumentError.of(
            f"Input {position} must be a variable, but '{tensor.name}' is fed, or is only the "
            "value of one. Use the variable itself."
        ).attach(op)

    def _define(self, tensor: Tensor, region: Region | None) -> Value:
        value: Value = tensor
        if tensor in self.fed:
            value = Temporary(tensor.dtype, tensor.dims)
        elif tensor.dtype is dtypes.resource and candidates(tensor):
            value = self.renamed[tensor] = Temporary(dtypes.int64, tensor.dims)
        self.homes[value] = region
        return value

    def _wait(self, place: Place, tensor: Tensor) -> None:
        if tensor not in self.fed:
            self.waits.append((place, tensor.op))

    def _use(self, tensor: Tensor, place: Place, user: Operation) -> Value:
        """The value of `tensor` for the node at `place`, which then waits for it."""
        region, node = place
        if tensor not in self.aliases:
            self._wait(place, tensor)
            value = self.renamed.get(tensor, tensor)
            if self.constructs:
                self._export(value, region)
            return value
        cell = self.aliases[tensor]
        if self.is_remote(user, cell):
            return self._send(tensor, cell, place)
        value = Temporary(cell.dtype, tensor.dims)
        read = Read(user, outputs=[value], cells={cell: None})
        # The read is ready when its user is, and so runs before any write that need not precede.
        self._wait((region, read), tensor)
        if isinstance(node, Call):
            read.after[self._gate(user)] = None
        else:
            self._wait_for_controls((region, read), user)
        self._block(region).nodes.append(read)
        self.homes[value] = region
        node.after[read] = None
        return value

    def _send(self, tensor: Tensor, cell: Cell, place: Place) -> Value:
        """A variable crosses to other tasks once, where `tensor` stands, as in TensorFlow."""
        home = tensor.op.region
        if tensor not in self.sent:
            value = Temporary(cell.dtype, tensor.dims)
            self.sent[tensor] = read = Read(tensor.op, outputs=[value], cells={cell: None})
            self._wait((home, read), tensor)
            self._block(home).nodes.append(read)
            self.homes[value] = home
        read = self.sent[tensor]
        self._link(place, (home, read))
        self._export(read.outputs[0], place[0])
        return read.outputs[0]

    def _gate(self, op: Operation) -> Node:
        """A node that is done when `op` is ready. Its reads share one, as they may be many."""
        if op not in self.gates:
            place = (op.region, self.gates.setdefault(op, Node(op)))
            self._block(op.region).nodes.append(place[1])
            for tensor in op.inputs:
                self._wait(place, tensor)
            self._wait_for_controls(place, op)
        return self.gates[op]

    def _export(self, value: Value, region: Region | None, is_saved: bool = False) -> None:
        """Bring `value` out of the branches, and the loop test, that `region` is not in."""
        home = self.homes.get(value)
        if home is None or home is region:
            return
        around = list(regions.outward(region))
        holding = {_condition(r) for r in around}
        for inner in regions.outward(home):
            node = self.constructs[inner.construct]
            if inner in around:
                return
            if isinstance(inner.construct, Cond):
                node.exports[inner.construct.branches.index(inner)][value] = None
                node.leaks |= not is_saved and _condition(inner) not in holding
            elif isinstance(inner.construct, Replicas):
                raise errors.InvalidArgumentError.of(
                    f"A tensor of the replicated computation '{inner.construct.name}' is used "
                    "outside it, where it has a value for each replica. Return it instead."
                ).attach(value.op if isinstance(value, Tensor) else node.op)
            else:
                if value not in node.current and value not in node.shared:
                    node.shared.append(value)
                return

    def _block(self, region: Region | None) -> Block:
        if region is not None and region not in self.blocks:
            self._construct(region.construct)
        return self.blocks[region]

    def _construct(self, construct: Construct) -> Any:
        if construct not in self.constructs:
            node: Node
            if isinstance(construct, Cond):
                node = If(construct.predicate.op)
            elif isinstance(construct, Loop):
                op = self.adding if construct.predicate is None else construct.predicate.op
                node = While(op, finite=construct.forward is not None)
            else:
                node = Replicate(self.adding, count=construct.count)
            self.blocks.update(zip(construct.regions, node.blocks, strict=True))
            self.constructs[construct] = node
            self._block(construct.parent).nodes.append(node)
        return self.constructs[construct]

    def _add_boundary(self, op: Operation, construct: Construct) -> None:
        node, parent = self._construct(construct), construct.parent
        self._settle(op, (parent, node))
        if isinstance(construct, Cond):
            node.op = op
            node.merged.append(self._define(op.outputs[0], parent))
            for branch, tensor in zip(construct.branches, op.inputs, strict=True):
                self.blocks[branch].results.append(self._result(tensor, branch, op))
        elif isinstance(construct, Replicas):
            if op.definition is TPUReplicatedInput:
                node.given.append([self._use(tensor, (parent, node), op) for tensor in op.inputs])
                node.current.append(self._define(op.outputs[0], construct.body))
            else:
                node.body.results.append(self._result(op.inputs[0], construct.body, op))
                node.outputs += [self._define(output, parent) for output in op.outputs]
        elif op.definition is Enter:
            node.initial.append(self._use(op.inputs[0], (parent, node), op))
            node.current.append(self._define(op.outputs[0], construct.test))
            node.final.append(Temporary(node.current[-1].dtype, None))
            self.entries[node.current[-1]] = op
        elif op.definition is Exit:
            node.op, current = op, self.renamed.get(op.inputs[0], op.inputs[0])
            node.final[node.current.index(current)] = self._define(op.outputs[0], parent)
        else:
            node.histories.append(self._define(op.outputs[0], parent))

    def _result(self, tensor: Tensor, region: Region, user: Operation) -> Value:
        end = Node(user)
        self.blocks[region].nodes.append(end)
        if user.definition is History and tensor not in self.aliases:
            self._wait((region, end), tensor)
            value = self.renamed.get(tensor, tensor)
            self._export(value, region, is_saved=True)
            return value
        return self._use(tensor, (region, end), user)

    def finish(self, fetches: Sequence[Tensor]) -> Block:
        for construct, node in self.constructs.items():
            if isinstance(construct, Cond):
                place = (construct.parent, node)
                node.predicate = self._use(construct.predicate, place, construct.predicate.op)
            elif isinstance(construct, Loop):
                self._close_loop(construct, node)
        top = self.blocks[None]
        last_reads = []
        for tensor in fetches:
            if tensor in self.aliases:
                cell = self.aliases[tensor]
                value: Value = Temporary(cell.dtype, tensor.dims)
                last_reads.append(Read(tensor.op, outputs=[value], cells={cell: None}))
            else:
                value = self.renamed.get(tensor, tensor)
                self._export(value, None)
            top.results.append(value)
        for place, op in self.waits:
            if op in self.places:
                self._link(place, self.places[op])
        self._complete(top, last_reads)
        return top

    def _close_loop(self, loop: Loop, node: While) -> None:
        for enter in map(self.entries.__getitem__, node.current):
            if (following := loop.variable(enter).next) is None:
                raise errors.InvalidArgumentError.of("The loop is still being built.").attach(enter)
            node.body.results.append(self._result(following, loop.body, enter))
        for history in node.histories:
            assert isinstance(history, Tensor)
            node.body.results.append(self._result(history.op.inputs[0], loop.body, history.op))
        assert loop.predicate is not None
        node.test.results.append(self._result(loop.predicate, loop.test, loop.predicate.op))

    def _link(self, user: Place, needed: Place) -> None:
        """Order the two nodes, or those around them that share a block."""
        if user[0] is not needed[0]:
            around = dict(self._enclosing(needed))
            user = next(place for place in self._enclosing(user) if place[0] in around)
            needed = (user[0], around[user[0]])
        if user[1] is not needed[1]:
            user[1].after[needed[1]] = None

    def _enclosing(self, place: Place) -> list[Place]:
        outer = [(r.parent, self.constructs[r.construct]) for r in regions.outward(place[0])]
        return [place, *outer]

    def _complete(self, block: Block, last: Sequence[Node] = ()) -> None:
        """Work out what each If and While takes, gives and touches, and order the block."""
        for node in block.nodes:
            if isinstance(node, If):
                node.outputs = [*node.merged, *node.exports[0], *node.exports[1]]
                self._summarise(node, [node.predicate], [])
            elif isinstance(node, While):
                node.test.results += node.shared
                node.outputs = node.final + node.histories
                self._summarise(node, node.initial, node.current + node.shared)
                trip_counts.find_limits(node, self.constants)
            elif isinstance(node, Replicate):
                self._summarise(node, [v for values in node.given for v in values], node.current)
        block.nodes = order(block.nodes, last)

    def _summarise(self, node: Node, taken: list[Value], own: list[Value]) -> None:
        used = [value for value in taken if value not in self.constants]
        for block in node.blocks:
            self._complete(block)
            free = free_values(block.nodes, block.results, self.constants)
            used += [value for value in free if value not in own]
            for inner in block.nodes:
                node.cells.update(inner.cells)
                node.written.update(inner.written)
        node.inputs = list(dict.fromkeys(used))


def _condition(region: Region) -> Any:
    """Branches on the same predicate are taken together, as a cond and its gradient are."""
    construct = region.construct
    if isinstance(construct, Cond):
        return construct.predicate, construct.branches.index(region)
    return region
