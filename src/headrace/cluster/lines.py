"""An open stream to a task, for one call at a time, which costs less than starting each anew."""

from __future__ import annotations

import concurrent.futures
import itertools
import queue
import secrets
import threading
import weakref
from collections.abc import Iterable
from typing import Any

from headrace.cluster import windows, wire
from headrace.runtime.state.run import POLL_SECONDS, Run


class Line:
    """After a call has failed it is of no more use."""

    def __init__(self, channel: Any, headers: Any) -> None:
        self._requests: queue.SimpleQueue[Iterable[bytes] | None] = queue.SimpleQueue()
        weakref.finalize(self, self._requests.put, None)
        frames = itertools.chain.from_iterable(iter(self._requests.get, None))
        self.name = secrets.token_hex(8)
        headers = (*headers, (wire.LINE_HEADER, self.name))
        self._replies = channel.stream_stream(f"/{wire.SERVICE}/Calls")(frames, metadata=headers)
        self._window: windows.Window | None = None
        self._has_offered = False

    def call(self, parts: wire.Parts) -> Any:
        if not self._has_offered:
            with windows.offered() as (name, window):
                self._window = window if window and self._round_trip([wire.OFFER + name]) else None
            self._has_offered = True
        reply = self._round_trip(windows.frames(parts, self._window))
        return self._window.take(reply) if self._window else reply

    def call_watching(self, parts: wire.Parts, run: Run) -> Any:
        """`call`, which ends when the run does."""
        outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()

        def call() -> None:
            try:
                outcome.set_result(self.call(parts))
            except Exception as error:
                # Its frames hold as much of the reply as had come.
                outcome.set_exception(error.with_traceback(None))

        try:
            threading.Thread(target=call, name="headrace-call", daemon=True).start()
            while not concurrent.futures.wait([outcome], POLL_SECONDS).done:
                run.check_alive()
        except BaseException:
            self._cancel()
            raise
        return outcome.result()

    def _round_trip(self, frames: Iterable[bytes]) -> bytes | bytearray:
        try:
            self._requests.put(frames)
            return wire.gathered(next(self._replies), self._replies)
        except BaseException:
            self._cancel()
            raise

    def _cancel(self) -> None:
        self._replies.cancel()
        self._requests.put(None)
