"""A segment's padded programs: which one takes a sample, and what its padding wastes."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from headrace.runtime.xla.padding.sizing import Sample, Sizing

#: The share of a padded program's time that goes to masking.
_MASKS = 0.1


class Choice(NamedTuple):
    program: Any
    #: For each tighter program that could be made, the seconds that it would save of a run.
    wastes: list[tuple[Any, float]]


class _Program(NamedTuple):
    call: Any
    sizing: Sizing
    seconds: float


def _tighter(sample: Sample) -> list[Sample]:
    from headrace.runtime.xla.padding import sizing

    return list(dict.fromkeys(map(sample.rounded, (sizing.tight, sizing.usual))))


class PaddedPrograms:
    def __init__(self, compile_cost: float) -> None:
        self._compile_cost, self._programs = compile_cost, list[_Program]()
        #: By a signature, or by the rooms of a bucket, what a program for that would have saved.
        self.waste: dict[Any, float] = collections.defaultdict(float)

    def __len__(self) -> int:
        return len(self._programs)

    def add(self, call: Any, sizing: Sizing, seconds: float) -> None:
        """`seconds` is what its first sample would take without padding."""
        self._programs.append(_Program(call, sizing, seconds / sizing.filled(sizing.sample)))

    def choice(self, signature: Any, sample: Sample) -> Choice | None:
        """The smallest that takes the sample."""
        fitting = [each for each in self._programs if each.sizing.takes(sample)]
        if not fitting:
            return None
        call, sizing, seconds = min(fitting, key=lambda each: each.sizing.volume)
        wastes = [(signature, seconds * (1 + _MASKS - sizing.filled(sample)))]
        wastes += [(rooms, seconds * (1 - sizing.filled(rooms))) for rooms in _tighter(sample)]
        return Choice(call, wastes)

    def is_outgrown(self, choice: Choice) -> bool:
        """It counts the waste of one more run."""
        for tighter, seconds in choice.wastes:
            self.waste[tighter] += seconds
        return any(self.waste[tighter] > self._compile_cost for tighter, _ in choice.wastes)

    def is_repaid(self, tighter: Any) -> bool:
        """If it is, its count starts again."""
        return self.waste.get(tighter, 0) > self._compile_cost and bool(self.waste.pop(tighter))

    def repaid_rooms(self, sample: Sample) -> Sample | None:
        return next(filter(self.is_repaid, _tighter(sample)), None)
