"""Stopping a group of threads together."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from headrace.base import errors, logging

_POLL_SECONDS = 0.05


class Coordinator:
    """Lets any thread ask all to stop, and carries the first error to the one that joins them."""

    def __init__(self, clean_stop_exception_types: Any = None) -> None:
        clean = clean_stop_exception_types
        self._clean_stop_exception_types = (
            (errors.OutOfRangeError,) if clean is None else tuple(clean)
        )
        self._lock = threading.Lock()
        self._stop_event = threading.Event()
        self._error: BaseException | None = None
        self._joined = False
        self._registered_threads: set[threading.Thread] = set()

    def request_stop(self, ex: Any = None) -> None:
        """Ask the threads to stop. `ex`, an exception or `sys.exc_info()`, is raised by `join`."""
        error = self._as_error(ex)
        with self._lock:
            if self._joined and error is not None:
                raise error  # nobody is left to report it
            if not self._stop_event.is_set():
                if error is not None:
                    logging.info("Error reported to Coordinator: %s, %s", type(error), error)
                    self._error = error
                self._stop_event.set()

    def _as_error(self, ex: Any) -> BaseException | None:
        if isinstance(ex, tuple) and len(ex) == 3:
            ex = ex[1]
        if ex is None or isinstance(ex, self._clean_stop_exception_types):
            return None
        if isinstance(ex, BaseException):
            return ex
        return sys.exception() or ValueError(
            f"ex must be an exception or the tuple that sys.exc_info() gives, not {ex!r}."
        )

    def clear_stop(self) -> None:
        """Withdraw the request to stop, and forget its error."""
        with self._lock:
            self._joined = False
            self._error = None
            self._stop_event.clear()

    def should_stop(self) -> bool:
        return self._stop_event.is_set()

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turns an exception in the block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait for a request to stop. False if `timeout` seconds pass first."""
        return self._stop_event.wait(timeout)

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for this thread too."""
        with self._lock:
            self._registered_threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for the threads to end, then raise the error that stopped them, if any.

        Once a stop is requested they have `stop_grace_period_secs`; then it is a RuntimeError.
        """
        with self._lock:
            waiting = [*self._registered_threads.union(threads or ())]
        for thread in waiting:
            while thread.is_alive() and not self.should_stop():
                thread.join(_POLL_SECONDS)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in waiting:
            while thread.is_alive() and (left := deadline - time.monotonic()) > 0:
                thread.join(min(left, _POLL_SECONDS))
        with self._lock:
            self._joined = True
            self._registered_threads = set()
        self.raise_requested_exception()
        if running := sorted(thread.name for thread in waiting if thread.is_alive()):
            message = f"Coordinator stopped with threads still running: {' '.join(running)}"
            if not ignore_live_threads:
                raise RuntimeError(message)
            logging.info(message)

    @property
    def joined(self) -> bool:
        return self._joined

    def raise_requested_exception(self) -> None:
        """Raise the error that was given to `request_stop`, if any."""
        if (error := self._error) is not None:
            raise error


class LooperThread(threading.Thread):
    """Calls `target`, or `run_loop`, until its coordinator stops: on a timer, or without pause."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Any = None,
        kwargs: Any = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"'coord' argument must be a Coordinator: {coord}")
        if not target and (args or kwargs):
            raise ValueError("'args' and 'kwargs' argument require that you also pass 'target'")
        super().__init__(daemon=True)
        self._coord = coord
        self._timer_interval_secs = timer_interval_secs
        self._target, self._args, self._kwargs = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
    ) -> LooperThread:
        """Make a LooperThread and start it."""
        looper = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        looper.start()
        return looper

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._timer_interval_secs or 0
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called once, before the first round."""

    def stop_loop(self) -> None:
        """Called once, after the last round."""

    def run_loop(self) -> None:
        """One round."""
        if self._target:
            self._target(*self._args, **self._kwargs)
