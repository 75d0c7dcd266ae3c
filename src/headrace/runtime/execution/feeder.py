"""Doing the work of many runs of an enqueue op at once.

That is possible where the op enqueues a batchable function of one record, which a reader or another
queue gives. Only as many records are read as the queue has room for, so none is read earlier than
it would be one by one. They keep their order, and an error comes after the records before it.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import Operation, Tensor
from headrace.ops.batching import BatchedFunction, Column, columns
from headrace.ops.io.reader_state import Reader
from headrace.ops.io.readers import ReaderReadV2
from headrace.ops.lookup.tables import HashTable
from headrace.ops.queues import diagnosis
from headrace.ops.queues.kernels import QueueDequeueV2, QueueEnqueueV2
from headrace.ops.queues.state import Queue

_MOST_RECORDS = 512
_MOST_BYTES = 1 << 23
_POLL_SECONDS = 0.05
#: Threads that spend less than this on a record only fight over Python's lock.
_LIGHT_SECONDS = 100e-6


def local_resources(sess: Any, handles: Sequence[Tensor]) -> list[Any]:
    """The objects behind these handles, where the session runs in this process."""
    return [np.asarray(handle).item() for handle in sess.run(list(handles))] if handles else []


def _wait(condition: threading.Condition, is_over: Callable[[], Any]) -> None:
    """Closing a session closes its queues, which ends this wait."""
    while not is_over():
        condition.wait(_POLL_SECONDS * 10)


class Feeder:
    """The threads that run one enqueue op share this. `peers` ops fill the same queue."""

    def __init__(self, sess: Any, op: Any, peers: int) -> None:
        self._sess, self._op, self._peers = sess, op, peers
        self._step: Callable[[], Any] | None = None
        self._lock = threading.Lock()

    def step(self) -> None:
        """Run the op once, or do as much as that would many times."""
        if self._step is None:
            with self._lock:
                self._step = self._step or self._batched() or self._sess.make_callable(self._op)
        self._step()

    def _batched(self) -> Callable[[], None] | None:
        op = self._op
        if not isinstance(op, Operation) or op.definition is not QueueEnqueueV2 or op.region:
            return None
        handle, *results = op.inputs
        needed = list(diagnosis.upstream([*(tensor.op for tensor in results), *op.control_inputs]))
        sources = [other for other in needed if other.definition in (ReaderReadV2, QueueDequeueV2)]
        if len(sources) != 1 or sources[0].control_inputs or sources[0].region:
            return None
        (source,) = sources
        handles = [handle, *source.inputs]
        if any(tensor.op.inputs or tensor.op.control_inputs for tensor in handles):
            return None
        tables = [other.outputs[0] for other in needed if other.definition is HashTable]
        resources = local_resources(self._sess, handles)
        if not all(isinstance(found, Queue | Reader) for found in resources):
            return None
        state_of = self._sess._runtime.store.own_state
        function = BatchedFunction.of(source.outputs, tables, results, op.control_inputs, state_of)
        if function is None:
            return None
        shared = [np.asarray(table, object) for table in self._sess.run(tables)] if tables else []
        return _Batches(self._sess, op, source, function, resources, shared, self._peers).step


class _Batches:
    """Threads read in turn, compute side by side where that pays, and enqueue in order."""

    def __init__(
        self,
        sess: Any,
        op: Operation,
        source: Operation,
        function: BatchedFunction,
        resources: Sequence[Any],
        shared: Sequence[np.ndarray],
        peers: int,
    ) -> None:
        self._sess, self._op, self._source, self._function = sess, op, source, function
        self._queue, *self._origin = resources
        self._shared = shared
        # Several readers take short turns, so that their records still mingle.
        share = self._queue.capacity // (4 * peers) if peers > 1 else _MOST_RECORDS
        self._most = max(1, min(share, _MOST_RECORDS))
        self._limit = 1  # until the size of a record is known
        self._read = self._enqueued = 0
        self._reading, self._working = threading.Lock(), threading.Lock()
        self._is_light = False
        self._latest = threading.Event()
        self._latest.set()
        self._failure: Exception | None = None
        # Once glibc has freed a block this large, it stops returning each batch's memory to the
        # system, only to fault it in again. That is a third of the time for small records.
        np.empty(_MOST_BYTES, np.uint8)

    def step(self) -> None:
        takes_turns = self._is_light or self._function.is_seeded
        with self._working if takes_turns else contextlib.nullcontext():
            self._step()

    def _step(self) -> None:
        earlier, own, size = None, threading.Event(), 0
        try:
            with self._reading:
                earlier, self._latest = self._latest, own
                records = self._next_records()
                size = len(records[0])
                self._read += size
            start = time.perf_counter()
            results = self._function(size, records, self._shared)
            self._is_light = time.perf_counter() - start < size * _LIGHT_SECONDS
            earlier.wait()
            if self._failure:
                raise errors.CancelledError.of("Another thread of this queue runner has failed.")
            self._deliver(records, results)
        except Exception as error:
            if earlier:
                earlier.wait()
            # Each thread meets an end for itself, and keeping one would keep the reader's buffers.
            is_an_end = isinstance(error, errors.OutOfRangeError | errors.CancelledError)
            if self._failure is None and not is_an_end:
                self._failure = error
            raise self._failure or error from None
        finally:
            self._enqueued += size
            own.set()

    def _next_records(self) -> list[Column]:
        enough = min(self._limit, self._queue.capacity // 4) or 1
        room = self._queue.room(enough, lambda: self._read - self._enqueued, _POLL_SECONDS)
        most = max(1, min(room, self._limit))
        try:
            if isinstance(self._origin[0], Reader):
                reader, names = self._origin
                parts = reader.read(names, most, _wait, across_files=True)
                return [np.fromiter(part, object, len(part)) for part in parts]
            (queue,) = self._origin
            elements = queue.take(1, 1, _wait) + queue.take_ready(most - 1)
        except errors.OpError as error:
            raise error.attach(self._source) from None
        return [
            columns.stack([np.asarray(value, dtype.numpy) for value in values])
            for values, dtype in zip(zip(*elements, strict=True), queue.layout.types, strict=True)
        ]

    def _deliver(self, records: list[Column], results: list[Column] | None) -> None:
        size = len(records[0])
        if results is not None and self._enqueue(results):
            return
        if size == 1:  # for the error, just as a run would report it
            values = (columns.row(column, 0) for column in records)
            self._sess.run(self._op, dict(zip(self._source.outputs, values, strict=True)))
            return
        for part in slice(size // 2), slice(size // 2, size):
            half = [column[part] for column in records]
            self._deliver(half, self._function(len(half[0]), half, self._shared))

    def _enqueue(self, results: list[Column]) -> bool:
        """False, with nothing enqueued, if a result has a shape that the queue does not take."""
        layout = self._queue.layout
        arrays = [column for column in results if not isinstance(column, list)]
        try:
            if len(arrays) < len(results):
                rows = zip(*map(columns.rows, results), strict=True)
                elements = list(map(layout.element, rows))
            else:
                held = self._queue.capacity * sum(column[:1].nbytes for column in arrays)
                has_text = any(column.dtype == object for column in arrays)
                elements = layout.elements(arrays, copy=has_text or held > _MOST_BYTES)
        except errors.InvalidArgumentError:
            return False
        fitting = self._function.records_at_once()
        self._limit = max(1, min(self._most, fitting, 8 * self._limit))
        self._queue.put(elements, _wait)
        return True
