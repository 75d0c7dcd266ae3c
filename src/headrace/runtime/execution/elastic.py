"""One program for a loop, whatever the length of its sequences.

A step is compiled for its shapes, so one that meets a new length on most batches stays on NumPy.
Its loops are where the time goes, and all that varies in them is the number of passes. Each is
compiled alone, with that number as an input, and with room to spare in its lists and histories.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from headrace.ops.control.history import HostHistory, UnstackedHistory
from headrace.ops.control.list_values import HostList
from headrace.runtime.execution.segment import Segment
from headrace.runtime.planning import trip_counts
from headrace.runtime.planning.ir import Constants, Value, While
from headrace.runtime.state.run import Run

#: A longer loop repays compiling its body within one run, and must notice a timeout.
_MOST_PASSES = 1024
#: Up to this much room is left empty rather than compile again.
_CHEAP_ROOM = 128


class Rooms:
    """Chooses the room for all the loops of a step, so that their lists fit one another."""

    def __init__(self) -> None:
        self._largest = 1

    def room_for(self, count: int) -> int:
        needed = 1 << max(count - 1, 0).bit_length()
        self._largest = max(self._largest, needed)
        return min(self._largest, max(needed, _CHEAP_ROOM))


class ElasticLoop:
    """`segment` takes the loop's inputs and then the room. It compiles in what is `fixed`."""

    def __init__(
        self,
        node: While,
        segment: Segment,
        fixed: Collection[Value],
        constants: Constants,
        rooms: Rooms,
    ) -> None:
        self._node, self._segment, self._constants, self._rooms = node, segment, constants, rooms
        self._is_fixed = [value in fixed for value in node.inputs]

    def __call__(
        self, arguments: list[Any], run: Run, on_host: Callable[[list[Any], Run], list[Any]]
    ) -> list[Any]:
        is_wanted = run.may_compile or self._segment.has_programs
        if is_wanted and (padded := self._padded(arguments)) is not None:
            return self._segment(padded, run, lambda: on_host(arguments, run))
        return on_host(arguments, run)

    def _padded(self, arguments: list[Any]) -> list[Any] | None:
        if any(argument is None for argument in arguments):
            return None
        node = self._node
        values = ChainMap(dict(zip(node.inputs, arguments, strict=True)), self._constants)
        passes = trip_counts.most_passes(node, [values[value] for value in node.initial], values)
        lists = [a for a in arguments if isinstance(a, HostList)]
        saved = [a for a in arguments if isinstance(a, HostHistory)]
        count = max([passes, *(a.size for a in lists), *map(len, saved)])
        if not passes or count > _MOST_PASSES:
            return None
        made = [a.stacks.length for a in arguments if isinstance(a, UnstackedHistory)]
        room = max(count, *made) if made else self._rooms.room_for(count)
        padded = []
        for argument, is_fixed in zip(arguments, self._is_fixed, strict=True):
            if isinstance(argument, HostList):
                argument = argument.padded(room)
            elif isinstance(argument, HostHistory | UnstackedHistory):
                argument = argument.padded(room, is_fixed)
            if argument is None:
                return None
            padded.append(argument)
        return [*padded, np.asarray(room)]
