"""Hooks that stop training early, or evaluate while it goes on."""

from __future__ import annotations

import operator
import time
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes, logging
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib import variables
from headrace.lib.estimator import engine
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.results import read_eval_metrics
from headrace.lib.estimator.spec import checked_hooks
from headrace.lib.train.hooks import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunHook,
    StopAtStepHook,
)
from headrace.lib.train.hooks.stepping import fetch_global_step, global_step_for
from headrace.lib.train.supervised import Scaffold
from headrace.ops import basics, state


def _stop_flag() -> Any:
    """The variable by which the chief tells the workers. TensorFlow's checkpoints hold it too."""
    with variables.variable_scope("signal_early_stopping", reuse=variables.AUTO_REUSE):
        zeros = variables.initializers.Zeros()
        return variables.get_variable("STOP", [], dtypes.bool, zeros, trainable=False)


class _DecidingHook(SessionRunHook):
    def __init__(self, should_stop_fn: Callable[[], bool], secs: Any, steps: Any) -> None:
        self._should_stop_fn, self._timer = should_stop_fn, SecondOrStepTimer(secs, steps)

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)
        flag = _stop_flag()
        self._raise, self._lower = state.assign(flag, True), state.assign(flag, False)

    before_run = fetch_global_step

    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._lower)  # or an earlier run's decision would stop this one's workers

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step = int(run_values.results)
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            if self._should_stop_fn():
                logging.info("Requesting early stopping at global step %d", step)
                run_context.session.run(self._raise)
                run_context.request_stop()


class _FollowingHook(SessionRunHook):
    def begin(self) -> None:
        self._flag = _stop_flag()

    def before_run(self, run_context: Any) -> SessionRunArgs:
        return SessionRunArgs(self._flag)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if run_values.results:
            logging.info("Early stopping requested, suspending run.")
            run_context.request_stop()


def make_early_stopping_hook(
    estimator: Estimator,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops all workers once `should_stop_fn()`, which the chief calls now and then, is true."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"`estimator` must have type `tf.estimator.Estimator`. Got: {estimator!r}")
    if not callable(should_stop_fn):
        raise TypeError("`should_stop_fn` must be callable.")
    if run_every_secs is not None and run_every_steps is not None:
        raise ValueError(
            "Only one of `run_every_secs` and `run_every_steps` must be set. For steps, pass "
            "run_every_secs=None too."
        )
    if not estimator.config.is_chief:
        return _FollowingHook()
    return _DecidingHook(should_stop_fn, run_every_secs, run_every_steps)


def _history(estimator: Estimator, name: str, eval_dir: Any, min_steps: int) -> dict[int, float]:
    found = read_eval_metrics(eval_dir or estimator.eval_dir())
    if found and not any(name in metrics for metrics in found.values()):
        known = sorted({key for metrics in found.values() for key in metrics})
        raise ValueError(f"The evaluations have no metric {name!r} to stop by. They have {known}.")
    return {step: m[name] for step, m in found.items() if step >= min_steps and name in m}


def _threshold_hook(is_beyond: Callable[[float, float], bool], doc: str) -> Callable[..., Any]:
    def hook(
        estimator: Estimator,
        metric_name: str,
        threshold: float,
        eval_dir: str | None = None,
        min_steps: int = 0,
        run_every_secs: float | None = 60,
        run_every_steps: int | None = None,
    ) -> SessionRunHook:
        def should_stop() -> bool:
            values = _history(estimator, metric_name, eval_dir, min_steps).values()
            return any(is_beyond(value, threshold) for value in values)

        return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)

    hook.__doc__ = doc
    return hook


stop_if_higher_hook = _threshold_hook(operator.gt, "Stops once a metric is over `threshold`.")
stop_if_lower_hook = _threshold_hook(operator.lt, "Stops once a metric is under `threshold`.")


def _has_stalled(
    history: dict[int, float], is_better: Callable[[float, float], bool], patience: int
) -> bool:
    best = None
    for step, value in history.items():
        if best is None or is_better(value, history[best]):
            best = step
        if step - best >= patience:
            logging.info("The metric has not improved for %d steps.", step - best)
            return True
    return False


