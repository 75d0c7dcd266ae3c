"""The work that lazy arrays note. A node's result is contiguous, and an array is a view of one."""

from __future__ import annotations

import contextvars
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from headrace.native.lazy.sizes import Symbols, same

Shape = tuple[Any, ...]
_numbers = itertools.count()


@dataclass
class Trace:
    symbols: Symbols = field(default_factory=Symbols)
    #: Nodes by what they compute, so that each is made once.
    made: dict[Any, Node] = field(default_factory=dict)
    #: Flags that must all hold, or the program gives up.
    checks: list[View] = field(default_factory=list)
    #: Whatever the caller would have the next nodes remember.
    origin: Any = None
    #: Whether to do without the faster methods that add a check.
    is_direct: bool = False


trace: contextvars.ContextVar[Trace] = contextvars.ContextVar("trace")


def packed(shape: Shape) -> Shape:
    """The steps of a contiguous array. Along an axis of size one a step is always zero."""
    steps, step = [], 1
    for size in reversed(shape):
        steps.append(0 if same(size, 1) else step)
        step = step * size
    return tuple(steps[::-1])


def alike(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


class View(NamedTuple):
    """Its steps and its offset count elements."""

    node: Node
    shape: Shape
    steps: Shape
    offset: Any = 0

    @property
    def is_packed(self) -> bool:
        return alike(self.steps, packed(self.shape))

    def covers(self, node: Node) -> bool:
        """Whether it is all of that node's result, in order, in whatever shape."""
        is_in_order = self.node is node and same(self.offset, 0) and self.is_packed
        return is_in_order and same(math.prod(self.shape), math.prod(node.shape))

    @property
    def is_whole(self) -> bool:
        """Whether it is its node's result, as that is."""
        node = self.node
        return (
            same(self.offset, 0) and alike(self.shape, node.shape) and alike(self.steps, node.steps)
        )


class Node:
    inputs: Sequence[View] = ()
    #: Nodes that must be done first, though their results are not inputs.
    after: Sequence[Node] = ()

    def __init__(self, dtype: np.dtype, shape: Shape) -> None:
        self.dtype, self.shape, self.steps = dtype, shape, packed(shape)
        self.number, self.origin = next(_numbers), trace.get().origin
        #: The node whose memory holds its result.
        self.owner: Node = self

    @property
    def whole(self) -> View:
        return View(self, self.shape, self.steps)


class Given(Node):
    """An array that each call is given."""


class Constant(Node):
    """Its array may hold sizes, as objects."""

    def __init__(self, array: np.ndarray, dtype: np.dtype) -> None:
        super().__init__(dtype, array.shape)
        self.array = array


class Counting(Node):
    """Each element is its own offset, so it needs no memory."""


class Map(Node):
    """An operation on each element of its inputs, which have its shape."""

    def __init__(self, operation: str, dtype: np.dtype, inputs: Sequence[View]) -> None:
        super().__init__(dtype, inputs[0].shape)
        self.operation, self.inputs, self.target = operation, inputs, self.whole

    def into(self, target: View) -> Map:
        self.owner, self.target = target.node.owner, target
        return self


class Reduce(Node):
    """Combines its input into `initial`, which has size one along `axes`, and is its alone."""

    def __init__(self, operation: str, source: View, axes: tuple[int, ...], initial: Node) -> None:
        super().__init__(initial.dtype, initial.shape)
        self.operation, self.inputs, self.axes = operation, [source], axes
        self.owner, self.after = initial, [initial]
        self.target = View(self, source.shape, self.steps)


class Joined(Node):
    """Its memory is filled by the nodes that it comes after."""


class Padded(Joined):
    """Zeros round `source`. A kernel that pads by itself needs only that."""

    def __init__(self, source: View, widths: Sequence[tuple[Any, Any]]) -> None:
        pairs = zip(source.shape, widths, strict=True)
        super().__init__(source.node.dtype, tuple(size + sum(pair) for size, pair in pairs))
        self.source, self.widths = source, widths


class Call(NamedTuple):
    """`task(words, start, stop)`, for all of `range(count)`."""

    task: Any
    count: Any
    work: Any
    #: A view stands for its address, and so does a `Later`, as the task too.
    words: Sequence[Any]
    #: Pairs of nodes. The first may take the memory of the second, if that is not needed again.
    heirs: Sequence[tuple[Node, Node]] = ()


class Kernel(Node):
    """`plan(result)` gives its call."""

    #: If the call ends with a sequel (see `loops.follow`), the rows and columns of its result.
    matrix: Shape | None = None

    def __init__(
        self, dtype: np.dtype, shape: Shape, inputs: Sequence[View], plan: Callable[[View], Call]
    ) -> None:
        super().__init__(dtype, shape)
        self.inputs, self.plan = inputs, plan


class Row(Node):
    """A row of an array that the program never changes, where that lies. The index is clipped."""

    def __init__(self, table: Given, index: View) -> None:
        super().__init__(table.dtype, table.shape[1:])
        self.inputs = [table.whole, index]


class Check(Node):
    """The program gives up unless its one input is true."""

    def __init__(self, flag: View) -> None:
        super().__init__(flag.node.dtype, ())
        self.inputs = [flag]
