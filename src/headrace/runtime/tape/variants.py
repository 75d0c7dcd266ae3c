"""The programs of a piece or a loop: when to make one, which sizes it leaves open, which fits."""

from __future__ import annotations

import contextvars
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from headrace.base import allocator, stopwatch
from headrace.native.lazy.sizes import Unsupported
from headrace.runtime.planning.ir import Node
from headrace.runtime.state import compile_time

if TYPE_CHECKING:
    from headrace.native.lazy.program import Binding, Program

#: The shape of an array, or the elements of one that decides shapes. In a trace, some are symbols.
Part = tuple[Any, ...]
#: The shape of each array, and then the elements of those that decide shapes.
Sample = tuple[Part, ...]
#: The shape of an input whose branch was not taken.
DEAD = (-1,)

# A program is made once NumPy has spent a part of what that takes. All are estimates in seconds,
# never readings of the clock, so that a seeded program repeats exactly.
_PATIENCE = 0.008
_PATIENCE_PER_NODE = 5e-5
_KEPT_VARIANTS = 8
_KEPT_SAMPLES = 16
_KEPT_BINDINGS = 512
#: No more elements than this decide a shape.
MOST_SIZES = 64


class Refused(Exception):
    def __init__(self, nodes: Collection[Node] = ()) -> None:
        #: Those that generated code cannot run, if they are known.
        self.nodes = nodes


def varies(history: Sequence[int]) -> bool:
    return len(set(history)) > 1


class _Variant:
    """The program for samples like one. What has varied among them may vary.

    Numbers that have always been equal must stay so. A size of zero or one is built in.
    """

    def __init__(
        self, trace: Callable[[Sample], Program], chosen: Sample, others: Sequence[Sample]
    ) -> None:
        from headrace.native.lazy import nodes

        self._ranks = list(map(len, chosen))
        histories = list(zip(*map(_numbers, [*others, chosen]), strict=True))
        context, symbols = contextvars.copy_context(), dict[tuple[int, ...], Any]()
        context.run(nodes.trace.set, notes := nodes.Trace())
        for history in histories:
            if history not in symbols and varies(history) and history[-1] > 1:
                symbols[history] = notes.symbols.new(history[-1])
        firsts = {history: place for place, history in reversed(list(enumerate(histories)))}
        self._free = [firsts[history] for history in symbols]
        self._fixed = [history[-1] for history in histories]
        #: For each number its place among those that are given, followed by the fixed ones.
        self._sources = [
            firsts[history] if history in symbols else len(histories) + place
            for place, history in enumerate(histories)
        ]
        each = (symbols.get(history, history[-1]) for history in histories)
        parts = tuple(tuple(itertools.islice(each, rank)) for rank in self._ranks)
        self._program = context.run(trace, parts)

    def bind(self, sample: Sample) -> Binding | None:
        if list(map(len, sample)) != self._ranks:
            return None
        numbers = _numbers(sample)
        if numbers != list(map((numbers + self._fixed).__getitem__, self._sources)):
            return None
        if min(free := [numbers[place] for place in self._free], default=0) < 0:
            return None
        return self._program.bind(free)


def _numbers(sample: Sample) -> list[int]:
    return list(itertools.chain.from_iterable(sample))


def _openness(sample: Sample) -> int:
    return sum(number > 1 for number in _numbers(sample))


class Variants:
    def __init__(self, trace: Callable[[Sample], Program], nodes: int, is_eager: bool) -> None:
        self._trace, self._nodes, self._is_eager = trace, nodes, is_eager
        self._patience = _PATIENCE + _PATIENCE_PER_NODE * nodes
        #: What NumPy has spent since the last program was made.
        self.spent = 0.0
        self.is_refused = False
        self._variants: list[_Variant] = []
        self._bindings: dict[Any, Binding] = {}
        self._samples: dict[Sample, None] = {}

    def __len__(self) -> int:
        return len(self._variants)

    def binding(self, given: Sequence[Any], by_value: Sequence[int]) -> Binding | None:
        """Of a program for these arrays, which is made if it is time. That may be `Refused`."""
        key: Any = [DEAD if array is None else array.shape for array in given]
        for index in by_value:
            array = given[index]
            is_few = array is not None and array.size <= MOST_SIZES
            key.append(tuple(array.ravel().tolist()) if is_few else ())
        if found := self._bindings.get(sample := tuple(key)):
            return found
        if None in sample:  # a variable has no value
            return None
        if not (found := self._bind(sample)) and not self.is_refused:
            self._samples = dict.fromkeys([*self._samples, sample][-_KEPT_SAMPLES:])
            if self._is_eager or self.spent > self._patience:
                self._generate(sample)
                found = self._bind(sample)
        if found:
            if len(self._bindings) >= _KEPT_BINDINGS:
                self._bindings = {}
            self._bindings[sample] = found
        return found

    def _bind(self, sample: Sample) -> Binding | None:
        for variant in self._variants:
            if found := variant.bind(sample):
                return found
        return None

    def _announcement(self) -> str:
        return f"Still generating code for {self._nodes:,} ops, to serve for any shapes."

    @stopwatch.timed(stopwatch.COMPILING)
    @allocator.collection_paused()
    def _generate(self, latest: Sample) -> None:
        """For the sample that leaves most open, if none takes that yet."""
        ranks = list(map(len, latest))
        alike = [sample for sample in self._samples if list(map(len, sample)) == ranks]
        chosen = max([latest, *alike], key=_openness)
        if self._is_eager or self._bind(chosen):
            chosen = latest
        self.spent = 0.0
        try:
            with compile_time.counted(), compile_time.announced(self._announcement):
                variant = _Variant(self._trace, chosen, alike)
        except (Refused, Unsupported, OverflowError) as refusal:
            self.is_refused = True
            raise Refused(getattr(refusal, "nodes", ())) from None
        if len(self._variants) >= _KEPT_VARIANTS:
            self._patience *= 2
        self._variants = [variant, *self._variants][:_KEPT_VARIANTS]
