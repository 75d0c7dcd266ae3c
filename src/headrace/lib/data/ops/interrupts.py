"""Holding Ctrl-C back while a pipeline's stages run, since an exception would end them."""

from __future__ import annotations

import _signal  # `signal`'s wrappers make enums, at ten times the cost
import _thread
import threading
from typing import Any

#: How long stages may keep an interrupt waiting. After that the iterator loses its place.
_GRACE_SECONDS = 0.5


class held_back:
    """Ctrl-C inside the block is raised at its end, so that a notebook can go on afterwards."""

    def __enter__(self) -> None:
        self._timer: threading.Timer | None = None
        self._handler = handler = _signal.getsignal(_signal.SIGINT)
        self._is_holding = (
            threading.current_thread() is threading.main_thread()
            # A run that writes variables has wrapped it.
            and getattr(handler, "__wrapped__", handler) is _signal.default_int_handler
        )
        if self._is_holding:
            _signal.signal(_signal.SIGINT, self._hold)

    def _hold(self, *_: Any) -> None:
        if self._timer:
            raise KeyboardInterrupt
        self._timer = threading.Timer(_GRACE_SECONDS, _interrupt_again)
        self._timer.daemon = True
        self._timer.start()

    def __exit__(self, kind: Any, *_: Any) -> None:
        if self._is_holding and _signal.getsignal(_signal.SIGINT) == self._hold:
            _signal.signal(_signal.SIGINT, self._handler)
        if self._timer:
            self._timer.cancel()
            if kind is not KeyboardInterrupt:
                raise KeyboardInterrupt


def _interrupt_again() -> None:
    if hasattr(_signal, "pthread_kill"):  # a real signal ends a blocking call too
        _signal.pthread_kill(threading.main_thread().ident, _signal.SIGINT)
    else:
        _thread.interrupt_main()
