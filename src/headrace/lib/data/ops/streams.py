"""What flows through a running pipeline.

Each stage is a generator. It passes elements on in chunks, so that Python works once a chunk, and
takes a chunk only when it needs an element of it. A stage with effects gives one element at a
time, so it never runs ahead of its consumer. An exception would end a generator, so errors and
waits travel as items too, and a stage passes on whatever is not a chunk.
"""

from __future__ import annotations

import contextvars
import dataclasses
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import Context, Operation
from headrace.ops.batching import Column, columns

INFINITE, UNKNOWN = -1, -2
#: Chunks stay about this small, so that they fit a cache and memory does not grow with the data.
CHUNK_ELEMENTS, CHUNK_BYTES = 1024, 4 << 20

Element = list[np.ndarray]


@dataclass(slots=True)
class Chunk:
    """One or more consecutive elements. A sparse tensor takes three columns."""

    size: int
    columns: list[Column]

    @staticmethod
    def of(element: Sequence[np.ndarray]) -> Chunk:
        return Chunk(1, [value[np.newaxis] for value in element])

    @staticmethod
    def stack(elements: Sequence[Element]) -> Chunk:
        return Chunk(len(elements), [columns.stack(v) for v in zip(*elements, strict=True)])

    @staticmethod
    def join(chunks: Sequence[Chunk]) -> Chunk:
        if len(chunks) == 1:
            return chunks[0]
        parts = zip(*(chunk.columns for chunk in chunks), strict=True)
        return Chunk(sum(chunk.size for chunk in chunks), [columns.join(part) for part in parts])

    def element(self, index: int) -> Element:
        return [columns.row(column, index) for column in self.columns]

    def elements(self) -> Iterator[Element]:
        return map(self.element, range(self.size))

    def part(self, start: int, stop: int | None = None, step: int = 1) -> Chunk:
        size = len(range(self.size)[start:stop:step])
        if size == self.size:
            return self
        return Chunk(size, [column[start:stop:step] for column in self.columns])

    def select(self, indices: np.ndarray) -> Chunk:
        return Chunk(len(indices), [columns.select(column, indices) for column in self.columns])

    def pieces(self) -> Iterator[Chunk]:
        """Its elements, in chunks of the usual size."""
        step = fitting(columns.size_in_bytes(self.columns) // max(self.size, 1))
        return (self.part(start, start + step) for start in range(0, self.size, step))


def fitting(bytes_per_element: int) -> int:
    """How many such elements make a chunk."""
    return max(2, min(CHUNK_ELEMENTS, CHUNK_BYTES // max(bytes_per_element, 1)))


@dataclass(frozen=True, slots=True)
class Pause:
    """Hands control to the consumer, who notices timeouts, and waits until `is_over()`."""

    condition: threading.Condition | None = None
    is_over: Callable[[], Any] = lambda: True

    def sit_out(self, context: Context) -> None:
        context.check_alive()
        if self.condition:
            with self.condition:
                context.wait(self.condition, self.is_over)


Notice = Pause | errors.OpError
Item = Chunk | Notice
Stream = Iterator[Item]


@dataclass
class History:
    """What one pass of an iterator has done so far."""

    records: int = 0
    epochs: int = 1
    #: Why a stage ended without giving anything, from the first that did.
    starved: str = ""
    restarted: set[Any] = field(default_factory=set)


@dataclass
class Consumer:
    """Whoever pulls the items. A background thread has no run."""

    caller: contextvars.Context
    run: Context | None = None
    #: Shows the next element of the nearest `prefetch`, if that is ready.
    peek: Callable[[], Element | None] | None = None


@dataclass(frozen=True)
class Reading:
    """What a stage is told when it is opened."""

    consumer: Consumer
    history: History = field(default_factory=History)
    #: How many elements the stages after it will use at once.
    group: int = 1

    def in_groups(self, group: int) -> Reading:
        return self if group == self.group else dataclasses.replace(self, group=group)

    def in_background(self) -> Reading:
        return dataclasses.replace(self, consumer=Consumer(self.consumer.caller))


@dataclass(eq=False)
class Source:
    """The value of a dataset tensor. It can be opened any number of times."""

    stream: Callable[[Reading], Iterable[Item]]
    cardinality: int = UNKNOWN
    #: Whether it takes one element for each that it gives, so that `Reading.group` holds upstream.
    keeps_pace: bool = False
    #: For a source that repeats in its own way: what makes that stream, given the count.
    repeated: Callable[[int], Source] | None = None
    #: For a concatenation: its sources, so that a long one is read without recursion.
    parts: tuple[Source, ...] = ()
    op: Operation | None = None

    @staticmethod
    def of(chunk: Chunk) -> Source:
        return Source(lambda reading: [chunk], chunk.size)

    def open(self, reading: Reading) -> Stream:
        """An error is blamed on the first stage that it passes. One that is raised is the last."""
        try:
            for item in self.stream(reading if self.keeps_pace else reading.in_groups(1)):
                yield item.attach(self.op) if isinstance(item, errors.OpError) else item
        except errors.OpError as error:
            yield error.attach(self.op)
        except RecursionError:
            yield errors.ResourceExhaustedError.of(
                "This pipeline has more stages than Python's recursion limit allows. Join some of "
                "them, or call sys.setrecursionlimit."
            ).attach(self.op)


def invalid(message: str) -> errors.OpError:
    return errors.InvalidArgumentError.of(message)


class Cursor:
    """A stream from which a stage takes as many elements as it likes."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._chunk, self._position = Chunk(0, []), 0
        #: How many elements are at hand.
        self.held = 0

    def fill(self) -> Generator[Pause, None, errors.OpError | None]:
        """Get elements, unless some are held. It returns the error that came instead, if one did.

        With no error and nothing held, the stream has ended.
        """
        while not self.held:
            item = next(self._stream, None)
            if isinstance(item, Chunk):
                self._chunk, self._position, self.held = item, 0, item.size
            elif isinstance(item, Pause):
                yield item
            else:
                return item
        return None

    def take(self, most: int) -> Chunk:
        start = self._position
        self._position += min(most, self.held)
        self.held -= self._position - start
        return self._chunk.part(start, self._position)

    def peek(self) -> Element | None:
        """Another thread may be taking elements meanwhile."""
        chunk, position = self._chunk, self._position
        return chunk.element(position) if position < chunk.size else None

    def take_one(self) -> Element:
        self._position += 1
        self.held -= 1
        return self._chunk.element(self._position - 1)


def one_by_one(stream: Stream) -> Iterator[Element | Notice]:
    for item in stream:
        if isinstance(item, Chunk):
            yield from item.elements()
        else:
            yield item


def in_pieces(stream: Stream, group: int, most: Callable[[], int]) -> Stream:
    """The same items, in chunks of up to `most()` elements that end where groups do.

    Small chunks are joined until they complete a group, so none is taken before it is needed.
    """
    held: list[Chunk] = []
    count = 0  # of those held, and of those given since the last whole group

    def pieces(chunk: Chunk, position: int) -> Iterator[Chunk]:
        start = 0
        while start < chunk.size:
            stop = start + most()
            whole = stop - (position + stop) % group
            yield chunk.part(start, stop := whole if whole > start else stop)
            start = stop

    for item in stream:
        if isinstance(item, Chunk):
            held.append(item)
            count += item.size
        if held and (count >= group or isinstance(item, errors.OpError)):
            joined = Chunk.join(held)
            held, position, count = [], count - joined.size, count % group
            if isinstance(item, Chunk) and count:
                joined, held = joined.part(0, -count), [joined.part(-count)]
            yield from pieces(joined, position)
        if not isinstance(item, Chunk):
            yield item
    if held:
        yield from pieces(Chunk.join(held), 0)


def drained(source: Source, context: Context) -> Iterator[Chunk]:
    """The chunks, for a kernel that reads a whole dataset. Errors are raised."""
    for item in source.open(Reading(Consumer(context.caller, context))):
        if isinstance(item, Chunk):
            yield item
        elif isinstance(item, Pause):
            item.sit_out(context)
        else:
            raise item
