"""What a `TensorArray` is at run time: an immutable list, in a form for each executor.

An element is written once. The gradient of a list is a list too, into which elements are added.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import Array, Namespace
from headrace.graph.kernels import NUMPY

#: The shape of an element, if it is wholly known.
ElementShape = tuple[int, ...] | None


def _outside(verb: str) -> Any:
    hint = " Make it larger, or pass dynamic_size=True." if verb == "write to" else ""
    return lambda index, size: f"Tried to {verb} index {index} but array size is: {size}.{hint}"


def _rewritten(index: Any) -> str:
    return (
        f"Could not write to TensorArray index {index} because it has already been written to. "
        "Each element is written once: keep a value that changes in a loop variable."
    )


@dataclass(eq=False)
class _Log:
    """The entries of a line of lists, each made by adding to the one before.

    One made of a `block` has its rows for entries, and takes it apart only when it must.
    """

    block: np.ndarray | None = None

    @functools.cached_property
    def entries(self) -> list[tuple[int, np.ndarray]]:
        block = self.block
        return [] if block is None else [(i, block[i, ...]) for i in range(len(block))]

    @functools.cached_property
    def positions(self) -> dict[int, list[int]]:
        return {index: [index] for index, _ in self.entries}


@dataclass(frozen=True)
class HostList:
    """The first `length` entries of a log, so that a write copies nothing."""

    size: int
    grows: bool = False
    log: _Log = field(default_factory=_Log)
    length: int = 0
    #: A gradient may not know its size, and is zero wherever nothing was added.
    is_gradient: bool = False

    def _entries(self) -> Iterator[tuple[int, np.ndarray]]:
        return iter(self.log.entries[: self.length])

    @property
    def _block(self) -> np.ndarray | None:
        return None if self.log.block is None or not self.length else self.log.block[: self.length]

    def _at(self, index: int) -> list[np.ndarray]:
        positions = self.log.positions.get(index, ())
        return [self.log.entries[p][1] for p in positions if p < self.length]

    def _with(self, entries: Iterable[tuple[int, np.ndarray]]) -> HostList:
        log, size = self.log, self.size
        is_latest = self.length == len(log.entries)  # or another list has extended this log
        if not (self.length and is_latest and log.block is None):
            log, entries = _Log(), [*self._entries(), *entries]
        for index, value in entries:
            log.positions.setdefault(index, []).append(len(log.entries))
            log.entries.append((index, value))
            size = max(size, index + 1)
        return HostList(size, self.grows, log, len(log.entries), self.is_gradient)

    def _with_rows(self, indices: Array, rows: Sequence[Array]) -> HostList:
        is_block = isinstance(rows, np.ndarray) and rows.shape[:1] == indices.shape
        if is_block and not self.length and NUMPY.counts_up(indices):
            size = max(self.size, len(rows))
            return HostList(size, self.grows, _Log(np.asarray(rows)), len(rows), self.is_gradient)
        return self._with(zip(indices.tolist(), map(np.asarray, rows), strict=True))

    def written(self, xp: Namespace, indices: Array, rows: Sequence[Array]) -> HostList:
        if not self.length and len(indices) <= self.size and NUMPY.counts_up(indices):
            return self._with_rows(indices, rows)
        seen = set()
        for index in indices.tolist():
            inside = index >= 0 and (self.grows or index < self.size)
            xp.check(inside, _outside("write to"), index, self.size)
            xp.check(index not in seen and not self._at(index), _rewritten, index)
            seen.add(index)
        return self.added(xp, indices, rows)

    def added(self, xp: Namespace, indices: Array, rows: Sequence[Array]) -> HostList:
        return self._with_rows(indices, rows)

    def plus(self, xp: Namespace, other: HostList) -> HostList:
        longer, shorter = (self, other) if self.length >= other.length else (other, self)
        longer = dataclasses.replace(longer, size=max(self.size, other.size))
        return longer._with(shorter._entries()) if shorter.length else longer

    def resized(self, size: int) -> HostList:
        if size >= self.size:
            return dataclasses.replace(self, size=size)
        if size == self.size - 1 and self.log.positions.get(size) == [self.length - 1]:
            return dataclasses.replace(self, size=size, length=self.length - 1)  # a pop
        kept = [entry for entry in self._entries() if entry[0] < size]
        return dataclasses.replace(self, size=size, length=0)._with(kept)

    def replaced(self, index: int, row: Array) -> HostList:
        kept = [entry for entry in self._entries() if entry[0] != index]
        return dataclasses.replace(self, length=0)._with([*kept, (index, np.asarray(row))])

    def zeros(self) -> HostList:
        return HostList(self.size, grows=True, is_gradient=True)

    def zeroed(self, zeros_like: Callable[[Array], Array]) -> HostList:
        """Zeros that know the shape of each element."""
        return self.zeros()._with((index, zeros_like(row)) for index, row in self._entries())

    def element_shape(self) -> tuple[int, ...] | int:
        """-1 unless the elements so far agree on one."""
        shapes = {row.shape for _, row in self._entries()}
        return shapes.pop() if len(shapes) == 1 else -1

    def element(self, xp: Namespace, index: int, shape: ElementShape, dtype: Any) -> np.ndarray:
        if parts := self._at(index):
            return functools.reduce(np.add, parts)
        xp.check(
            self.is_gradient or 0 <= index < self.size, _outside("read from"), index, self.size
        )
        if shape is None and not self.length:
            raise errors.InvalidArgumentError.of(
                f"Could not read from TensorArray index {index}: nothing has been written to the "
                "array, and the element shape is not fully defined. Use the array that write() "
                "returns, or give element_shape to read zeros."
            )
        return np.zeros(self.log.entries[0][1].shape if shape is None else shape, dtype)

    def elements(self, xp: Namespace, shape: ElementShape, dtype: Any) -> list[np.ndarray]:
        return [self.element(xp, index, shape, dtype) for index in range(self.size)]

    def read(self, xp: Namespace, indices: Array, shape: ElementShape, dtype: Any) -> np.ndarray:
        """One element for a scalar index, a stack of them for a vector."""
        if not indices.ndim:
            return self.element(xp, int(indices), shape, dtype)
        block = self._block
        if block is not None and 0 < len(indices) <= len(block) and NUMPY.counts_up(indices):
            return block[: len(indices)]
        parts = [self.element(xp, index, shape, dtype) for index in indices.tolist()]
        if not parts:
            return np.zeros((0, *shape_of_nothing(shape)), dtype)
        for index, part in zip(indices, parts, strict=True):
            if part.shape != parts[0].shape:
                raise errors.InvalidArgumentError.of(
                    f"TensorArray has inconsistent shapes. Index {indices[0]} has shape "
                    f"{list(parts[0].shape)}, but index {index} has shape {list(part.shape)}."
                )
        return np.stack(parts)

    def counted(self, xp: Namespace) -> Array:
        return np.int32(self.size)

    def indices(self, xp: Namespace) -> np.ndarray:
        return np.arange(self.size)

    def table(self, room: int) -> tuple[np.ndarray, np.ndarray | None] | None:
        """Which of that many elements it has, and a copy of them, unless they differ in shape."""
        block = self._block
        entries = list(self._entries()) if block is None else []
        if len({row.shape for _, row in entries}) > 1:
            return None
        rows, mask = None, np.zeros(room, bool)
        if block is not None:
            rows = np.zeros((room, *block.shape[1:]), block.dtype)
            rows[: len(block)], mask[: len(block)] = block, True
        elif entries:
            rows = np.zeros((room, *entries[0][1].shape), entries[0][1].dtype)
            for index, row in entries:
                rows[index] = rows[index] + row if mask[index] else row
                mask[index] = True
        return mask, rows

    def whole(self) -> tuple[np.ndarray | None] | None:
        """All its elements, to be read. A gradient may have none; another list must have all."""
        if (block := self._block) is not None and len(block) == self.size:
            return (np.asarray(block, order="C"),)
        table = self.table(self.size)
        return table[1:] if table and (self.is_gradient or table[0].all()) else None

    def holding(self, mask: np.ndarray, rows: np.ndarray | None) -> HostList:
        """A list like this, with the elements of a `table`."""
        if rows is None:
            return self
        indices = np.flatnonzero(mask)
        held: Any = rows[: len(indices)] if mask[: len(indices)].all() else rows[indices]
        return HostList(self.size, self.grows, _Log(), 0, self.is_gradient)._with_rows(
            indices, held
        )

    def padded(self, room: int) -> TracedList | None:
        """As compiled code holds it, with room for that many elements, if it has such a form."""
        if (self.grows and not self.is_gradient) or not (table := self.table(room)):
            return None
        mask, rows = table
        if self.is_gradient:
            return TracedList(room if self.size else 0, None, rows)
        return TracedList(room, mask, rows, count=np.asarray(self.size, np.int32))


def shape_of_nothing(shape: ElementShape) -> tuple[int, ...]:
    if shape is None:
        raise errors.UnimplementedError.of(
            "TensorArray has size zero, but element shape is not fully defined. Give the "
            "TensorArray an element_shape, or make sure that the loop runs at least once."
        )
    return shape


@dataclass(frozen=True)
class TracedList:
    """All the elements in one array, which XLA updates in place.

    A gradient keeps what was added to it as `terms` for as long as it can. So a pass of a backward
    loop adds one row to the running total, and not an array of zeros around that row.
    """

    size: int = field(metadata={"static": True})
    #: Which elements were written. A gradient has none.
    mask: Array = None
    #: None until the shape of an element is known.
    rows: Array = None
    terms: tuple[tuple[Array, Array], ...] = ()
    #: The true size, if that is known only at run time. Then `size` is the room for elements.
    count: Array = None

    @property
    def shape(self) -> Any:
        """All about a settled list that compiled code depends on."""
        return self.size, self.count is None, self.rows is not None and self.rows.shape

    def counted(self, xp: Namespace) -> Array:
        return xp.known(self.size, np.int32) if self.count is None else self.count

    def indices(self, xp: Namespace) -> np.ndarray:
        if self.count is not None:
            raise xp.untraceable("takes the whole of a list whose size varies")
        return xp.for_sizes(self.size).arange(self.size)

    @classmethod
    def empty(cls, xp: Namespace, size: int) -> TracedList:
        return cls(size, xp.for_sizes(size).zeros(size, bool))

    def _is_all(self, xp: Namespace, indices: Array) -> bool:
        return self.count is None and xp.counts_up(indices) and indices.size == self.size

    def _rows(self, xp: Namespace, shape: ElementShape, dtype: Any) -> Array:
        if self.rows is None and shape is not None:
            return xp.zeros((self.size, *shape), dtype)
        if self.rows is None or shape not in (None, self.rows.shape[1:]):
            raise xp.untraceable("has elements whose shapes differ or are unknown")
        return self.rows

    def _check_inside(self, xp: Namespace, indices: Array, verb: str) -> None:
        if not self.size:
            raise xp.untraceable("is empty")
        outside = (indices < 0) | (indices >= self.counted(xp))
        _check_none(xp, outside, indices, _outside(verb), self.counted(xp))

    def written(self, xp: Namespace, indices: Array, rows: Array) -> TracedList:
        if self.rows is None and self._is_all(xp, indices):
            return TracedList(self.size, xp.for_sizes(self.size).ones(self.size, bool), rows)
        self._check_inside(xp, indices, "write to")
        table = self._rows(xp, rows.shape[1:], rows.dtype)
        if indices.shape[0] == 1:
            _check_none(xp, _row(xp, self.mask, indices[0])[None], indices, _rewritten)
            mask = _with_row(xp, self.mask, indices[0], np.True_)
            table = _with_row(xp, table, indices[0], rows[0])
            return dataclasses.replace(self, mask=mask, rows=table)
        counts = xp.scatter(self.mask.astype(np.int32), indices, 1, "add")
        _check_none(xp, counts > 1, xp.for_sizes(self.size).arange(self.size), _rewritten)
        return dataclasses.replace(self, mask=counts > 0, rows=xp.scatter(table, indices, rows))

    def added(self, xp: Namespace, indices: Array, rows: Array) -> TracedList:
        return dataclasses.replace(self, terms=(*self.terms, (indices, rows)))

    def plus(self, xp: Namespace, other: TracedList) -> TracedList:
        rows = [part.rows for part in (self, other) if part.rows is not None]
        total = functools.reduce(xp.add, rows) if rows else None
        return TracedList(max(self.size, other.size), None, total, self.terms + other.terms)

    def zeros(self) -> TracedList:
        return TracedList(self.size)

    def settled(self, xp: Namespace, like: TracedList | None = None) -> TracedList:
        """With no terms, and with room for the elements that `like` holds."""
        result = dataclasses.replace(self, terms=())
        for indices, rows in self.terms:
            if result.rows is None and self._is_all(xp, indices):
                table = rows
            elif indices.shape[0] == 1:
                table = result._rows(xp, rows.shape[1:], rows.dtype)
                table = _with_row(xp, table, indices[0], _row(xp, table, indices[0]) + rows[0])
            else:
                table = result._rows(xp, rows.shape[1:], rows.dtype)
                table = xp.scatter(table, indices, rows, "add")
            result = dataclasses.replace(result, rows=table)
        if result.rows is None and like is not None and like.rows is not None:
            size = like.size if self.mask is None else self.size
            room = xp.zeros((size, *like.rows.shape[1:]), like.rows.dtype)
            return dataclasses.replace(result, size=size, rows=room)
        return result

    def read(self, xp: Namespace, indices: Array, shape: ElementShape, dtype: Any) -> Array:
        if shape is None and not indices.size:  # an error, though tracing may have seen a shape
            raise xp.untraceable("takes no elements, of unknown shape")
        table = self.settled(xp)._rows(xp, shape, dtype)
        if self._is_all(xp, indices):
            return table
        if self.mask is None and not self.size:
            return xp.zeros((*indices.shape, *table.shape[1:]), dtype)
        if self.mask is not None:  # a gradient is read only where its list has been
            self._check_inside(xp, indices.reshape(-1), "read from")
        if indices.ndim:
            return xp.take(table, indices, axis=0, mode="clip")
        return _row(xp, table, indices)

    def on_host(self) -> HostList:
        result = HostList(int(self.counted(NUMPY)))
        if self.mask is None:
            result = result.zeros()
        if self.rows is not None:
            mask = np.ones(len(self.rows), bool) if self.mask is None else self.mask
            result = result.holding(mask, self.rows)
        for positions, rows in self.terms:
            result = result._with_rows(positions, rows)
        return result


def _check_none(xp: Namespace, faulty: Array, indices: Array, describe: Any, *more: Array) -> None:
    if indices.shape[0]:
        first = 0 if indices.shape[0] == 1 else faulty.argmax()
        index = indices[first] if isinstance(first, int | np.integer) else xp.take(indices, first)
        xp.check(~faulty[first], describe, index, *more)


def _row(xp: Namespace, table: Array, index: Array) -> Array:
    return xp.lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)


def _with_row(xp: Namespace, table: Array, index: Array, row: Array) -> Array:
    return xp.lax.dynamic_update_index_in_dim(table, row, index, 0, allow_negative_indices=False)
