"""Hooks that decide when training starts and stops, and what is run or fed with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import errors, logging
from headrace.lib.train.hooks.base import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from headrace.lib.train.hooks.stepping import fetch_global_step, global_step_for
from headrace.lib.train.patience import Patience

_LONGEST_STEP_POLL_SECONDS = 0.5


class StopAtStepHook(SessionRunHook):
    """Stops at the global step `last_step`, or `num_steps` after the one that it finds."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if num_steps is None and last_step is None:
            raise ValueError("One of num_steps or last_step must be specified.")
        if num_steps is not None and last_step is not None:
            raise ValueError("Only one of num_steps or last_step can be specified.")
        self._num_steps: Any = num_steps
        self._last_step = last_step

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)

    before_run = fetch_global_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._last_step is None:
            self._last_step = int(session.run(self._global_step_tensor)) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results >= self._last_step:
            run_context.request_stop()


class GlobalStepWaiterHook(SessionRunHook):
    """Holds back the first run until other workers have reached `wait_until_step`."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        self._has_waited = self._wait_until_step <= 0

    def before_run(self, run_context: SessionRunContext) -> None:
        if self._has_waited:
            return
        patience = Patience(_LONGEST_STEP_POLL_SECONDS)
        while (
            step := int(run_context.session.run(self._global_step_tensor))
        ) < self._wait_until_step:
            patience.pause(f"Waiting for global step {self._wait_until_step}; it is at {step}.")
        self._has_waited = True


class NanLossDuringTrainingError(RuntimeError):
    """The loss became NaN."""

    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """Raises when the loss is NaN, or only stops if `fail_on_nan_loss` is false."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not np.isnan(run_values.results).any():
            return
        level = logging.ERROR if self._fail_on_nan_loss else logging.WARN
        logging.log(level, "Model diverged with loss = NaN.")
        if self._fail_on_nan_loss:
            raise NanLossDuringTrainingError
        run_context.request_stop()


class FinalOpsHook(SessionRunHook):
    """Computes `final_ops` as the session ends, and keeps the result."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._final_ops, self._final_ops_feed_dict = final_ops, final_ops_feed_dict
        self._final_ops_values: Any = None

    @property
    def final_ops_values(self) -> Any:
        return self._final_ops_values

    def end(self, session: Any) -> None:
        if self._final_ops is None:
            return
        try:
            self._final_ops_values = session.run(self._final_ops, self._final_ops_feed_dict)
        except (errors.OutOfRangeError, StopIteration):
            logging.warning(
                "An OutOfRangeError or StopIteration came from the ops of a FinalOpsHook: they "
                "read input that has run out. A final op, such as the value of a metric, should "
                "read variables only."
            )
            raise


class FeedFnHook(SessionRunHook):
    """Feeds each run with the dict that `feed_fn()` gives."""

    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())
