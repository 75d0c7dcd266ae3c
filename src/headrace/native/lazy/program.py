"""From the notes of lazy arrays to something that runs: its calls, and a plan of its memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import stopwatch
from headrace.native.kernels import address_of
from headrace.native.lazy import building, fusion, launches, layout, machine, views
from headrace.native.lazy.nodes import (
    Call,
    Check,
    Constant,
    Counting,
    Given,
    Joined,
    Node,
    Row,
    View,
    trace,
)  # fmt: skip
from headrace.native.lazy.sizes import Size


class Binding(NamedTuple):
    """A program, for certain sizes."""

    program: Program
    words: bytes
    scratch: int
    #: The shape and dtype of each array that a run makes.
    made: list[tuple[tuple[int, ...], np.dtype]]
    #: For each result its array's index and its shape, if that is another; or else its value.
    results: list[tuple[int | None, Any]]
    #: In the units of `pool.WORTH_SHARING`.
    work: int
    #: The program's `notes`, with numbers for their sizes.
    notes: Any


class Repetition(NamedTuple):
    """Two scalars that a program is given. After each pass it takes one from `fuel`, and goes on
    while there is any and `goes_on` holds. Each array that it makes has a row for every pass.
    """

    goes_on: Given
    fuel: Given


class Program:
    """It takes an array for each of `given`, and overwrites those that `replaced` has.

    Unless it repeats, it does that only after every check has held.
    """

    def __init__(
        self,
        given: Sequence[Given],
        results: Sequence[View | None],
        replaced: dict[Given, View],
        checks: Sequence[View],
        repetition: Repetition | None = None,
        notes: Any = None,
    ) -> None:
        symbols = trace.get().symbols
        results = [view and _as_result(view, replaced) for view in results]
        kept = {v.node: None for v in results if v and not isinstance(v.node, Given | Constant)}
        self._homes: dict[Node, int] = {node: index for index, node in enumerate(given)}
        self._homes.update({node.owner: index for index, node in enumerate(kept, len(given))})
        self._dtypes = [node.dtype for node in (*given, *kept)]
        ends = {*kept, *(Check(building.stored(flag)) for flag in checks)}
        ordered = self._scheduled(ends, replaced, is_atomic=not repetition)
        #: For each call, what the trace's `origin` was when its nodes were made.
        self.origins = [list({node.origin: None for node in group}) for group in ordered]
        calls = _calls(ordered, ends)
        if repetition:
            steps = ([self._homes[node.owner], _bytes(node)] for node in kept)
            calls += [Call(machine.ADVANCE, 0, 0, words) for words in steps]
            calls.append(Call(machine.REPEAT, 0, 0, [node.whole for node in repetition]))
        sizes = self._assemble(calls)
        made = ", ".join(f"({node.shape}, made[{index}])" for index, node in enumerate(kept))
        scope: dict[str, Any] = {"made": self._dtypes[len(given) :], "known": _known}
        described = ", ".join(self._described(view, scope) for view in results)
        work = f"sum({[call.work for call in calls]})"  # one polynomial would take long to build
        parts = f"{sizes}, [{made}], [{described}], {work}, {notes}"
        conditions = " and ".join(symbols.conditions) or "True"
        source = f"lambda {', '.join(symbols.names)}: ({parts}) if {conditions} else None"
        self._evaluate = eval(source, scope)
        del self._homes  # and with it all the nodes

    def _scheduled(
        self, ends: set[Node], replaced: dict[Given, View], is_atomic: bool
    ) -> list[fusion.Group]:
        """It adds to `ends` the nodes that take the places of what is replaced."""
        lines: dict[Given, list[Node]] = {}
        taken = set(ends)
        for original, view in replaced.items():
            final = view.node
            is_scatter = fusion.is_scatter(final) and final not in taken
            final = final if is_scatter and view.covers(final) else building.copied(view)
            lines[original] = fusion.lineage(final, taken)
            taken.update(lines[original])
        writers = {each for line in lines.values() for node in line for each in (node, node.owner)}
        ends.update(line[-1] for line in lines.values())
        ordered = fusion.groups(list(ends), writers)
        timeline, idle = fusion.Timeline(ordered, is_atomic), set[Node]()
        for original, line in lines.items():
            if timeline.can_replace(original, line):
                self._homes.update({node.owner: self._homes[original] for node in line})
                pairs = zip([original, *line], line, strict=False)
                idle.update(new.owner for old, new in pairs if fusion.is_copy_of(new.owner, old))
            else:
                ordered.append([last := building.copied(line[-1].whole)])
                self._homes[last] = self._homes[original]
                ends.add(last)
        return [g for g in ordered if not isinstance(g[0], Joined) and not idle.issuperset(g)]

    def _assemble(self, calls: Sequence[Call]) -> str:
        """Makes the code, and gives an expression for the sizes of its pieces, and its others."""
        owners = [{w.node.owner: None for w in c.words if isinstance(w, View)} for c in calls]
        last_uses = {owner: time for time, used in enumerate(owners) for owner in used}
        pieces, registers, first_piece = layout.Pieces(), dict(self._homes), len(self._dtypes)
        # Their addresses are in the code.
        self._constants = [owner.array for owner in last_uses if isinstance(owner, Constant)]
        registers.update((r, first_piece + pieces.new()) for r in last_uses if isinstance(r, Row))
        for time, used in enumerate(owners):
            passing = [o for o in used if not (o in self._homes or isinstance(o, Constant | Row))]
            ending = {owner: None for owner in passing if last_uses[owner] == time}
            for owner in (owner for owner in passing if owner not in registers):
                olds = (old for new, old in calls[time].heirs if new is owner and old in ending)
                if old := next((old for old in olds if old in registers), None):
                    registers[owner] = registers[old]
                    del ending[old]
                else:
                    registers[owner] = first_piece + pieces.take(_bytes(owner))
            for owner in ending:
                pieces.give_back(registers[owner] - first_piece)
        sizes: dict[Size, int] = {}

        def operand(number: Any) -> int:
            if type(number) is not Size:
                return 2 * number
            return 2 * sizes.setdefault(number, first_piece + len(pieces.sizes) + len(sizes)) + 1

        def pair(word: Any) -> tuple[int, int]:
            if type(word) is int:  # all 64 bits may count
                return 2 * (word >> 1), 2 * (word - (word >> 1))
            if isinstance(word, Row):  # the number of its register
                return 2 * registers[word], 0
            if not isinstance(word, View):
                return operand(word), 0
            owner, offset = word.node.owner, operand(word.offset * word.node.dtype.itemsize)
            if isinstance(owner, Constant):
                return 2 * address_of(owner.array), offset
            return 2 * registers[owner] + 1, offset

        encoded = [
            [c.task, operand(c.count), operand(c.work), *(x for w in c.words for x in pair(w))]
            for c in calls
        ]
        shape = self._dtypes, len(pieces.sizes), len(sizes)
        self.code = machine.Code(*shape, encoded, stopwatch.IS_ON)
        return f"{pieces.source()}, {list(sizes)}"

    def _described(self, result: View | None, scope: dict[str, Any]) -> str:
        """An expression for its entry in a binding's `results`."""
        if result is None:
            return "(None, None)"
        node, name = result.node, f"value{len(scope)}"
        if not isinstance(node, Constant):
            return f"({self._homes[node.owner]}, {None if result.is_whole else result.shape})"
        if node.array.dtype.hasobject:
            scope[name] = node.dtype
            return f"(None, known({node.array.tolist()}, {name}, {result.shape}))"
        scope[name] = node.array
        return f"(None, known({name}, None, {result.shape}))"

    def bind(self, sizes: Sequence[int]) -> Binding | None:
        """None unless it holds for these values of the trace's symbols."""
        if (evaluated := self._evaluate(*sizes)) is None:
            return None
        pieces, registers, *rest = evaluated
        *offsets, end = layout.laid_out(pieces)
        return Binding(self, self.code.bound(offsets, registers), end, *rest)

    def call(self, binding: Binding, arrays: tuple[Any, ...], scratch: layout.Scratch) -> bool:
        """With those that it is given and those that it makes. False if a check fails."""
        room, enter = scratch.take(binding.scratch), machine.entry()
        if (failure := enter(binding.words, id(arrays), room[1])) == machine.UNFIT:
            arrays = tuple(map(_plain, arrays, self._dtypes))
            failure = enter(binding.words, id(arrays), room[1])
        scratch.idle.append(room)
        if failure == machine.NO_MEMORY:
            raise MemoryError("a few hundred kilobytes, for a product")
        return not failure

    def run(
        self, binding: Binding, given: Sequence[Any], scratch: layout.Scratch
    ) -> list[Any] | None:
        """None if a check failed, and then nothing has changed."""
        empty = np.empty
        arrays = (*given, *[empty(shape, dtype) for shape, dtype in binding.made])
        if not self.call(binding, arrays, scratch):
            return None
        return [
            other if at is None else arrays[at] if other is None else arrays[at].reshape(other)
            for at, other in binding.results
        ]


def _calls(ordered: Sequence[fusion.Group], ends: set[Node]) -> list[Call]:
    needed = set(ends)
    for group in ordered:
        inside = set(group)
        needed.update(v.node for node in group for v in node.inputs if v.node not in inside)
        needed.update(other for node in group for other in node.after)
        needed.update(node for node in group if node.owner is not node)
    return launches.calls(ordered, needed)


def _bytes(node: Node) -> Any:
    return math.prod(node.shape) * node.dtype.itemsize


def _plain(array: Any, dtype: np.dtype) -> np.ndarray:
    """The same memory, if that is contiguous. A dead input has none."""
    return np.asarray(() if array is None else array, dtype, order="C").view(dtype)


def _known(items: Any, dtype: np.dtype | None, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(items, dtype).reshape(shape)
    array.flags.writeable = False
    return array


def _as_result(view: View, replaced: dict[Given, View]) -> View:
    """All of a node, in order. What is known stays so."""
    node = view.node
    if (items := views.items(view)) is not None:
        return Constant(items.copy(), node.dtype).whole
    is_memory = not isinstance(node, Counting | Row) and node not in replaced
    return view if is_memory and view.covers(node) else building.copied(view).whole
