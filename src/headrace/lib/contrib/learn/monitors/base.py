"""What a monitor is, and how monitors run as a hook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.graph import get_default_graph
from headrace.lib.estimator.calling import call_with
from headrace.lib.train.hooks import SessionRunArgs, SessionRunHook
from headrace.lib.train.hooks.stepping import global_step_for


class BaseMonitor:
    """Is told of each training step. An override calls the method that it overrides."""

    def __init__(self) -> None:
        self._begun = False
        self._current_epoch: int | None = None
        self._current_step: int | None = None
        self._max_steps: int | None = None
        self._estimator: Any = None

    @property
    def run_on_all_workers(self) -> bool:
        """If false, only the chief runs it."""
        return False

    def set_estimator(self, estimator: Any) -> None:
        if estimator is None:
            raise ValueError("Missing estimator.")
        self._estimator = estimator

    def begin(self, max_steps: int | None = None) -> None:
        """Called while ops can still be added to the graph."""
        if self._begun:
            raise ValueError("begin called twice without end.")
        self._begun, self._max_steps = True, max_steps

    def end(self, session: Any = None) -> None:
        if not self._begun:
            raise ValueError("end called without begin.")
        self._begun, self._max_steps = False, None

    def epoch_begin(self, epoch: int) -> None:
        if self._current_epoch is not None:
            raise ValueError("epoch_begin called twice without epoch_end.")
        self._current_epoch = epoch

    def epoch_end(self, epoch: int) -> None:
        if self._current_epoch != epoch:
            raise ValueError(f"epoch_end expected {self._current_epoch} but got {epoch}.")
        self._current_epoch = None

    def step_begin(self, step: int) -> list[Any]:
        """Gives the tensors, or their names, to compute with the step."""
        if step < 0 or (self._max_steps is not None and step > self._max_steps):
            raise ValueError(f"Invalid step {step}.")
        self._current_step = step
        return []

    def step_end(self, step: int, output: dict[Any, Any]) -> bool | None:
        """Is given the values that `step_begin` asked for. A true result stops the training."""
        if self._current_step != step:
            raise ValueError(f"step_end expected {self._current_step} but got {step}.")
        self._current_step = None
        return False

    def post_step(self, step: int, session: Any) -> None:
        """Called after `step_end`, with a session to run anything else in."""


class EveryN(BaseMonitor):
    """Acts on the `first_n_steps`, and then on one step in `every_n_steps`."""

    def __init__(self, every_n_steps: int = 100, first_n_steps: int = 1) -> None:
        super().__init__()
        self._every_n_steps, self._first_n_steps = every_n_steps, first_n_steps
        self._last_active_step = 0
        self._last_successful_step: int | None = None
        self._is_active = False

    def every_n_step_begin(self, step: int) -> list[Any]:
        return []

    def every_n_step_end(self, step: int, outputs: dict[Any, Any]) -> bool | None:
        return False

    def every_n_post_step(self, step: int, session: Any) -> None:
        """Also called for the last step of all."""

    def step_begin(self, step: int) -> list[Any]:
        super().step_begin(step)
        is_due = step >= self._last_active_step + self._every_n_steps
        self._is_active = is_due or step <= self._first_n_steps or step == self._max_steps
        return self.every_n_step_begin(step) if self._is_active else []

    def step_end(self, step: int, output: dict[Any, Any]) -> bool | None:
        super().step_end(step, output)
        return self.every_n_step_end(step, output) if self._is_active else False

    def post_step(self, step: int, session: Any) -> None:
        super().post_step(step, session)
        if self._is_active:
            self.every_n_post_step(step, session)
            self._last_active_step = step
        self._last_successful_step = step

    def end(self, session: Any = None) -> None:
        super().end(session)
        last = self._last_successful_step
        if last is not None and last != self._last_active_step:
            self.every_n_post_step(last, session)


def element(item: Any) -> Any:
    """A tensor of the default graph. The name of an op stands for its first output."""
    is_op_name = isinstance(item, str) and ":" not in item
    return get_default_graph().as_graph_element(f"{item}:0" if is_op_name else item)


class RunHookAdapterForMonitors(SessionRunHook):
    """Runs monitors as a hook. They are told the number of the step that is about to be made."""

    def __init__(self, monitors: Sequence[Any]) -> None:
        self._monitors = monitors

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        self._step: int | None = None
        for monitor in self._monitors:
            monitor.begin(max_steps=None)

    def before_run(self, run_context: Any) -> SessionRunArgs:
        if self._step is None:
            self._step = int(run_context.session.run(self._global_step_tensor)) + 1
        wanted = []
        for monitor in self._monitors:
            own = monitor.step_begin(self._step) or []
            if not isinstance(own, list):
                raise ValueError(f"Monitor.step_begin should return a list, not {own!r}.")
            wanted += own
        self._wanted = wanted
        return SessionRunArgs([self._global_step_tensor, *map(element, wanted)])

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, *values = run_values.results
        outputs = dict(zip(self._wanted, values, strict=True))
        for monitor in self._monitors:
            if monitor.step_end(self._step, outputs):
                run_context.request_stop()
        for monitor in self._monitors:
            monitor.post_step(self._step, run_context.session)
        self._step = int(step) + 1

    def end(self, session: Any) -> None:
        for monitor in self._monitors:
            call_with(monitor.end, session=session)


def replace_monitors_with_hooks(monitors_or_hooks: Iterable[Any] | None, estimator: Any) -> list:
    """The hooks among these, and one more for the monitors that this task runs."""
    given = list(monitors_or_hooks or ())
    hooks = [item for item in given if isinstance(item, SessionRunHook)]
    monitors = [item for item in given if not isinstance(item, SessionRunHook)]
    if monitors and not estimator.config.is_chief:
        monitors = [monitor for monitor in monitors if monitor.run_on_all_workers]
    for monitor in monitors:
        monitor.set_estimator(estimator)
    return [*hooks, RunHookAdapterForMonitors(monitors)] if monitors else hooks