def stop_if_no_increase_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops once the evaluations show no new highest value of a metric for so many steps."""

    def should_stop() -> bool:
        history = _history(estimator, metric_name, eval_dir, min_steps)
        return _has_stalled(history, operator.gt, max_steps_without_increase)

    return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)


def stop_if_no_decrease_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """Stops once the evaluations show no new lowest value of a metric for so many steps."""

    def should_stop() -> bool:
        history = _history(estimator, metric_name, eval_dir, min_steps)
        return _has_stalled(history, operator.lt, max_steps_without_decrease)

    return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)


class _StopAtCheckpointStepHook(SessionRunHook):
    def __init__(self, model_dir: str, last_step: int, pause_secs: float) -> None:
        self._model_dir, self._last_step, self._pause_secs = model_dir, last_step, pause_secs

    def begin(self) -> None:
        self._global_step_tensor = global_step_for(self)

    before_run = fetch_global_step

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if run_values.results < self._last_step:
            return
        if engine.saved_step(self._model_dir) >= self._last_step:
            run_context.request_stop()
        else:
            time.sleep(self._pause_secs)


def make_stop_at_checkpoint_step_hook(
    estimator: Estimator, last_step: int, wait_after_file_check_secs: float = 30
) -> SessionRunHook:
    """Stops the chief at `last_step`, and the other workers only once that step is saved."""
    if estimator.config.is_chief:
        return StopAtStepHook(last_step=last_step)
    return _StopAtCheckpointStepHook(estimator.model_dir, last_step, wait_after_file_check_secs)


class InMemoryEvaluatorHook(SessionRunHook):
    """Evaluates at the start, every `every_n_iter` runs and at the end, with no checkpoint."""

    def __init__(
        self,
        estimator: Estimator,
        input_fn: Callable[..., Any],
        steps: int | None = None,
        hooks: Sequence[Any] | None = None,
        name: str | None = None,
        every_n_iter: int = 100,
    ) -> None:
        if every_n_iter is None or every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}.")
        if estimator.config.num_ps_replicas or estimator.config.num_worker_replicas > 1:
            raise ValueError("InMemoryEvaluator supports only single machine (aka Local) setting.")
        self._estimator, self._input_fn, self._steps = estimator, input_fn, steps
        self._hooks, self._name, self._every_n_iter = checked_hooks(hooks), name, every_n_iter

    def begin(self) -> None:
        self._runs = 0
        trained = {variable.name: variable for variable in variables.global_variables()}
        with engine.new_graph(self._estimator.config) as self._graph:
            built = self._estimator._build_evaluation(self._input_fn, self._steps)
            if built.scaffold and (built.scaffold.saver or built.scaffold.init_fn):
                raise ValueError("InMemoryEvaluator does not support custom saver or init_fn.")
            if get_default_graph().get_collection(GraphKeys.SAVEABLE_OBJECTS):
                raise ValueError(
                    "InMemoryEvaluator does not support saveables other than variables."
                )
            self._built = built._replace(hooks=[*built.hooks, *self._hooks])
            own = [v for v in variables.global_variables() if v.name in trained]
            feeds = [basics.placeholder(v.dtype.base_dtype) for v in own]
            self._sources = dict(zip(feeds, (trained[v.name] for v in own), strict=True))
            self._copy = [state.assign(v, feed) for v, feed in zip(own, feeds, strict=True)]

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._evaluate(session)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self._runs += 1
        if self._runs % self._every_n_iter == 0:
            self._evaluate(run_context.session)

    def end(self, session: Any) -> None:
        if self._runs % self._every_n_iter:
            self._evaluate(session)

    def _evaluate(self, training_session: Any) -> None:
        values = dict(
            zip(self._sources, training_session.run([*self._sources.values()]), strict=True)
        )
        scaffold = Scaffold(
            init_fn=lambda _, session: session.run(self._copy, values),
            copy_from_scaffold=self._built.scaffold,
        )
        config, folder = self._estimator.config, self._estimator.eval_dir(self._name)
        with self._graph.as_default():
            engine.evaluate(self._built._replace(scaffold=scaffold), config, None, folder)
