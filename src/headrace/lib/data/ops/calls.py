"""The functions of a pipeline, and applying one to every element of a stream."""

from __future__ import annotations

import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import Context, Operation
from headrace.graph.functions import FunctionGraph
from headrace.lib.data.ops.streams import (
    CHUNK_ELEMENTS,
    Chunk,
    Element,
    Notice,
    Pause,
    Reading,
    Source,
    in_pieces,
    one_by_one,
)
from headrace.native import pool
from headrace.ops.batching import BatchedFunction
from headrace.ops.random.philox import is_seeded

#: Some elements and what the function gave for them, or a notice.
Outcome = tuple[Chunk, Chunk] | Notice

_FIRST_TRY = 8  # elements: nothing is known yet of how large the results are
#: A record that takes less is mostly Python's work, which threads only slow down.
_WORTH_A_THREAD_SECONDS = 0.5e-3
#: And so is a batch that takes no more than this for each further record.
_LOCKED_SECONDS = 30e-6
_SURELY_QUICK = 32  # calls in a row


class Body(FunctionGraph):
    """The graph of a function that a dataset applies."""

    @functools.cached_property
    def ops_with_state(self) -> list[Operation]:
        return [op for op in self.get_operations() if op.definition.state_rule]

    @functools.cached_property
    def calls_python(self) -> bool:
        return any(op.definition.calls_python for op in self.get_operations())


class _Batching:
    """A body's batched form in one session, if it has one."""

    def __init__(self, body: Body, planned: Any) -> None:
        shared = [body.captures[tensor] for tensor in body.captured_values]
        self.function = BatchedFunction.of(
            body.arguments, shared, body.results, body.effects, planned.state_of
        )
        #: Puts back the seeded numbers that were drawn for elements which nobody has taken yet.
        self.undo: Callable[[], None] | None = None

    def settle(self) -> None:
        undo, self.undo = self.undo, None
        if undo:
            undo()


def kept(value: np.ndarray) -> np.ndarray:
    """An array that will not change. A view may be of what the program fed."""
    return value if value.flags.owndata else value.copy()


