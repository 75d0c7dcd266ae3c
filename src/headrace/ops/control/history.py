"""The values that a loop saves on every pass, for its backward loop."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, dims

_STATIC = {"static": True}


class HostHistory(list[Any]):
    def at(self, xp: Namespace, index: Array) -> Any:
        return self[index]

    def joined(self, xp: Namespace, empty: Array) -> Array:
        parts = [part for part in self if part is not None]
        return np.concatenate(parts) if parts else empty


@dataclass
class TracedHistory:
    """The arrays of a saved value. Those that differ between passes are `stacked`."""

    leaves: list[Any]
    structure: Any = field(metadata=_STATIC)
    stacked: tuple[bool, ...] = field(metadata=_STATIC)
    #: Whether every row of the stacks was filled.
    exact: bool = field(metadata=_STATIC)
    length: int = field(metadata=_STATIC)

    def _rebuilt(self, pick: Any) -> Any:
        pairs = zip(self.leaves, self.stacked, strict=True)
        return self.structure.unflatten(pick(leaf) if stacked else leaf for leaf, stacked in pairs)

    def at(self, xp: Namespace, index: Array) -> Any:
        return self._rebuilt(
            lambda stack: xp.lax.dynamic_index_in_dim(
                stack, index, keepdims=False, allow_negative_indices=False
            )
        )

    def joined(self, xp: Namespace, empty: Array) -> Array:
        if not self.exact or self.stacked != (True,):
            raise xp.untraceable("gathers rows on a number of passes that depends on data")
        return self.leaves[0].reshape(-1, *self.leaves[0].shape[2:])

    def on_host(self) -> Any:
        return _Unstacked(self)


@dataclass
class _Unstacked:
    """A history that compiled code made, for a backward loop that runs on the host."""

    history: TracedHistory

    def at(self, xp: Namespace, index: Array) -> Any:
        value = self.history._rebuilt(lambda stack: stack[int(index), ...])
        return value.on_host() if hasattr(value, "on_host") else value

    def joined(self, xp: Namespace, empty: Array) -> Array:
        return self.history.joined(xp, empty)


#: Its input is inside the loop, and its output outside.
History = Op("History(value: T) -> history: variant")
History.shape(lambda value: ())

HistoryAt = Op("HistoryAt(history: variant, index: int32, *, dtype: type) -> value: dtype")
HistoryAt.kernel(lambda xp, history, index: history.at(xp, index))

#: The values of all passes, one after another along their first axis.
HistoryConcat = Op("HistoryConcat(history: variant, empty: T) -> values: T")
HistoryConcat.kernel(lambda xp, history, empty: history.joined(xp, empty))


@HistoryConcat.shape
def _concat_shape(history: Fact, empty: Fact) -> Dims:
    return empty.dims and (None, *dims.with_rank(empty.dims, len(empty.dims))[1:])
