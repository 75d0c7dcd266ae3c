"""Pauses between attempts at something that another task has to make possible."""

from __future__ import annotations

import math
import time

from headrace.base import logging

_SHORTEST_PAUSE_SECONDS = 0.05
#: A pause is this share of the wait so far, so that it adds little to the wait that was needed.
_PAUSE_SHARE = 0.1
_SECONDS_BETWEEN_NOTICES = 30


class Patience:
    """One wait, of at most `limit` seconds. Its pauses start short and grow to `longest_pause`."""

    def __init__(self, longest_pause: float, limit: float | None = None) -> None:
        self._longest_pause = longest_pause
        self._start = time.monotonic()
        self._deadline = self._start + (math.inf if limit is None else limit)
        self._next_notice = self._start

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def pause(self, notice: str) -> bool:
        """Sleep, and now and then log `notice`. False, at once, if the time is up."""
        now = time.monotonic()
        if now >= self._deadline:
            return False
        waited = now - self._start
        if now >= self._next_notice:
            # A short wait is the usual start of a cluster. A long one should explain itself.
            level = logging.INFO if waited < _SECONDS_BETWEEN_NOTICES else logging.WARN
            logging.log(level, "%s", notice)
            self._next_notice = now + _SECONDS_BETWEEN_NOTICES
        wanted = max(_SHORTEST_PAUSE_SECONDS, waited * _PAUSE_SHARE)
        time.sleep(min(wanted, self._longest_pause, self.seconds_left))
        return True
