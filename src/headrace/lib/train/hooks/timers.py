"""When a periodic hook is due."""

from __future__ import annotations

import time
from typing import Any


class SecondOrStepTimer:
    """Is due at once, and then every `every_secs` seconds or every `every_steps` steps."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if every_secs is None and every_steps is None:
            raise ValueError("Either every_secs or every_steps should be provided.")
        if every_secs is not None and every_steps is not None:
            raise ValueError("Can not provide both every_secs and every_steps.")
        self._every_secs, self._every_steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        self._last_triggered_step: Any = None
        self._last_triggered_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        """Whether it is due. It is never due twice for one step."""
        last = self._last_triggered_step
        if last is None or step == last:
            return last is None
        if self._every_secs is None:
            return bool(step - last >= self._every_steps)
        return time.time() >= self._last_triggered_time + self._every_secs

    def update_last_triggered_step(self, step: int) -> tuple[float | None, int | None]:
        """Start a new period. Gives the seconds and steps of the last one, or two Nones."""
        last, then = self._last_triggered_step, self._last_triggered_time
        self._last_triggered_step, self._last_triggered_time = step, time.time()
        return (None, None) if last is None else (self._last_triggered_time - then, step - last)

    def last_triggered_step(self) -> int | None:
        return self._last_triggered_step


class NeverTriggerTimer:
    """Is never due."""

    def reset(self) -> None:
        """There is nothing to forget."""

    def should_trigger_for_step(self, step: int) -> bool:
        return False

    def update_last_triggered_step(self, step: int) -> tuple[None, None]:
        return None, None

    def last_triggered_step(self) -> None:
        return None
