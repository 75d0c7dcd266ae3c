"""Any `kernel`, as a node of a lazy program."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from headrace.native import code, compiler, memory
from headrace.native.kernels import kernel
from headrace.native.launching import Launcher
from headrace.native.lazy import building, views
from headrace.native.lazy.arrays import Array, view_of
from headrace.native.lazy.nodes import Joined, Kernel, Node, View


@functools.cache
def _task(task: kernel, kinds: tuple[Any, ...], options: tuple[Any, ...], inputs: int) -> int:
    """The words begin with the addresses of the inputs, and of a flag that a failure clears."""

    def write(function: code.Function) -> None:
        failure = task.write(kinds, dict(options), function, first=inputs + 1)
        if failure is not None:
            with code.when(failure):
                memory.at(memory.arguments()[inputs], code.BYTE)[0] = 0

    return compiler.compiled(write)


class LazyLauncher(Launcher):
    """No kernel fails here. Each adds a flag to `checks`, and must be safe on any elements."""

    def __init__(self, checks: list[View]) -> None:
        self._checks, self._unfilled = checks, set[Node]()

    def empty(self, shape: tuple[Any, ...], dtype: Any) -> Array:
        self._unfilled.add(node := Joined(np.dtype(dtype), shape))
        return Array(node.whole)

    def zeros(self, shape: tuple[Any, ...], dtype: Any) -> Array:
        return self.full(shape, 0, dtype)

    def full(self, shape: tuple[Any, ...], value: Any, dtype: Any) -> Array:
        whole = (made := self.empty(shape, dtype)).view_
        whole.node.after = [
            building.copied(views.broadcast(view_of(value, dtype), shape)).into(whole)
        ]
        return made

    def contiguous(self, array: Any) -> Array:
        return Array(building.contiguous(view_of(array)))

    def spread(self, task: kernel, count: Any, work: Any, *arguments: Any, **options: Any) -> int:
        given = [each.view_ for each in arguments if type(each) is Array]
        filled = [view.node for view in given if view.node in self._unfilled]
        inputs = [view for view in given if view.node not in self._unfilled]
        kinds = tuple(each.dtype if type(each) is Array else int for each in arguments)
        words = [
            word
            for each in arguments
            for word in ((each.view_, math.prod(each.shape)) if type(each) is Array else [each])
        ]

        def plan() -> Any:
            return _task(task, kinds, tuple(options.items()), len(inputs)), count, work, words

        flag, node = building.copied(view_of(True)), Kernel(code.BOOL, (), inputs, plan)
        node.owner, node.after = flag, [flag, *(first for each in filled for first in each.after)]
        for each in filled:
            each.after = [node]
        self._unfilled.clear()
        self._checks.append(node.whole)
        return 0
