"""The base of the hooks that follow the global step."""

from __future__ import annotations

from typing import Any

from headrace.lib.train.hooks.base import SessionRunArgs, SessionRunContext, SessionRunHook
from headrace.lib.train.step_counter import get_global_step


class GlobalStepHook(SessionRunHook):
    """Fetches the global step with every run, which gives its value at the end of that run."""

    _global_step_tensor: Any = None

    def begin(self) -> None:
        self._global_step_tensor = get_global_step()
        if self._global_step_tensor is None:
            raise RuntimeError(
                f"Global step should be created to use {type(self).__name__}. Call "
                "tf.train.get_or_create_global_step(), and pass the result to minimize()."
            )

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._global_step_tensor)

    def _read_step(self, session: Any) -> int:
        return int(session.run(self._global_step_tensor))
