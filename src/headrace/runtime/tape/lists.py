"""Lists and histories inside a generated loop. A pass reads and writes single elements."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from headrace.graph import Array, Namespace
from headrace.native.lazy import arrays, building
from headrace.native.lazy.sizes import Unsupported
from headrace.ops.control.list_values import ElementShape, TracedList


def _row(table: Any, index: Array) -> Array:
    return arrays.Array(building.row(table.view_.node, arrays.view_of(index)))


@dataclasses.dataclass(frozen=True)
class LazyHistory:
    value: Any
    is_stacked: bool

    def at(self, xp: Namespace, index: Array) -> Array:
        return _row(self.value, index) if self.is_stacked else self.value


@dataclasses.dataclass(frozen=True)
class LazyList:
    """A gradient keeps what is added to it as `terms`, until it meets the running total."""

    is_gradient: bool = True
    #: None until the shape of an element is known.
    rows: Any = None
    #: Which elements were written, if the loop changes it.
    mask: Any = None
    #: Gives the rows, for elements like one.
    first_rows: Callable[[Array], Array] | None = None
    terms: tuple[tuple[Array, Array], ...] = ()
    grows: bool = True

    def counted(self, xp: Any) -> Array:
        if self.grows:
            raise Unsupported("the size of the list varies")
        return arrays.Array(
            arrays.view_of((self.rows if self.mask is None else self.mask).shape[0])
        )

    def zeros(self) -> LazyList:
        return LazyList()

    def read(self, xp: Namespace, index: Array, shape: ElementShape, dtype: Any) -> Array:
        if index.ndim or self.terms:
            raise Unsupported("the list is read whole")
        if self.rows is None:
            if shape is None or self.mask is not None or not self.is_gradient:
                raise Unsupported("nothing has been written")
            return xp.zeros(shape, dtype)
        xp.check((index >= 0) & (xp.asarray(index) < self.rows.shape[0]), "")
        if self.mask is None:
            return _row(self.rows, index)
        xp.check(xp.take(self.mask, index, 0, mode="clip") | self.is_gradient, "")
        return xp.take(self.rows, index, 0, mode="clip")

    def written(self, xp: Namespace, indices: Array, rows: Array) -> LazyList:
        if indices.shape != (1,):
            raise Unsupported("many elements are written")
        xp.check(~xp.take(self.mask, indices[0], 0, mode="clip"), "")
        return self._with(xp, indices, rows, "set")

    def _with(self, xp: Namespace, indices: Array, rows: Array, mode: str) -> LazyList:
        assert self.first_rows
        table = self.first_rows(rows) if self.rows is None else self.rows
        if table.shape[1:] != rows.shape[1:]:
            raise Unsupported("the elements differ in shape")
        is_inside = (indices >= 0) & (xp.asarray(indices) < table.shape[0])
        xp.check(xp.all(is_inside | ((indices == -1) & (mode == "add"))), "")
        mask = xp.scatter(self.mask, indices, True)
        return dataclasses.replace(self, rows=xp.scatter(table, indices, rows, mode), mask=mask)

    def added(self, xp: Namespace, indices: Array, rows: Array) -> LazyList:
        if self.mask is not None:
            return self._with(xp, indices, rows, "add")
        return dataclasses.replace(self._as_terms(), terms=(*self.terms, (indices, rows)))

    def plus(self, xp: Namespace, other: LazyList) -> LazyList:
        total, part = (other, self) if other.mask is not None else (self, other)
        for indices, rows in part._as_terms().terms:
            total = total.added(xp, indices, rows)
        return total

    def only_if(self, xp: Namespace, condition: Array) -> LazyList:
        """Or else zeros: a term at -1 is dropped."""
        terms = tuple((xp.where(condition, i, -1), rows) for i, rows in self._as_terms().terms)
        return LazyList(terms=terms)

    def _as_terms(self) -> LazyList:
        if self.rows is not None or self.mask is not None or not self.is_gradient:
            raise Unsupported("whole lists are combined")
        return self


def as_list(result: Any) -> LazyList:
    """What a kernel gave. Of the lists that it can make anew, only zeros have a form here."""
    if isinstance(result, TracedList) and result.mask is None:
        return LazyList()
    if not isinstance(result, LazyList):
        raise Unsupported("a list is made inside a loop")
    return result
