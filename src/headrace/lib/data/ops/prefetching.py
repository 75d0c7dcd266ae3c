"""Running the stages before a `prefetch` in a thread of their own."""

from __future__ import annotations

import atexit
import threading
import weakref
from collections import deque

from headrace.lib.data.ops.define import dataset_op
from headrace.lib.data.ops.mapping import AUTOTUNE
from headrace.lib.data.ops.streams import (
    Chunk,
    Element,
    Item,
    Pause,
    Reading,
    Source,
    Stream,
    invalid,
)

_TUNED_SIZE = 4
#: A thread with nothing to do for this long ends, so a session that was never closed can be freed.
_IDLE_SECONDS = 1.0
_POLL_SECONDS = 0.05
_ACTIVE: weakref.WeakSet[_Prefetcher] = weakref.WeakSet()


class _Prefetcher:
    def __init__(self, stream: Stream, capacity: int) -> None:
        self._stream, self._capacity = stream, capacity
        self._changed = threading.Condition()
        self._items: deque[Item] = deque()
        self._held = 0
        self._is_over = False
        self._crash: BaseException | None = None
        self._thread: threading.Thread | None = None

    def __iter__(self) -> Stream:
        _ACTIVE.add(self)
        try:
            while (item := self._take()) is not None:
                yield item
        finally:
            self.finish()
        if self._crash:
            raise self._crash

    def finish(self) -> None:
        """Stop, and let the element in hand be completed: its generator may be used again."""
        _ACTIVE.discard(self)
        thread = self._stop()
        if thread and thread is not threading.current_thread():
            thread.join(_IDLE_SECONDS)

    def _stop(self) -> threading.Thread | None:
        with self._changed:
            self._is_over = True
            self._changed.notify_all()
            return self._thread

    def _take(self) -> Item | None:
        with self._changed:
            # A thread does not survive a fork.
            if not self._is_over and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(
                    target=self._produce, name="headrace-prefetch", daemon=True
                )
                self._thread.start()
            if self._items:
                self._held -= _count(self._items[0])
                self._changed.notify_all()
                return self._items.popleft()
            return None if self._is_over else Pause(self._changed, self._is_ready)

    def peek(self) -> Element | None:
        with self._changed:
            item = self._items[0] if self._items else None
        return item.element(0) if isinstance(item, Chunk) and item.size else None

    def _is_ready(self) -> bool:
        return bool(self._items) or self._is_over

    def _has_room(self) -> bool:
        return self._held < self._capacity or self._is_over

    def _produce(self) -> None:
        try:
            while self._await_room():
                item = next(self._stream, None)
                if item is None:
                    self._stop()
                elif isinstance(item, Pause):
                    self._sit_out(item)
                else:
                    with self._changed:
                        self._items.append(item)
                        self._held += _count(item)
                        self._changed.notify_all()
        except BaseException as error:
            self._crash = error
            self._stop()

    def _await_room(self) -> bool:
        with self._changed:
            if not self._changed.wait_for(self._has_room, _IDLE_SECONDS):
                self._thread = None
                return False
            return not self._is_over

    def _sit_out(self, pause: Pause) -> None:
        if pause.condition:
            with pause.condition:
                pause.condition.wait_for(pause.is_over, _POLL_SECONDS)


def _count(item: Item) -> int:
    return item.size if isinstance(item, Chunk) else 1


@atexit.register
def _stop_all() -> None:
    """A thread that is still in native code when Python shuts down may abort the process."""
    for prefetcher in list(_ACTIVE):
        prefetcher.finish()


@dataset_op("PrefetchDataset", "input_dataset: variant, buffer_size: int64")
def PrefetchDataset(source: Source, size: int) -> Source:
    if size < AUTOTUNE:
        raise invalid("buffer_size must be >= 0 or set buffer_size to be -1 for auto-tuning")
    capacity = _TUNED_SIZE if size == AUTOTUNE else size

    def stream(reading: Reading) -> _Prefetcher:
        prefetcher = _Prefetcher(source.open(reading.in_background()), capacity)
        reading.consumer.peek = prefetcher.peek
        return prefetcher

    return Source(stream, source.cardinality, keeps_pace=True) if size else source