class Call:
    """A body, with the values that it captured."""

    def __init__(self, body: Body, captured: Sequence[np.ndarray], context: Context) -> None:
        self._body, self._captured = body, [kept(value) for value in captured]
        self._planned: Any = context.function(body)
        self._batching = context.resource((_Batching, body), lambda: _Batching(body, self._planned))
        self._step = _FIRST_TRY
        # Python code may be waiting, which only the wall clock shows, or waiting for its peers.
        self._clock = time.perf_counter if body.calls_python else time.thread_time
        self._quick_calls = 0 if body.calls_python else _SURELY_QUICK

    def __call__(self, reading: Reading, arguments: Element) -> Element:
        """The results for one element."""
        self._prepare(reading)
        return self._planned([*arguments, *self._captured], reading.consumer.run)

    def _prepare(self, reading: Reading) -> None:
        if not self._body.ops_with_state:
            return
        self._batching.settle()
        if self._body not in reading.history.restarted:
            reading.history.restarted.add(self._body)  # a seeded iterator repeats itself
            for op in self._body.ops_with_state:
                self._planned.restart(op)

    def attempt(self, reading: Reading, arguments: Element) -> Element | errors.OpError:
        try:
            return self(reading, arguments)
        except errors.OpError as error:
            return error

    def over(self, source: Source, reading: Reading, threads: int = 1) -> Iterator[Outcome]:
        """The outcomes for a source's elements, in order. OutOfRangeError ends them."""
        for outcome in self._outcomes(source, reading, threads):
            if isinstance(outcome, errors.OutOfRangeError):
                return
            yield outcome

    def _outcomes(self, source: Source, reading: Reading, threads: int) -> Iterator[Outcome]:
        if any(map(is_seeded, self._body.ops_with_state)):
            threads = 1  # or the elements would race for their random numbers
        running: deque[_Task] = deque()
        for piece in self._pieces(source, reading):
            is_slow = self._quick_calls < _SURELY_QUICK
            if isinstance(piece, Chunk) and threads > 1 and is_slow:
                running.append(_Task(self._apply(piece, reading.in_background())))
                while len(running) >= self._at_once(threads):
                    yield from running.popleft().outcomes()
                continue
            while running and not isinstance(piece, Pause):
                yield from running.popleft().outcomes()
            yield from self._apply(piece, reading) if isinstance(piece, Chunk) else [piece]
        while running:
            yield from running.popleft().outcomes()

    def _at_once(self, threads: int) -> int:
        """A piece of large records has every core to itself; a second fills the gaps."""
        batched = self._batching.function
        if batched is None:
            return threads
        return 2 if batched.uses_threads else min(threads, max(2, pool.thread_count()))

    def _pieces(self, source: Source, reading: Reading) -> Iterator[Chunk | Notice]:
        group = reading.group if self._batching.function else 1
        stream = source.open(reading.in_groups(group))
        if not self._batching.function:
            return (i if isinstance(i, Notice) else Chunk.of(i) for i in one_by_one(stream))
        return in_pieces(stream, group, lambda: self._step)

    def _note(self, seconds: float, records: int) -> None:
        least = _WORTH_A_THREAD_SECONDS + _LOCKED_SECONDS * (records - 1)
        self._quick_calls = self._quick_calls + 1 if seconds < least else 0

    def _apply(self, chunk: Chunk, reading: Reading) -> Iterator[Outcome]:
        batched, start = self._batching.function, self._clock()
        if batched is None or chunk.size == 1:
            result = self.attempt(reading, chunk.element(0))
            self._note(self._clock() - start, 1)
            yield (chunk, Chunk.of(result)) if isinstance(result, list) else result
            return
        self._prepare(reading)
        position = batched.position()
        if (results := batched(chunk.size, chunk.columns, self._captured)) is None:
            # Halving finds the record at fault, which then fails as it would alone.
            yield from self._apply(chunk.part(0, chunk.size // 2), reading)
            yield from self._apply(chunk.part(chunk.size // 2), reading)
            return
        self._note(self._clock() - start, chunk.size)
        self._step = min(self._step * 4, batched.records_at_once(reading.group), CHUNK_ELEMENTS)
        if batched.is_seeded and chunk.size > reading.group:
            yield from self._as_asked(chunk, Chunk(chunk.size, results), position, reading)
        else:
            yield chunk, Chunk(chunk.size, results)

    def _as_asked(
        self, chunk: Chunk, results: Chunk, position: list[np.ndarray], reading: Reading
    ) -> Iterator[Outcome]:
        """Hands on no more than is used at once, in case the function is next used elsewhere."""
        batching, batched, taken = self._batching, self._batching.function, 0

        def undo() -> None:
            batched.go_back(position)
            batched(taken, chunk.part(0, taken).columns, self._captured)

        batching.undo = undo
        while taken < chunk.size and batching.undo is undo:
            first, taken = taken, min(taken + reading.group, chunk.size)
            if taken == chunk.size:
                batching.undo = None
            yield chunk.part(first, taken), results.part(first, taken)
        for first in range(taken, chunk.size, reading.group):
            yield from self._apply(chunk.part(first, first + reading.group), reading)


class _Task:
    """Outcomes that a thread is computing. A pool's threads would keep the process alive."""

    def __init__(self, work: Iterator[Outcome]) -> None:
        self._done = threading.Condition()
        self._result: list[Outcome] | BaseException | None = None
        threading.Thread(target=self._run, args=[work], name="headrace-map", daemon=True).start()

    def _run(self, work: Iterator[Outcome]) -> None:
        result: list[Outcome] | BaseException
        try:
            result = list(work)
        except BaseException as error:
            result = error
        with self._done:
            self._result = result
            self._done.notify_all()

    def outcomes(self) -> Iterator[Outcome]:
        while self._result is None:
            yield Pause(self._done, lambda: self._result is not None)
        if isinstance(self._result, BaseException):
            raise self._result
        yield from self._result
