"""The values that a loop saves on every pass, for its backward loop."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, dims

_STATIC = {"static": True}


class HostHistory(list[Any]):
    """Some of its values may be on an accelerator, which can `stack` and `join` them there."""

    def at(self, xp: Namespace, index: Array) -> Any:
        return self[index]

    def joined(self, xp: Namespace, empty: Array, may_pad: bool) -> Array:
        parts = [part for part in self if part is not None]
        if (resident := _resident_among(parts)) is not None:
            return resident.stack(parts, 1 << (len(parts) - 1).bit_length()).join(len(parts))
        return np.concatenate(parts) if parts else empty

    def padded(self, room: int, is_steady: bool) -> TracedHistory | SteadyHistory | None:
        """As compiled code holds it, with room for that many passes, if it has such a form."""
        resident = _resident_among(self)
        if resident is None and not _are_alike(self):
            return None
        if is_steady:
            return SteadyHistory.of(self[0], room)
        if resident is None:
            stack = np.zeros((room, *self[0].shape), self[0].dtype)
            np.stack(self, out=stack[: len(self)])
        else:
            stack = resident.stack(self, room)
        return TracedHistory([stack], None, (True,), room, np.asarray(len(self)))


def _are_alike(values: list[Any]) -> bool:
    """Whether there are some, and all are arrays of one shape."""
    return bool(values) and all(hasattr(v, "dtype") and v.shape == values[0].shape for v in values)


def _resident_among(values: list[Any]) -> Any:
    found = next((value for value in values if hasattr(value, "stack")), None)
    return found if found is not None and _are_alike(values) else None


@dataclass
class TracedHistory:
    """The arrays of a saved value. Those that differ between passes are `stacked`."""

    leaves: list[Any]
    #: How the leaves make up the value, unless it is one array.
    structure: Any = field(metadata=_STATIC)
    stacked: tuple[bool, ...] = field(metadata=_STATIC)
    length: int = field(metadata=_STATIC)
    #: How many rows of the stacks were filled, unless all were.
    filled: Array = None

    @property
    def shape(self) -> Any:
        """All about it that compiled code depends on."""
        arrays = tuple((leaf.shape, leaf.dtype.name) for leaf in self.leaves)
        return str(self.structure), arrays, self.stacked, self.length, self.filled is None

    def _rebuilt(self, pick: Any) -> Any:
        pairs = zip(self.leaves, self.stacked, strict=True)
        leaves = [pick(leaf) if stacked else leaf for leaf, stacked in pairs]
        return leaves[0] if self.structure is None else self.structure.unflatten(leaves)

    def at(self, xp: Namespace, index: Array) -> Any:
        return self._rebuilt(
            lambda stack: xp.lax.dynamic_index_in_dim(
                stack, index, keepdims=False, allow_negative_indices=False
            )
        )

    def joined(self, xp: Namespace, empty: Array, may_pad: bool) -> Array:
        if not self.leaves or (self.filled is not None and not may_pad):
            raise xp.untraceable("gathers rows on a number of passes that depends on data")
        stack = self.leaves[0]
        if not self.stacked[0]:
            is_made = xp.arange(self.length) < (self.length if self.filled is None else self.filled)
            stack = xp.where(is_made.reshape(-1, *[1] * stack.ndim), stack, xp.zeros_like(stack))
        return stack.reshape(stack.shape[0] * stack.shape[1], *stack.shape[2:])

    def on_host(self) -> Any:
        return UnstackedHistory(self)


@dataclass(frozen=True)
class SteadyHistory:
    """An array that was the same on every pass, and is built into the code that uses it."""

    #: Its shape, its type and its elements, which may be symbols.
    shape: tuple[tuple[int, ...], str, tuple[Any, ...]] = field(metadata=_STATIC)
    length: int = field(metadata=_STATIC)

    @classmethod
    def of(cls, value: np.ndarray, length: int) -> SteadyHistory:
        return cls((value.shape, value.dtype.name, tuple(np.ravel(value).tolist())), length)

    def at(self, xp: Namespace, index: Array) -> Array:
        shape, dtype, items = self.shape
        return xp.for_sizes(*items).known(items, dtype).reshape(shape)


@dataclass
class UnstackedHistory:
    """A history that compiled code made, for a backward loop that runs on the host."""

    stacks: TracedHistory

    def at(self, xp: Namespace, index: Array) -> Any:
        value = self.stacks._rebuilt(lambda stack: stack[int(index), ...])
        return value.on_host() if hasattr(value, "on_host") else value

    def unstacked(self, xp: Any = np) -> HostHistory:
        count = self.stacks.length if self.stacks.filled is None else int(self.stacks.filled)
        return HostHistory(self.at(xp, index) for index in range(count))

    def joined(self, xp: Namespace, empty: Array, may_pad: bool) -> Array:
        stacks = self.stacks
        if stacks.stacked != (True,):
            return self.unstacked(xp).joined(xp, empty, may_pad)
        stack = stacks.leaves[0]
        count = stacks.length if stacks.filled is None else int(stacks.filled)
        if not isinstance(stack, np.ndarray):
            return stack.join(count)
        made = stack[:count]
        return made.reshape(len(made) * made.shape[1], *made.shape[2:])

    def padded(self, room: int, is_steady: bool) -> TracedHistory | SteadyHistory | None:
        stacks = self.stacks
        if not is_steady:
            return stacks
        is_one_array = stacks.structure is None and stacks.stacked == (False,)
        return SteadyHistory.of(stacks.leaves[0], room) if is_one_array else None


#: Its input is inside the loop, and its output outside.
History = Op("History(value: T) -> history: variant", is_own=True)
History.shape(lambda value: ())

HistoryAt = Op(
    "HistoryAt(history: variant, index: int32, *, dtype: type) -> value: dtype", is_own=True
)
HistoryAt.kernel(lambda xp, history, index: history.at(xp, index))

#: The values of all passes, one after another along their first axis. With `may_pad`, zeros
#: may follow, for the passes that compiled code had room for and did not make.
HistoryConcat = Op(
    "HistoryConcat(history: variant, empty: T, *, may_pad: bool = False) -> values: T",
    is_own=True,
    keeps_resident=True,
)
HistoryConcat.kernel(lambda xp, history, empty, *, may_pad: history.joined(xp, empty, may_pad))


@HistoryConcat.shape
def _concat_shape(history: Fact, empty: Fact) -> Dims:
    return empty.dims and (None, *dims.with_rank(empty.dims, len(empty.dims))[1:])
