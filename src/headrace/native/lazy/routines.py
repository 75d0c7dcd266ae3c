"""Any `kernel`, as a node of a lazy program."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.native import code, compiler, memory
from headrace.native.kernels import Later, kernel
from headrace.native.launching import Launcher
from headrace.native.lazy import building, views
from headrace.native.lazy.arrays import Array, view_of
from headrace.native.lazy.nodes import Call, Joined, Kernel, Node, View, trace


def _task(task: kernel, kinds: tuple[Any, ...], options: tuple[Any, ...]) -> int:
    """The first word is the address of a flag, which a failure clears."""

    def write(function: code.Function) -> None:
        failure = task.write(kinds, dict(options), function, first=1)
        if task.may_fail:
            with code.when(failure):
                memory.at(memory.arguments()[0], code.BYTE)[0] = 0

    return compiler.compiled(write)


class LazyLauncher(Launcher):
    """No kernel fails here. One that may adds a check, and must be safe on any elements."""

    def __init__(self) -> None:
        self._unfilled = set[Node]()

    def empty(self, shape: tuple[Any, ...], dtype: Any) -> Array:
        self._unfilled.add(node := Joined(np.dtype(dtype), shape))
        return Array(node.whole)

    def zeros(self, shape: tuple[Any, ...], dtype: Any) -> Array:
        return self.full(shape, 0, dtype)

    def full(self, shape: tuple[Any, ...], value: Any, dtype: Any) -> Array:
        whole = (made := self.empty(shape, dtype)).view_
        everywhere = views.broadcast(view_of(value, dtype), shape)
        whole.node.after = [building.copied(everywhere).into(whole)]
        return made

    def contiguous(self, array: Any) -> Array:
        return Array(building.contiguous(view_of(array)))

    def distinct(self, array: Any) -> Array:
        return Array(building.copied(view_of(array)).whole)

    def spread(self, task: kernel, count: Any, work: Any, *arguments: Any, **options: Any) -> int:
        given = [each.view_ for each in arguments if type(each) is Array]
        filled = [view.node for view in given if view.node in self._unfilled]
        inputs = [view for view in given if view.node not in self._unfilled]
        kinds = tuple(each.dtype if type(each) is Array else int for each in arguments)
        words = list[Any]()
        for each in arguments:
            words += [each.view_, math.prod(each.shape)] if type(each) is Array else [each]

        def plan(flag: View) -> Call:
            address = Later(_task, (task, kinds, tuple(options.items())))
            return Call(address, count, work, [flag if task.may_fail else 0, *words])

        node = Kernel(code.BOOL, (), inputs, plan)
        node.after = [first for each in filled for first in each.after]
        if task.may_fail:
            node.owner = building.copied(view_of(True))
            node.after.append(node.owner)
            trace.get().checks.append(node.whole)
        for each in filled:
            each.after = [node]
        self._unfilled.clear()
        return 0
