"""A queue as a session holds it: its elements, and the enqueues and dequeues that wait on it."""

from __future__ import annotations

import copy
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from headrace.base import errors
from headrace.graph import Operation
from headrace.ops.queues import diagnosis
from headrace.ops.queues.buffers import Buffer, Element
from headrace.ops.queues.elements import Layout

#: `Context.wait`, or any function that waits as it does.
Wait = Callable[[threading.Condition, Callable[[], Any]], Any]

#: How long a dequeue waits for queue runners to be started before it gives up on them.
PATIENCE_SECONDS = 5.0


@dataclass(eq=False)
class _Put:
    elements: Sequence[Element]
    admitted: int = 0
    is_over: bool = False
    error: BaseException | None = None


@dataclass(eq=False)
class _Take:
    """Wants `most` elements. Once the queue is closed it settles for `fewest`."""

    most: int
    fewest: int
    elements: list[Element] = field(default_factory=list)
    is_over: bool = False
    error: BaseException | None = None


class Queue:
    """Requests are served in order, bit by bit, so one may be larger than the capacity.

    Whichever thread changes the queue serves all that it can, and the others wake only when done.
    """

    def __init__(
        self, op: Operation, layout: Layout, buffer: Buffer, capacity: int, reserve: int = 0
    ) -> None:
        self.op, self.layout = op, layout
        self.capacity = sys.maxsize if capacity < 0 else capacity
        self.is_closed = False
        #: Whether anything has ever fed the queue, or is running in order to.
        self.is_fed = False
        self._buffer, self._reserve = buffer, reserve
        self._puts: deque[_Put] = deque()
        self._takes: deque[_Take] = deque()
        self._failure: BaseException | None = None
        self._has_served = False
        self._changed = threading.Condition()

    def __str__(self) -> str:
        return f"{self.op.type.removesuffix('V2')} '{self.op.attrs['shared_name'] or self.op.name}'"

    @property
    def size(self) -> int:
        return len(self._buffer)

    def put(self, elements: Sequence[Element], wait: Wait) -> None:
        request = _Put(elements)
        with self._changed:
            if self.is_closed:
                raise errors.CancelledError.of(f"{self} is closed.")
            self.is_fed = True
            self._puts.append(request)
            self._serve()
            try:
                wait(self._changed, lambda: request.is_over)
            except BaseException as error:
                if not request.is_over:
                    self._puts.remove(request)
                    self._serve()
                raise self._interrupted("Enqueue", error) from None
        if request.error:
            raise request.error

    def take(self, most: int, fewest: int, wait: Wait) -> list[Element]:
        """`most` elements or, at the end, as few as `fewest`. An interrupted call takes none."""
        request, deadline = _Take(most, fewest), time.monotonic() + PATIENCE_SECONDS

        def is_over() -> bool:
            nonlocal deadline
            if not (request.is_over or self.is_fed) and time.monotonic() > deadline:
                diagnosis.check_needs_no_runner(self.op, str(self))
                deadline += PATIENCE_SECONDS
            return request.is_over

        with self._changed:
            self._takes.append(request)
            self._serve()
            self._changed.notify_all()  # for those in `room`
            try:
                wait(self._changed, is_over)
            except BaseException as error:
                if not request.is_over:
                    self._takes.remove(request)
                self._buffer.put_back(request.elements)
                self._serve()
                raise self._interrupted("Dequeue", error) from None
        if request.error:
            raise request.error
        return request.elements

    def take_ready(self, most: int) -> list[Element]:
        """As many as can be had without waiting, up to `most`."""
        taken: list[Element] = []
        with self._changed:
            while not self._takes and (count := min(most - len(taken), self._spare())) > 0:
                taken += self._buffer.take(count)
                self._serve()
            self._changed.notify_all()
        return taken

    def room(self, enough: int, promised: Callable[[], int], timeout: float) -> int:
        """How many more elements would be accepted at once, besides those `promised`.

        Waits up to `timeout` until that is `enough`, or until a dequeue is in need.
        """

        def free() -> int:
            needed = sum(take.most - len(take.elements) for take in self._takes)
            return self.capacity - len(self._buffer) + needed - promised()

        with self._changed:
            self._changed.wait_for(
                lambda: self.is_closed or free() >= (1 if self._takes else enough), timeout
            )
            return free()

    def close(self, cancel_pending: bool, failure: BaseException | None = None) -> None:
        """With a `failure`, dequeues raise that where they would have reported the end."""
        with self._changed:
            if not self.is_closed:
                self.is_closed, self._failure = True, failure
            while cancel_pending and self._puts:
                error = errors.CancelledError.of(
                    f"Enqueue operation was cancelled: {self} is closed."
                )
                self._finish(self._puts, error)
            self._serve()
            self._changed.notify_all()

    def release(self) -> None:
        self.close(
            True,
            errors.CancelledError.of("Dequeue operation was cancelled: Session has been closed."),
        )

    def _interrupted(self, action: str, error: BaseException) -> BaseException:
        if isinstance(error, errors.DeadlineExceededError):
            return errors.DeadlineExceededError.of(
                f"Timed out waiting for notification: {self} holds {self.size} elements and is "
                f"still {'full' if action == 'Enqueue' else 'short of them'}. {error.message}"
            )
        if isinstance(error, errors.CancelledError):
            return errors.CancelledError.of(f"{action} operation was cancelled: {error.message}")
        return error

    def _is_exhausted(self) -> bool:
        return self.is_closed and not self._puts

    def _spare(self) -> int:
        return len(self._buffer) - (0 if self._is_exhausted() else self._reserve)

    def _finish(self, requests: deque[Any], error: BaseException | None = None) -> None:
        request = requests.popleft()
        request.is_over, request.error = True, error
        self._changed.notify_all()

    def _serve(self) -> None:
        while self._admit() or self._hand_out():
            pass

    def _admit(self) -> bool:
        """Advance the first enqueue, and say whether that did anything."""
        if not self._puts:
            return False
        put = self._puts[0]
        count = min(len(put.elements) - put.admitted, max(self.capacity - len(self._buffer), 0))
        self._buffer.add(put.elements[put.admitted : put.admitted + count])
        put.admitted += count
        if put.admitted == len(put.elements):
            self._finish(self._puts)
        return put.is_over or count > 0

    def _hand_out(self) -> bool:
        if not self._takes:
            return False
        take, is_exhausted = self._takes[0], self._is_exhausted()
        if is_exhausted and len(take.elements) + len(self._buffer) < take.fewest:
            self._buffer.put_back(take.elements)
            take.elements = []
            self._finish(self._takes, self._ending(take))
            return True
        count = min(take.most - len(take.elements), max(self._spare(), 0))
        take.elements += self._buffer.take(count)
        if is_exhausted or len(take.elements) == take.most:
            self._has_served = True
            self._finish(self._takes)
        return take.is_over or count > 0

    def _ending(self, take: _Take) -> BaseException:
        if isinstance(self._failure, errors.OpError):
            return copy.copy(self._failure).attach(self._failure.op or self.op)
        if self._failure is not None:
            reason = f"{type(self._failure).__name__}: {self._failure}"
            return errors.UnknownError.of(f"The queue runner of {self} failed with {reason}")
        message = (
            f"{self} is closed and has insufficient elements (requested {take.most}, current size "
            f"{self.size})"
        )
        if not self._has_served:
            message += diagnosis.no_first_batch(self.op, self.size, take.most)
        return errors.OutOfRangeError.of(message)
