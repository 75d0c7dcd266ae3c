"""Which sizes of a segment's inputs are left open, how much room each gets, and what fits."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from headrace.base.walking import reachable
from headrace.graph.kernels import NUMPY
from headrace.native.lazy.sizes import Size, Symbols
from headrace.ops.control.history import SteadyHistory
from headrace.runtime.planning.stages import Stage
from headrace.runtime.tape.variants import MOST_SIZES

#: Up to here each usual bucket is twice the one before. Beyond, there are two for each doubling.
_FINER_FROM = 32
#: After this many programs, the next is made to take all the samples that have been seen.
_FEW_PROGRAMS = 3
#: Unless it would then be this many times larger than any of them, as when a batch shrinks as its
#: length grows.
_ROOMIEST = 4
#: A bound that is this many times a size's example is too loose to be its room.
_LOOSEST = 64


class Sample(NamedTuple):
    """The sizes of a segment's inputs, and the integers among those that decide shapes."""

    #: All else that a program depends on. It ends with how many numbers each array has.
    form: tuple[Any, ...]
    numbers: tuple[int, ...]

    @property
    def volume(self) -> int:
        return sum(map(math.prod, self.parts(self.numbers)))

    def parts(self, numbers: Iterable[Any]) -> list[tuple[Any, ...]]:
        """As many numbers as it has, array by array."""
        each = iter(numbers)
        return [tuple(itertools.islice(each, count)) for count in self.form[-1]]

    def rounded(self, bucket: Bucket) -> Sample:
        return Sample(self.form, tuple(map(bucket, self.numbers)))


#: Rounds a size up to its room.
Bucket = Callable[[int], int]


