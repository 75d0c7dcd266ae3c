"""The branches, loops and replicated computations that ops are in.

The graph stays flat: an op only records its region, and may use the tensors of enclosing regions
directly. The planner forms structured control flow after it has pruned.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headrace.base import limits
from headrace.base.walking import reachable

if TYPE_CHECKING:
    from headrace.graph.operation import Operation
    from headrace.graph.tensor import Tensor

#: The attributes of ops that must compile, and of those that are compiled on their first run.
COMPILE_ATTR, JIT_ATTR = "_xla_compile_id", "_XlaCompile"


@dataclass(eq=False)
class Region:
    """One branch of a cond, the test or the body of a loop, or what each replica runs."""

    construct: Construct

    @property
    def parent(self) -> Region | None:
        return self.construct.parent


@dataclass(eq=False)
class Cond:
    name: str
    parent: Region | None
    predicate: Tensor
    #: Each has the inputs (false branch's result, true branch's result).
    merges: list[Operation] = field(default_factory=list)

    def __post_init__(self) -> None:
        _check_nesting(self)
        self.regions = self.branches = (Region(self), Region(self))  # indexed by the predicate


@dataclass(eq=False)
class LoopVariable:
    """`enter` takes the initial value and gives the current one; `exit` gives the last."""

    enter: Operation
    next: Tensor | None = None
    exit: Operation | None = None


@dataclass(eq=False)
class Loop:
    name: str
    parent: Region | None
    back_prop: bool = True
    predicate: Tensor | None = None
    variables: list[LoopVariable] = field(default_factory=list)
    #: For a loop that computes another's gradient: that loop, and how to read its tensors.
    forward: Loop | None = None
    recall: Callable[[Tensor], Tensor] | None = None

    def __post_init__(self) -> None:
        _check_nesting(self)
        self.regions = self.test, self.body = Region(self), Region(self)

    def variable(self, enter: Operation) -> LoopVariable:
        return next(variable for variable in self.variables if variable.enter is enter)


@dataclass(eq=False)
class Replicas:
    """One body, which runs `count` times side by side."""

    name: str
    parent: Region | None
    count: int
    predicate = None

    def __post_init__(self) -> None:
        self.body = Region(self)
        self.regions = (self.body,)


Construct = Cond | Loop | Replicas


def outward(region: Region | None) -> Iterator[Region]:
    """`region` and those around it, innermost first."""
    while region is not None:
        yield region
        region = region.parent


def _check_nesting(construct: Construct) -> None:
    if sum(1 for _ in outward(construct.parent)) >= limits.NESTING:
        raise ValueError(
            f"Conds and loops may nest {limits.NESTING} deep, and '...{construct.name[-60:]}' is "
            "deeper. For a chain of conds use tf.case, and for recursion tf.while_loop."
        )


def loops(region: Region | None) -> Iterator[Loop]:
    return (r.construct for r in outward(region) if isinstance(r.construct, Loop))


def sources(op: Operation) -> Iterator[Tensor]:
    """What the op's results are from: its inputs and, for a loop's variable, its next value."""
    yield from op.inputs
    if isinstance(op.construct, Loop) and op.region is op.construct.test:
        following = op.construct.variable(op).next
        if following is not None:
            yield following


def needs(op: Operation) -> Iterator[Tensor]:
    """Its sources, and the predicates that decide whether it runs."""
    yield from sources(op)
    if op.region or op.construct:
        for construct in (op.construct, *(r.construct for r in outward(op.region))):
            if construct and construct.predicate is not None:
                yield construct.predicate


def upstream(ops: Iterable[Operation], given: Container[Tensor] = ()) -> Iterator[Operation]:
    """These ops, and those that they need or wait for when some tensors are given."""
    followed: set[tuple[Operation, ...]] = set()  # the ops of a block all wait for the same

    def earlier(op: Operation) -> list[Operation]:
        tensors = needs(op) if op.region or op.construct else op.inputs
        makers = [tensor.op for tensor in tensors if tensor not in given]
        if not op.control_inputs or (controls := tuple(op.control_inputs)) in followed:
            return makers
        followed.add(controls)
        return makers + runnable(controls, given)

    return reachable(ops, earlier)


def runnable(ops: Iterable[Operation], given: Container[Tensor]) -> list[Operation]:
    """To wait for a placeholder is to wait for its feed. Any other op runs even when fed."""
    return [op for op in ops if not (op.definition.is_placeholder and op.outputs[0] in given)]


def closed_loop(tensor: Tensor, region: Region | None) -> Loop | None:
    """The loop that `tensor` is in, if `region` is outside it."""
    if tensor.op.region is None or tensor.op.region is region:
        return None
    loop = next(loops(tensor.op.region), None)
    return None if loop is None or loop in loops(region) else loop


def reach(tensor: Tensor, region: Region | None, user: str) -> Tensor:
    """What an op in `region` reads in order to use `tensor`."""
    loop = closed_loop(tensor, region)
    if loop is None:
        return tensor
    for backward in loops(region):
        if backward.forward is loop and backward.recall:
            return backward.recall(tensor)
    raise ValueError(
        f"Cannot use '{tensor.op.name}' as input to '{user}' because '{tensor.op.name}' is in a "
        f"while loop ('{loop.name}'). Return it as a loop variable, or write it to a TensorArray."
    )
