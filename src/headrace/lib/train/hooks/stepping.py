"""What the hooks that follow the global step share."""

from __future__ import annotations

from typing import Any

from headrace.lib.train.hooks.base import SessionRunArgs, SessionRunContext
from headrace.lib.train.step_counter import get_global_step


def global_step_for(hook: Any) -> Any:
    if (step := get_global_step()) is None:
        raise RuntimeError(
            f"Global step should be created to use {type(hook).__name__}. Call "
            "tf.train.get_or_create_global_step(), and pass the result to minimize()."
        )
    return step


def fetch_global_step(self: Any, run_context: SessionRunContext) -> SessionRunArgs:
    """A `before_run` that asks for the global step, as it is at the end of the run."""
    return SessionRunArgs(self._global_step_tensor)
