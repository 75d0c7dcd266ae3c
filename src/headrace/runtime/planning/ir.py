"""What the planner hands to the executors: ordered nodes, with structured control flow.

Values are named by the graph's tensors, or by a `Temporary`. At run time each is an array, a
list (for dtype `variant`), or None: dead, because its branch was not taken. A variable's handle
is an int64, its `Storage.number`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims
from headrace.graph import Operation, Tensor
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.devices import HOST, Backing
from headrace.runtime.state.run import Run


@dataclass(eq=False)
class Temporary:
    """A value that has no tensor, such as what one op read from a variable."""

    dtype: DType
    dims: Dims


Value = Tensor | Temporary
Constants = dict[Value, Any]


@dataclass(eq=False)
class Node:
    """A step of a plan. A plain `Node` computes nothing: it only passes ordering on."""

    op: Operation
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    #: The nodes of the same block that must run first.
    after: dict[Node, None] = field(default_factory=dict)
    #: All the state that it touches, and the part of that which it changes.
    cells: dict[Cell, None] = field(default_factory=dict)
    written: dict[Cell, None] = field(default_factory=dict)
    #: Where it is compiled for; None for a cond or loop that spans devices.
    device: Backing | None = HOST
    #: Whether the program chose that device.
    is_pinned: bool = False

    @property
    def blocks(self) -> tuple[Block, ...]:
        return ()

    @property
    def writes_variables(self) -> bool:
        return bool(self.written) and any(not cell.private for cell in self.written)

    @property
    def is_inert(self) -> bool:
        return type(self) is Node


@dataclass(eq=False)
class Read(Node):
    """Takes the current value of its one cell."""


@dataclass(eq=False)
class Call(Node):
    """Runs the kernel of `op`."""

    #: For each input of the op, its value or its variable.
    operands: list[Value | Cell] = field(default_factory=list)
    state: Cell | None = None
    #: The variables that its stage writes more than once, and this node for the last time.
    completes: list[Cell] = field(default_factory=list)

    @property
    def is_pure(self) -> bool:
        return not self.op.definition.stateful

    def at(self, positions: Iterable[int]) -> list[Value]:
        return [v for v in (self.operands[p] for p in positions) if not isinstance(v, Cell)]


@dataclass(eq=False)
class Action(Node):
    """Work of the runtime's own, on the host and beside `op`: `function(run, *inputs)`."""

    function: Callable[..., list[Any]] = field(kw_only=True)


@dataclass(eq=False)
class Block:
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class If(Node):
    """Gives `merged` from the taken branch's results. Other outputs are `exports`."""

    predicate: Any = None
    branches: tuple[Block, Block] = field(default_factory=lambda: (Block(), Block()))
    merged: list[Value] = field(default_factory=list)
    #: For each branch, its own values that are used outside it.
    exports: tuple[dict[Value, None], ...] = field(default_factory=lambda: ({}, {}))
    #: Whether an export is used where its branch may not have been taken.
    leaks: bool = False
    #: If set, the predicate is a variable's handle, and holds if its number is at least this.
    least: int | None = None

    def condition(self, predicate: Any) -> Any:
        return predicate if self.least is None else predicate >= self.least

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.branches


class Limit(NamedTuple):
    """Part of a loop's test: a variable that moves by `step` is compared with a value."""

    variable: int
    comparison: str
    bound: Value
    step: int


@dataclass(eq=False)
class While(Node):
    """The test gives the predicate and then `shared`; the body gives `next` and then `saved`."""

    test: Block = field(default_factory=Block)
    body: Block = field(default_factory=Block)
    initial: list[Value] = field(default_factory=list)
    current: list[Value] = field(default_factory=list)
    final: list[Value] = field(default_factory=list)
    #: Values of the test that the body uses.
    shared: list[Value] = field(default_factory=list)
    #: One for each saved value: what it was on every pass, for the backward loop.
    histories: list[Value] = field(default_factory=list)
    #: By how much each counter among the variables moves on a pass.
    steps: dict[int, int] = field(default_factory=dict)
    limits: list[Limit] = field(default_factory=list)
    #: Whether the limits are the whole test.
    counted: bool = False
    #: Whether it is known to end, as a backward loop is.
    finite: bool = False
    #: If set, the most passes to make.
    fuel: Value | None = None

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.test, self.body


@dataclass(eq=False)
class Replicate(Node):
    """Runs `body` once for each replica. Its outputs are each result's `count` values in turn."""

    count: int = 1
    body: Block = field(default_factory=Block)
    #: For each of the body's inputs, `current`, its value in every replica.
    given: list[list[Value]] = field(default_factory=list)
    current: list[Value] = field(default_factory=list)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


def gives_variable(node: Node) -> bool:
    """Whether its output is the whole value of its one cell."""
    return type(node) is Read or (isinstance(node, Call) and node.op.definition.gives_variable)


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node, each after the nodes inside it."""
    for node in nodes:
        for block in node.blocks:
            yield from walk(block.nodes)
        yield node


def free_values(
    nodes: Iterable[Node], results: Iterable[Value], constants: Constants
) -> list[Value]:
    """What the nodes and results need from outside."""
    made: set[Value] = set()
    used: dict[Value, None] = {}
    for node in nodes:
        for value in node.inputs:
            used[value] = None
        made.update(node.outputs)
    used.update(dict.fromkeys(results))
    return [value for value in used if value not in made and value not in constants]


class Runner(Protocol):
    """Computes `outputs` from the values of `inputs`."""

    inputs: list[Value]
    outputs: list[Value]

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]: ...


class Untraceable(Exception):
    """A node cannot be part of a compiled program, for these shapes or at all."""

    def __init__(self, reason: str, is_benign: bool = False) -> None:
        super().__init__(reason)
        #: Whether its parts still compile, so that a compiled region need not refuse it.
        self.is_benign = is_benign
        self.culprit: Node | None = None
        #: The node of the segment that is, or holds, the culprit.
        self.node: Node | None = None


def truth(predicate: Any, node: Node) -> bool:
    if predicate.size != 1:
        raise errors.InvalidArgumentError.of(
            f"The predicate must be a scalar, but it has shape {list(predicate.shape)}. Reduce it "
            "with tf.reduce_all or tf.reduce_any, or select elements with tf.where."
        ).attach(node.op)
    return bool(predicate)
