"""A segment's program on an accelerator, whose memory is not the host's."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from operator import le
from typing import Any

import jax
import numpy as np

from headrace.base import dtypes, hardware
from headrace.ops.control.history import TracedHistory
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.resident import Resident
from headrace.runtime.state.run import Run
from headrace.runtime.xla import constants, transfers
from headrace.runtime.xla.executable import Executable
from headrace.runtime.xla.namespace import REPORT_SIZE

#: A smaller input is copied in the time that it takes to call a program.
_WORTH_SENDING_AHEAD = 64 << 10  # bytes
_POLL_SECONDS = 2e-4
#: After this many wrong guesses in a row at the next batch, a program makes no more.
_MOST_MISSES = 4


class DeviceExecutable(Executable):
    """Its outputs stay on the device, and a call that runs out of memory changes no variable."""

    def __init__(self, stage: Stage, arguments: list[Any], is_timed: bool) -> None:
        super().__init__(stage, arguments, is_timed)
        self._inputs: Any = jax.tree.structure([arguments[index] for index in self._passed])
        #: A call is known to have room if no more memory than this is taken before it.
        self._proven = -1
        #: By the places of inputs, what the next call is expected to be given, and its copy.
        self._ahead: dict[int, tuple[np.ndarray, Any]] = {}
        self._misses = 0
        #: For each result, whether it comes to the host at once.
        self._is_small: list[bool] | None = None
        self._takes_lists = any(value.dtype is dtypes.variant for value in self._stage.inputs)
        self._input_shapes: list[Any] = [shape for shape, _ in self._shapes[len(self._cells) :]]

    def _capacity(self) -> int:
        limits = [stats["bytes_limit"] for stats in self._memory() if "bytes_limit" in stats]
        return min(limits, default=hardware.host_capacity())

    def _memory(self) -> list[dict[str, int]]:
        return [device.memory_stats() or {} for device in self._sharding.device_set]

    def _given(self, arguments: list[Any]) -> list[Any]:
        given = [arguments[index] for index in self._passed]
        if self._ahead:
            self._use_copies(given)
        leaves = jax.tree.leaves(given) if self._takes_lists else given
        pairs = zip(leaves, self._input_shapes, strict=False)
        arrays = [transfers.sent(leaf, room, self._sharding) for leaf, room in pairs]
        return self._inputs.unflatten(arrays) if self._takes_lists else arrays

    def _use_copies(self, given: list[Any]) -> None:
        ahead, self._ahead, hits = self._ahead, {}, 0
        for place, (expected, copy) in ahead.items():
            if _is_same_memory(given[place], expected):
                given[place], hits = transfers.DeviceValue(copy, expected.shape), hits + 1
        self._misses = 0 if hits else self._misses + 1

    def _dispatch(self, arguments: list[Any], watch: list[Any], thread: int) -> list[Any]:
        """XLA may take the variables' buffers before it finds that memory is short.

        So unless a call has succeeded with as little room, the host keeps their values meanwhile.
        """
        taken = sum(stats.get("bytes_in_use", 0) for stats in self._memory())
        if taken <= self._proven or not self._cells:
            return super()._dispatch(arguments, watch, thread)
        kept = _kept_on_host(self._updated)
        try:
            results = jax.block_until_ready(super()._dispatch(arguments, watch, thread))
        except (jax.errors.JaxRuntimeError, ValueError):
            for cell, value in kept.items():
                cell.hold(value, None)
            for cell in self._fresh:
                cell.release()
            raise
        # What the allocator holds beyond its peak, no other process can take.
        spare = (s.get("pool_bytes", 0) - s.get("peak_bytes_in_use", 0) for s in self._memory())
        self._proven = taken + max(min(spare), 0) // 2
        return results

    def _meanwhile(self, arguments: list[Any], run: Run, pending: list[Any]) -> None:
        """Copies the next batch while the device works on this one."""
        given = [arguments[index] for index in self._passed]
        for element, peek in run.expected:
            places = {
                place: column
                for place, argument in enumerate(given)
                for column, array in enumerate(element)
                if array.nbytes >= _WORTH_SENDING_AHEAD and _is_same_memory(argument, array)
            }
            if places and len(following := _awaited(peek, pending[-1]) or ()) == len(element):
                for place, column in places.items():
                    self._send_ahead(place, following, column)

    def _send_ahead(self, place: int, element: Sequence[np.ndarray], column: int) -> None:
        array, room = element[column], self._input_shapes[place]
        if array.dtype != object and array.ndim == len(room) and all(map(le, array.shape, room)):
            # If there is no memory for it now, there may be when it is needed.
            with jax.enable_x64(True), contextlib.suppress(jax.errors.JaxRuntimeError):
                copy = constants.put(transfers.padded(array, room), self._sharding)
                self._ahead[place] = array, copy

    def _collected(
        self, arguments: list[Any], run: Run, pending: list[Any]
    ) -> tuple[list[Any], list[Any]]:
        known, shapes = self._foreseen(arguments)
        if not pending:
            return known, []
        if run.expected and self._misses < _MOST_MISSES and not self._takes_lists:
            self._meanwhile(arguments, run, pending)
        flags = self._is_small = self._is_small or list(map(_is_small, pending))
        for array in itertools.compress(pending[1:], flags[1:]):  # so that they come in one go
            array.copy_to_host_async()
        results: list[Any] = []
        for array, is_small, shape in itertools.zip_longest(pending, flags, shapes):
            if is_small and not array.ndim:
                results.append(np.asarray(array))
            else:
                value = transfers.DeviceValue(array.block_until_ready(), shape or array.shape)
                results.append(value.fetched if is_small else value)
        return known, results

    def _foreseen(self, arguments: list[Any]) -> tuple[list[Any], Sequence[tuple[int, ...]]]:
        """The outline's `known`, and the shapes of the first results, where those are padded."""
        return self._outline.known.copy(), ()

    def _unpacked(self, output: Any) -> Any:
        """A loop's history stays for the backward loop. A list goes to the host."""
        is_history = isinstance(output, TracedHistory) and output.structure is None
        if isinstance(output, Resident):
            return output
        return super()._unpacked(output if is_history else jax.tree.map(np.asarray, output))


def _is_small(result: Any) -> bool:
    """Whether it may be a loss, a shape, a count, a predicate or the report of the checks."""
    is_few = result.dtype.kind in "biu" and result.ndim == 1 and result.size <= REPORT_SIZE
    return is_few or not result.ndim


def _kept_on_host(cells: Sequence[Cell]) -> dict[Cell, np.ndarray]:
    """None of them, if they would leave the host itself short."""
    if 2 * sum(cell.value.nbytes for cell in cells) > (hardware.host().free_bytes or 0):
        return {}
    return {cell: cell.value if cell.device is None else np.array(cell.value) for cell in cells}


def _is_same_memory(array: Any, expected: np.ndarray) -> bool:
    return type(array) is np.ndarray and array.__array_interface__ == expected.__array_interface__


def _awaited(peek: Callable[[], Any], result: Any) -> Any:
    """What `peek` shows, if it shows anything before the result is ready."""
    while (found := peek()) is None and not result.is_ready():
        time.sleep(_POLL_SECONDS)
    return found
