"""Runs a loop as one generated program, for any sizes and any number of passes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace.base import stopwatch
from headrace.graph.evaluation import out_of_memory
from headrace.ops.control.history import HostHistory, TracedHistory, UnstackedHistory
from headrace.runtime.execution import tape
from headrace.runtime.planning import trip_counts
from headrace.runtime.planning.ir import Constants, While, walk
from headrace.runtime.state.cells import holding, locks_of
from headrace.runtime.state.run import Owner, Run
from headrace.runtime.tape import pieces
from headrace.runtime.tape.loop_inputs import Form, flattened, starts
from headrace.runtime.tape.variants import Refused, Variants

if TYPE_CHECKING:
    from headrace.native.lazy.program import Binding

#: What NumPy takes for a node on a pass, at the least.
_PER_NODE = 4e-6
#: The passes that there is room for at first, where their number depends on data.
_FIRST_ROOM = 128
#: How long a burst of passes may keep a timeout or Ctrl-C waiting.
_BURST_SECONDS = 0.05


def can_be_whole(node: While) -> bool:
    inner = [each for block in node.blocks for each in walk(block.nodes)]
    has_effects = node.writes_variables or any(each.written for each in node.test.nodes)
    return not has_effects and all(pieces.may_fuse(each, with_lists=True) for each in inner)


class WholeLoop:
    def __init__(self, node: While, constants: Constants, runtime: Owner) -> None:
        self._node, self._constants, self._runtime = node, constants, runtime
        self._size = sum(not each.is_inert for each in walk([node]))
        pairs = zip(node.current, node.body.results, strict=False)
        self._changing = [
            *[False] * len(node.inputs),
            *(old is not new for old, new in pairs),
            *(cell in node.written for cell in node.cells),
        ]
        used = {value for block in node.blocks for each in block.nodes for value in each.inputs}
        used.update(value for block in node.blocks for value in block.results)
        #: An input that is only a first value would be copied twice.
        self._is_used = [value in used for value in node.inputs]
        deciding = pieces.deciding_values([node])
        self._deciding = [
            number
            for number, value in enumerate(node.inputs)
            if value in deciding and value in used and value.dtype in pieces.DECIDING_TYPES
        ]
        self._variants: dict[tuple[Form, ...], tuple[Variants, list[int], list[int]]] = {}
        self._locks, self._own_locks = locks_of(node.cells), locks_of(node.written)
        self._spent = 0.0
        self._is_for_cpu = not (node.device and node.device.is_accelerator)
        self.is_refused = False

    def suits(self, run: Run) -> bool:
        """An accelerator's loop is run here only as part of a step that is too light for that."""
        return not self.is_refused and (self._is_for_cpu or not run.may_compile)

    def count(self, passes: int) -> None:
        """That many have been made one by one."""
        self._spent += passes * self._size * _PER_NODE

    def __call__(
        self, arguments: list[Any], current: list[Any], run: Run
    ) -> tuple[list[Any], list[Any], bool]:
        """Makes what passes it can, of which the first is known to be due.

        It gives the loop variables and the histories after those, and whether the loop has ended.
        """
        histories: list[Any] = []
        room = _FIRST_ROOM
        values = ChainMap(dict(zip(self._node.inputs, arguments, strict=True)), self._constants)
        arguments = [
            x if used else _UNUSED for x, used in zip(arguments, self._is_used, strict=True)
        ]
        while not self.is_refused:
            most = trip_counts.most_passes(self._node, current, values)
            passes = most if most and (self._node.counted or most < room) else room
            if room == _FIRST_ROOM and self._node.counted and most:
                self.count(most)
            try:
                done = holding(self._own_locks, self._round, [*arguments, *current], passes, run)
            except (MemoryError, ValueError) as error:
                raise out_of_memory(error).attach(self._node.op) from None
            if done is None:
                break
            current, more, has_ended, made = done
            histories = list(map(_joined, histories, more)) if histories else more
            if has_ended:
                return current, [UnstackedHistory(each) for each in histories], True
            room *= 4 if made == passes else 1
            self.count(made)
        unstacked = [UnstackedHistory(each).unstacked() for each in histories]
        return current, unstacked or [HostHistory() for _ in self._node.histories], False

    def _read(self) -> list[Any]:
        return [None if cell.shape is None else cell.read() for cell in self._node.cells]

    def _round(self, values: list[Any], passes: int, run: Run) -> Any:
        """Up to that many passes. None if there is no program or a check fails."""
        node, count = self._node, len(values)
        flat = flattened([*values, *holding(self._locks, self._read)], self._changing, passes)
        if flat is None:
            return None
        forms, arrays = flat
        variants, places, by_value = self._variants.get(forms) or self._new_variants(forms)
        variants.spent, self._spent = variants.spent + self._spent, 0.0
        try:
            if (binding := variants.binding(arrays, by_value)) is None:
                return None
        except Refused:
            self.is_refused = True
            return None
        fresh = {
            number: (np.zeros if forms[number].is_gradient else np.empty)(shape, dtype)
            for number, shape, dtype in binding.notes
        }
        stacks = [np.empty((passes, *shape), dtype) for shape, dtype in binding.made]
        goes_on, fuel = np.array(True), np.array(0)
        arrays += [goes_on, fuel, *fresh.values()]
        if (made := self._bursts(binding, arrays, stacks, passes, places[count:], run)) is None:
            return None
        for cell, place in zip(node.cells, places[count:], strict=False):
            if cell in node.written:
                cell.write(arrays[place])
        for number in range(len(node.inputs), count):
            form, place = forms[number], places[number]
            if form.changes and form.kind == "array":
                values[number] = arrays[place]
            elif form.changes:
                rows = fresh.get(number) if form.dtype is None else arrays[place + 1]
                values[number] = values[number].holding(arrays[place], rows)
        histories = [_history(*result, arrays, stacks, made) for result in binding.results]
        return values[len(node.inputs) :], histories, not goes_on, made

    def _new_variants(self, forms: tuple[Form, ...]) -> tuple[Variants, list[int], list[int]]:
        places = starts(forms)
        steady = (n for n, f in enumerate(forms) if f.kind == "steady" and f.dtype.kind in "bi")
        by_value = [places[number] for number in (*self._deciding, *steady)]

        def trace(parts: Any) -> Any:
            from headrace.runtime.tape.loops import trace_loop

            return trace_loop(self._node, self._constants, forms, by_value, parts)

        variants = Variants(trace, self._size, self._runtime.executor == "native")
        return self._variants.setdefault(forms, (variants, places, by_value))

    def _bursts(
        self,
        binding: Binding,
        arrays: list[Any],
        stacks: list[np.ndarray],
        passes: int,
        cell_places: Sequence[int],
        run: Run,
    ) -> int | None:
        """The number of passes that were made. A loop may be waiting for another thread to change
        a variable, so then it stops early, for that to be read again.
        """
        goes_on, fuel = arrays[cell_places[-1] :][:2]
        each = tape.SECONDS_PER_WORK * binding.work + 1e-7 * self._size
        node, made, scratch = self._node, 0, tape.scratch_of(self._runtime)
        while True:
            fuel[...] = burst = min(passes - made, int(_BURST_SECONDS / each) + 1)
            rest = [stack[made:] for stack in stacks] if made else stacks
            if not binding.program.call(binding, (*arrays, *rest), scratch):
                return None
            made += burst - int(fuel)
            if made == passes or not goes_on:
                break
            run.check_alive()
            if not node.counted and any(
                cell not in node.written and value is not arrays[place]
                for cell, value, place in zip(
                    node.cells, holding(self._locks, self._read), cell_places, strict=False
                )
            ):
                break
        run.work += tape.worth(made * binding.work, self._is_for_cpu)
        if stopwatch.IS_ON:
            tape.note_seconds(binding.program)
        return made


_UNUSED = np.zeros(0)


def _history(
    place: int | None, other: Any, given: list[Any], stacks: list[np.ndarray], passes: int
) -> TracedHistory:
    """Of a binding's result."""
    if place is None or place < len(given):
        value = other if place is None else given[place]
        value = value if place is None or other is None else value.reshape(other)
        return TracedHistory([value], None, (False,), passes)
    stack = stacks[place - len(given)][:passes]
    return TracedHistory(
        [stack if other is None else stack.reshape(passes, *other)], None, (True,), passes
    )


def _joined(first: TracedHistory, second: TracedHistory) -> TracedHistory:
    length = first.length + second.length
    if first.stacked == second.stacked == (False,):
        return TracedHistory(first.leaves, None, (False,), length)
    parts = [
        each.leaves[0] if each.stacked[0] else [each.leaves[0]] * each.length
        for each in (first, second)
    ]
    return TracedHistory([np.concatenate(parts)], None, (True,), length)