def _rounded(size: int, steps: int) -> int:
    """To one of that many sizes for each doubling."""
    step = max(1, (1 << max(size - 1, 1).bit_length() - 1) // steps)
    return -(-size // step) * step


def usual(size: int) -> int:
    return _rounded(size, 2 if size > _FINER_FROM else 1)


def tight(size: int) -> int:
    return _rounded(size, 8)


def _ample(size: int) -> int:
    return max(_rounded(4 * size, 1), 2 * _FINER_FROM)


def first_rooms(samples: Sequence[Sample], earlier: int) -> Sample:
    """For the last sample, which none of that many earlier programs takes."""
    sample, numbers = samples[-1], np.array([each.numbers for each in samples], np.int64)
    steps = np.diff(numbers[-4:], axis=0)
    if len(steps) == 3 and (steps == steps[0]).all() and (steps >= 0).all():
        return sample.rounded(_ample)  # they will go on growing, as a decoder's do
    if earlier >= _FEW_PROGRAMS:
        # Where many sizes vary apart, some one of them is always over the edge of its bucket.
        most = numbers.max(axis=0)
        reach = np.where(numbers.min(axis=0) < most, most * (2 * earlier - 2) // earlier, most)
        covering = sample._replace(numbers=tuple(reach.tolist()))
        if covering.volume <= _ROOMIEST * max(each.volume for each in samples):
            return covering.rounded(usual)
    return sample.rounded(usual)


def deciding(stage: Stage, index: int, argument: Any) -> np.ndarray | None:
    """The elements of an input that is built in, if they may be symbols instead."""
    if isinstance(argument, SteadyHistory):
        array = argument.at(NUMPY, 0)
    elif index in stage.by_value and argument is not None:
        array = argument
    else:
        return None
    return np.asarray(array) if array.dtype.kind == "i" and array.size <= MOST_SIZES else None


def numbers_of(stage: Stage, arguments: Sequence[Any]) -> Iterator[Sequence[int]]:
    for index, argument in enumerate(arguments):
        if (elements := deciding(stage, index, argument)) is not None:
            yield elements.ravel().tolist()
        elif index not in stage.by_value:
            yield from (leaf.shape for leaf in jax.tree.leaves(argument))


def sample_of(stage: Stage, arguments: Sequence[Any], context: Any) -> Sample:
    def form(index: int, argument: Any) -> Any:
        if (elements := deciding(stage, index, argument)) is not None:
            return elements.shape, getattr(argument, "length", None)
        if index in stage.by_value and argument is not None:
            return argument.shape, argument.tobytes()
        return jax.tree.structure(argument)

    parts = list(numbers_of(stage, arguments))
    forms = itertools.starmap(form, enumerate(arguments))
    return Sample((context, *forms, tuple(map(len, parts))), tuple(itertools.chain(*parts)))


class Sizing:
    """For samples like the last of those given. What has varied among them may vary.

    Numbers that have always been equal must stay so. A size of zero or one is built in.
    """

    def __init__(self, samples: Sequence[Sample], symbols: Symbols, rooms: Sample) -> None:
        self.sample, self.symbols = samples[-1], symbols
        histories = list(zip(*(sample.numbers for sample in samples), strict=True))
        varying = [h for h in dict.fromkeys(histories) if len(set(h)) > 1 and h[-1] > 1]
        sizes = {history: symbols.new(history[-1]) for history in varying}
        #: The sample's numbers, with symbols for those that may vary.
        self.pattern = [sizes.get(history, history[-1]) for history in histories]
        self._free = list(map(histories.index, varying))
        #: The most that each symbol may be.
        self.limits = {sizes[histories[at]].text: rooms.numbers[at] for at in self._free}
        self.rooms: list[Any] = [
            self.limits[number.text] if type(number) is Size else number for number in self.pattern
        ]
        self.volume = Sample(rooms.form, tuple(self.rooms)).volume
        self.require([])

    def free(self, numbers: Sequence[int]) -> tuple[int, ...]:
        """The values of the symbols."""
        return tuple(numbers[place] for place in self._free)

    def function(self, expression: str, **names: Any) -> Callable[..., Any]:
        """Of the values of the symbols."""
        return eval(f"lambda {','.join(self.limits)}: {expression}", names)

    def require(self, conditions: Iterable[str]) -> None:
        ranges = [f"2<={name}<={limit}" for name, limit in self.limits.items()]
        self._holds = self.function(" and ".join(["True", *ranges, *conditions]))

    def takes(self, sample: Sample) -> bool:
        if sample.form != self.sample.form:
            return False
        values = dict(zip(self.limits, self.free(sample.numbers), strict=True))
        expected = tuple(values[n.text] if type(n) is Size else n for n in self.pattern)
        return expected == sample.numbers and self._holds(*values.values())

    def filled(self, sample: Sample) -> float:
        """The share of its room that the emptiest array uses."""
        triples = zip(self.pattern, sample.numbers, self.rooms, strict=True)
        shares = (min(n / room, 1) if type(size) is Size else 1 for size, n, room in triples)
        return min(map(math.prod, sample.parts(shares)), default=1)


class Rooms:
    """The room for any size of a trace. Sizes that it has found equal get the same."""

    def __init__(self, sizing: Sizing) -> None:
        self._sizing = sizing
        self._equals: dict[str, list[str]] = {}
        for condition in sizing.symbols.conditions:
            for one, other in itertools.permutations(condition.split("=="), 2):
                self._equals.setdefault(one, []).append(other)
        self._span = functools.cache(self._span_of)

    def __call__(self, size: Any) -> int:
        return self._span(size.text).high if type(size) is Size else size

    def is_padded(self, size: Any) -> bool:
        return type(size) is Size and self._span(size.text).low < self(size)

    def _span_of(self, text: str) -> _Span:
        sizing, equals = self._sizing, list(reachable([text], lambda t: self._equals.get(t, ())))
        ranges = [_Span(2, limit) for limit in sizing.limits.values()]
        spans = [_Span.of(sizing.function(each, max=_Span.largest)(*ranges)) for each in equals]
        low, high = max(span.low for span in spans), min(span.high for span in spans)
        example = sizing.function(text)(*sizing.free(sizing.sample.numbers))
        if high > _LOOSEST * max(example, 1):
            high = _ample(example)
            sizing.symbols.conditions[f"{text}<={high}"] = None
        return _Span(low, high)


class _Span:
    """The least and the most that an expression can be."""

    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high

    @staticmethod
    def of(value: Any) -> _Span:
        return value if isinstance(value, _Span) else _Span(value, value)

    @staticmethod
    def largest(*values: Any) -> _Span:
        spans = list(map(_Span.of, values))
        return _Span(max(span.low for span in spans), max(span.high for span in spans))

    def __add__(self, value: Any) -> _Span:
        other = _Span.of(value)
        return _Span(self.low + other.low, self.high + other.high)

    def __mul__(self, value: Any) -> _Span:
        other = _Span.of(value)
        ends = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return _Span(min(ends), max(ends))

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, value: Any) -> _Span:
        other = _Span.of(value)
        divisors = [b for b in (other.low, -1, 1, other.high) if b and other.low <= b <= other.high]
        ends = [a // b for a in (self.low, self.high) for b in divisors]
        return _Span(min(ends), max(ends))

    def __rfloordiv__(self, value: int) -> _Span:
        return _Span.of(value) // self
