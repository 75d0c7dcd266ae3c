"""What kernels are given while they are fused: lazy arrays, checks, and variables."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.graph import Namespace
from headrace.graph.kernels import Array
from headrace.native import elementwise
from headrace.native.lazy import arrays, building, library
from headrace.native.lazy.nodes import trace
from headrace.native.lazy.sizes import Unsupported
from headrace.runtime.state.cells import Cell

_OPERATIONS = {"set": None, "add": "add", "mul": "multiply", "min": "minimum", "max": "maximum"}


class LazyNamespace(Namespace):
    traced = is_lazy = True
    platform = "native"
    special = types.SimpleNamespace(
        **{name: functools.partial(library.special, name) for name in elementwise.SPECIAL}
    )
    embedded = staticmethod(library.embedded)

    def __init__(self) -> None:
        self.checks = trace.get().checks
        #: The current value of each variable.
        self.variables: dict[Cell, Array] = {}

    def __getattr__(self, name: str) -> Any:
        value = self.__dict__[name] = library.lookup(name)
        return value

    def known(self, sizes: Any, dtype: Any) -> Array:
        return arrays.Array(building.constant(np.array(sizes, object), np.dtype(dtype)))

    def is_known(self, array: Array) -> bool:
        return not isinstance(array, arrays.Array) or array.is_known

    def check(self, ok: Array, describe: str | Callable[..., str], *details: Array) -> None:
        """Once it has failed, the plain kernels run, and they give the message."""
        if not self.is_known(ok):
            self.checks.append(arrays.view_of(ok, bool))
        elif not ok:
            raise Unsupported("a check fails")

    def is_worth_ordering(self, variable: Array) -> bool:
        return False

    def scatter(self, array: Array, index: Any, updates: Array, mode: str = "set") -> Array:
        return library.scatter(array, index, updates, _OPERATIONS[mode])


class LazyRef:
    initialized = True

    def __init__(self, xp: LazyNamespace, cell: Cell) -> None:
        self._xp, self._cell, self.dtype = xp, cell, cell.dtype

    @property
    def shape(self) -> Sequence[Any]:
        return self.read().shape

    def read(self) -> Array:
        return self._xp.variables[self._cell]

    def write(self, value: Array) -> None:
        if value.shape != self.shape:
            raise Unsupported("a variable takes another shape")
        self._xp.variables[self._cell] = library.full(self.shape, value, self.dtype.numpy)

    def scatter(self, index: Any, updates: Array, mode: str = "set") -> None:
        self.write(self._xp.scatter(self.read(), index, updates, mode))
