"""`Experiment`: an estimator with its inputs, and the schedules by which tasks run it."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.base import logging
from headrace.graph import GraphKeys
from headrace.lib import estimator as core
from headrace.lib.contrib.learn.config import Environment
from headrace.lib.contrib.learn.export_strategies import ExportStrategy
from headrace.lib.contrib.learn.interfaces import Evaluable, Trainable
from headrace.lib.contrib.learn.monitors import ValidationMonitor, replace_monitors_with_hooks
from headrace.lib.estimator import serving
from headrace.lib.estimator.calling import call_with
from headrace.lib.estimator.config import setting
from headrace.lib.train.hooks import (
    CheckpointSaverHook,
    CheckpointSaverListener,
    GlobalStepWaiterHook,
)
from headrace.lib.train.saving import management

Results = dict[str, Any]
_STEPS_PER_ITERATION = 1000
_ITERATIONS = 10
_SECONDS_BETWEEN_WARNINGS = 600
#: Worker n waits for step `log(n + 1)` times this, if it is delayed by the global step.
_WAITING_STEPS = 8000


def _strategies(given: Any) -> tuple[ExportStrategy, ...]:
    strategies = (given,) if isinstance(given, ExportStrategy) else tuple(given or ())
    if not all(isinstance(strategy, ExportStrategy) for strategy in strategies):
        raise ValueError(
            f"`export_strategies` must be an ExportStrategy, an iterable of ExportStrategy, or "
            f"`None`, found {given!r}."
        )
    return strategies


def _check_predicate(predicate: Any) -> None:
    if predicate is not None and not callable(predicate):
        raise ValueError("`continuous_eval_predicate_fn` must be a callable, or None.")


def _wait(seconds: float | None, purpose: str) -> None:
    if seconds and seconds > 0:
        logging.info("Waiting %d secs before starting %s.", seconds, purpose)
        time.sleep(seconds)


class Experiment:
    """An estimator of either API. Each method that takes no argument is a schedule for a task.

    `train_steps` is the global step to train up to. While the master trains, it looks for a new
    checkpoint to evaluate every `min_eval_frequency` steps; 0 turns that off.
    """

    estimator = setting("estimator")
    eval_metrics = setting("eval_metrics")
    train_steps = setting("train_steps")
    eval_steps = setting("eval_steps")

    def __init__(
        self,
        estimator: Any,
        train_input_fn: Any,
        eval_input_fn: Any,
        eval_metrics: Any = None,
        train_steps: int | None = None,
        eval_steps: int | None = 100,
        train_monitors: Iterable[Any] | None = None,
        eval_hooks: Iterable[Any] | None = None,
        local_eval_frequency: int | None = None,
        eval_delay_secs: float = 120,
        continuous_eval_throttle_secs: float = 60,
        min_eval_frequency: int | None = None,
        delay_workers_by_global_step: bool = False,
        export_strategies: Any = None,
        train_steps_per_iteration: int | None = None,
        checkpoint_and_export: bool = False,
        saving_listeners: Sequence[CheckpointSaverListener] | None = None,
        check_interval_secs: float = 5,
    ) -> None:
        self._is_core = isinstance(estimator, core.Estimator)
        if self._is_core and eval_metrics is not None:
            raise ValueError("`eval_metrics` must be `None` with `tf.estimator.Estimator`.")
        for interface in () if self._is_core else (Evaluable, Trainable):
            if not isinstance(estimator, interface):
                raise ValueError(
                    f"`estimator` must implement `tf.contrib.learn.{interface.__name__}` or "
                    f"`tf.estimator.Estimator`, but it is {estimator!r}."
                )
        if saving_listeners and not self._is_core:
            raise ValueError("`saving_listeners` must be `None` with `tf.contrib.learn.Estimator`.")
        if not isinstance(train_steps_per_iteration, int | None):
            raise ValueError("`train_steps_per_iteration` must be an integer.")
        self._estimator = estimator
        self._train_input_fn, self._eval_input_fn = train_input_fn, eval_input_fn
        self._eval_metrics = eval_metrics
        self._train_steps, self._eval_steps = train_steps, eval_steps
        self._train_monitors, self._eval_hooks = list(train_monitors or ()), list(eval_hooks or ())
        self._local_eval_frequency = local_eval_frequency
        self._min_eval_frequency = 1 if min_eval_frequency is None else min_eval_frequency
        self._eval_delay_secs, self._check_interval_secs = eval_delay_secs, check_interval_secs
        self._continuous_eval_throttle_secs = continuous_eval_throttle_secs
        self._delay_workers_by_global_step = delay_workers_by_global_step
        self._export_strategies = _strategies(export_strategies)
        self._train_steps_per_iteration = train_steps_per_iteration
        self._checkpoint_and_export = checkpoint_and_export
        self._saving_listeners = saving_listeners
        self._server: Any = None

    def extend_train_hooks(self, additional_hooks: Iterable[Any]) -> None:
        self._train_monitors.extend(additional_hooks)

    def reset_export_strategies(self, new_export_strategies: Any = None) -> Any:
        """Replace the export strategies, and give the old ones."""
        old, self._export_strategies = self._export_strategies, _strategies(new_export_strategies)
        return old

    def train(self, delay_secs: float | None = None) -> Any:
        """Train. By default each worker starts five seconds after the one before it."""
        start, hooks = time.time(), []
        self._join_cluster()
        if delay_secs is None:
            place = self._estimator.config.task_id or 0
            if self._delay_workers_by_global_step:
                hooks = [GlobalStepWaiterHook(int(_WAITING_STEPS * math.log(place + 1)))]
            else:
                delay_secs = serving.start_delay(place)
        _wait(delay_secs and delay_secs - (time.time() - start), "training")
        return self._call_train([*self._train_monitors, *hooks], max_steps=self._train_steps)

    def evaluate(self, delay_secs: float | None = None, name: str | None = None) -> Results:
        """Evaluate the newest checkpoint once, by default after `eval_delay_secs`."""
        _wait(self._eval_delay_secs if delay_secs is None else delay_secs, "eval")
        return self._call_evaluate(name or "one_pass")

    def train_and_evaluate(self) -> tuple[Results, list[Any]]:
        """Train, evaluating new checkpoints; then evaluate and export. Gives those two results."""
        return self._train_and_evaluate(self._min_eval_frequency)

    def local_run(self) -> tuple[Results, list[Any]]:
        """`train_and_evaluate`, with `local_eval_frequency`."""
        return self._train_and_evaluate(self._local_eval_frequency)

    def continuous_eval(
        self,
        delay_secs: float | None = None,
        throttle_delay_secs: float | None = None,
        evaluate_checkpoint_only_once: bool = True,
        continuous_eval_predicate_fn: Callable[..., bool] | None = None,
        name: str = "continuous",
    ) -> None:
        """Evaluate and export each new checkpoint, up to `train_steps` or a false predicate."""
        self._keep_evaluating(
            self._eval_input_fn,
            name,
            delay_secs,
            throttle_delay_secs,
            continuous_eval_predicate_fn,
            evaluate_checkpoint_only_once,
        )

    def continuous_eval_on_train_data(
        self,
        delay_secs: float | None = None,
        throttle_delay_secs: float | None = None,
        continuous_eval_predicate_fn: Callable[..., bool] | None = None,
        name: str = "continuous_on_train_data",
    ) -> None:
        """`continuous_eval` on the training input, without exports."""
        delays, predicate = (delay_secs, throttle_delay_secs), continuous_eval_predicate_fn
        self._keep_evaluating(self._train_input_fn, name, *delays, predicate, exports=False)

    def continuous_train_and_eval(
        self, continuous_eval_predicate_fn: Callable[..., bool] | None = None
    ) -> tuple[Results | None, list[Any] | None]:
        """Take turns at training and evaluating, so that only one of them is in memory."""
        _check_predicate(predicate := continuous_eval_predicate_fn)
        share = (
            _STEPS_PER_ITERATION if self._train_steps is None else self._train_steps // _ITERATIONS
        )
        steps = self._train_steps_per_iteration or max(1, share)
        self._join_cluster()
        results = exports = checkpoint = None
        while not predicate or call_with(predicate, results, checkpoint_path=checkpoint):
            if self._has_training_stopped(results):
                break
            self._call_train(self._train_monitors, steps=steps)
            checkpoint = management.latest_checkpoint(self._estimator.model_dir)
            results = self._call_evaluate("one_pass", checkpoint)
            exports = self._maybe_export(results, checkpoint)
        return results, exports

    def run_std_server(self) -> None:
        """Serve as a task of the cluster, for ever."""
        self._start_server().join()

    def test(self) -> Results:
        """Train for a step, evaluate for one, and export."""
        self._call_train(self._train_monitors, steps=1)
        results = self._call_evaluate("one_pass", steps=1)
        self._maybe_export(results)
        return results

    def _start_server(self) -> Any:
        if self._server is None:
            config = self._estimator.config
            self._server = serving.start_server(config, getattr(config, "tf_config", None))
        return self._server

    def _join_cluster(self) -> None:
        config = self._estimator.config
        if not (config.cluster_spec and config.master):
            return
        environment = getattr(config, "environment", Environment.CLOUD)
        if environment == Environment.LOCAL:
            logging.warning(
                "ClusterSpec and master are provided, but environment is set to 'local', so this "
                "task starts no server, and waits for one at %s. Give TF_CONFIG "
                '"environment": "cloud" to have it start its own.',
                config.master,
            )
        elif environment != Environment.GOOGLE:
            self._start_server()

    def _train_and_evaluate(self, frequency: int | None) -> tuple[Results, list[Any]]:
        config, listener = self._estimator.config, None
        added: list[Any] = []
        if self._checkpoint_and_export and (
            config.save_checkpoints_secs or config.save_checkpoints_steps
        ):
            listener = _EvaluatingListener(self)
            period = config.save_checkpoints_secs or None, config.save_checkpoints_steps or None
            added = [CheckpointSaverHook(self._estimator.model_dir, *period, listeners=[listener])]
        elif frequency:
            monitor = ValidationMonitor(
                input_fn=self._eval_input_fn,
                eval_steps=self._eval_steps,
                every_n_steps=frequency,
                metrics=self._eval_metrics,
                hooks=self._eval_hooks,
                check_interval_secs=self._check_interval_secs,
            )
            added = [monitor]
        own, self._train_monitors = self._train_monitors, [*self._train_monitors, *added]
        try:
            self.train(delay_secs=0)
        finally:
            self._train_monitors = own
        if listener and listener.outcome:
            return listener.outcome
        results = self._call_evaluate(None)
        return results, self._maybe_export(results)

    def _keep_evaluating(
        self,
        input_fn: Any,
        name: str,
        delay_secs: float | None,
        throttle_secs: float | None,
        predicate: Callable[..., bool] | None,
        only_once: bool = True,
        exports: bool = True,
    ) -> None:
        _check_predicate(predicate)
        _wait(self._eval_delay_secs if delay_secs is None else delay_secs, "eval")
        if throttle_secs is None:
            throttle_secs = self._continuous_eval_throttle_secs
        results: Results | None = None
        evaluated, warned_at = None, -math.inf
        while not predicate or call_with(predicate, results, checkpoint_path=evaluated):
            start, results = time.time(), {}
            checkpoint = management.latest_checkpoint(self._estimator.model_dir)
            if checkpoint and not (only_once and checkpoint == evaluated):
                results = self._call_evaluate(name, checkpoint, input_fn) or {}
                evaluated, warned_at = checkpoint, -math.inf
                if exports:
                    self._maybe_export(results, checkpoint)
                if self._has_training_stopped(results):
                    logging.info("Exiting continuous eval: training has reached train_steps.")
                    return
            elif start - warned_at > _SECONDS_BETWEEN_WARNINGS:
                logging.warning("Waiting for a new checkpoint in %s.", self._estimator.model_dir)
                warned_at = start
            _wait(throttle_secs - (time.time() - start), "next eval run")

    def _has_training_stopped(self, results: Results | None) -> bool:
        step = (results or {}).get(GraphKeys.GLOBAL_STEP)
        return bool(step and self._train_steps and step >= self._train_steps)

    def _call_train(self, monitors: list[Any], **length: int | None) -> Any:
        length = {"steps": None, "max_steps": None, **length}
        if not self._is_core:
            return self._estimator.fit(input_fn=self._train_input_fn, monitors=monitors, **length)
        return self._estimator.train(
            input_fn=self._train_input_fn,
            hooks=replace_monitors_with_hooks(monitors, self._estimator),
            saving_listeners=self._saving_listeners,
            **length,
        )

    def _call_evaluate(
        self,
        name: str | None,
        checkpoint: str | None = None,
        input_fn: Any = None,
        steps: int | None = None,
    ) -> Results:
        return self._estimator.evaluate(
            input_fn=input_fn or self._eval_input_fn,
            steps=steps or self._eval_steps,
            name=name,
            checkpoint_path=checkpoint,
            hooks=self._eval_hooks,
            **({} if self._is_core else {"metrics": self._eval_metrics}),
        )

    def _maybe_export(self, results: Results, checkpoint: str | None = None) -> list[Any]:
        base = os.path.join(self._estimator.model_dir, "export")
        return [
            strategy.export(
                self._estimator, os.fsencode(os.path.join(base, strategy.name)), checkpoint, results
            )
            for strategy in self._export_strategies
        ]


class _EvaluatingListener(CheckpointSaverListener):
    """Evaluates and exports each checkpoint as it is saved."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._evaluated: str | None = None
        self.outcome: tuple[Results, list[Any]] | None = None

    def after_save(self, session: Any, global_step_value: int) -> None:
        checkpoint = management.latest_checkpoint(self._experiment.estimator.model_dir)
        if checkpoint and checkpoint != self._evaluated:
            self._evaluated = checkpoint
            results = self._experiment._call_evaluate(None, checkpoint)
            self.outcome = results, self._experiment._maybe_export(results, checkpoint)
