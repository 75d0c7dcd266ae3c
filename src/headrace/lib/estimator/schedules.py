"""`train_and_evaluate`: the same call on every task, alone or in a cluster."""

from __future__ import annotations

import math
import os
import time
from collections import namedtuple
from collections.abc import Iterable
from typing import Any, Self

from headrace.base import logging
from headrace.graph import GraphKeys
from headrace.lib.estimator import serving
from headrace.lib.estimator.calling import check_callable, check_positive
from headrace.lib.estimator.config import TaskType
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.export.exporters import Exporter
from headrace.lib.estimator.spec import checked_hooks
from headrace.lib.train.hooks import CheckpointSaverListener
from headrace.lib.train.patience import Patience

Outcome = tuple[dict[str, Any] | None, list[Any]]
_LONGEST_CHECKPOINT_POLL_SECONDS = 5


class TrainSpec(namedtuple("TrainSpec", "input_fn max_steps hooks")):
    """Training goes on up to the global step `max_steps`, or until the input ends."""

    __slots__ = ()

    def __new__(
        cls, input_fn: Any, max_steps: int | None = None, hooks: Iterable[Any] | None = None
    ) -> Self:
        check_callable(input_fn, "input_fn")
        check_positive(max_steps=max_steps)
        return super().__new__(cls, input_fn, max_steps, checked_hooks(hooks))


class EvalSpec(
    namedtuple("EvalSpec", "input_fn steps name hooks exporters start_delay_secs throttle_secs")
):
    """New checkpoints are evaluated at most once in `throttle_secs`, and the last one always.

    An evaluator task first waits for `start_delay_secs`.
    """

    __slots__ = ()

    def __new__(
        cls,
        input_fn: Any,
        steps: int | None = 100,
        name: str | None = None,
        hooks: Iterable[Any] | None = None,
        exporters: Any = None,
        start_delay_secs: float = 120,
        throttle_secs: float = 600,
    ) -> Self:
        check_callable(input_fn, "input_fn")
        check_positive(steps=steps)
        if not isinstance(name, str | None):
            raise TypeError(f"`name` must be string, given: {name!r}")
        delays = {"start_delay_secs": start_delay_secs, "throttle_secs": throttle_secs}
        for what, seconds in delays.items():
            if seconds < 0:
                raise ValueError(f"Must specify {what} >= 0, given: {seconds}")
        lists = checked_hooks(hooks), _checked_exporters(exporters)
        return super().__new__(cls, input_fn, steps, name, *lists, *delays.values())


def _checked_exporters(given: Any) -> tuple[Exporter, ...]:
    exporters = tuple(given) if isinstance(given, Iterable) else (given,) if given else ()
    if not all(isinstance(exporter, Exporter) for exporter in exporters):
        raise TypeError(
            f"`exporters` must be an Exporter, an iterable of Exporter, or `None`, found {given!r}."
        )
    names = [exporter.name for exporter in exporters]
    if not all(names):
        raise ValueError(f"An Exporter cannot have a name that is `None` or empty: {names}.")
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"An Exporter must have a string name. Given: {names}")
    if len(set(names)) < len(names):
        raise ValueError(f"`exporters` must have unique names, for their folders: {names}.")
    return exporters


class _Evaluator(CheckpointSaverListener):
    """Evaluates and exports checkpoints: as they are saved, or as it finds them."""

    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        self._evaluated: str | None = None
        self._next_time = -math.inf
        self._has_started = self._is_over = False
        self.outcome: Outcome = None, []

    def after_save(self, session: Any, global_step_value: int) -> None:
        # The first save is of the model that training starts from.
        has_trained, self._has_started = self._has_started, True
        if has_trained and time.time() >= self._next_time:
            self._evaluate_newest()

    def finish(self) -> None:
        """Training is over, for whatever reason, so the newest checkpoint is the final one."""
        if not self._evaluate_newest(is_final=True) and self._evaluated and not self._is_over:
            self._export(self.outcome[0], is_final=True, only_if_none_yet=True)

    def follow(self) -> None:
        """Evaluate what another task saves, until that has reached `max_steps`."""
        if self._spec.start_delay_secs:
            logging.info("Waiting %f secs before starting eval.", self._spec.start_delay_secs)
            time.sleep(self._spec.start_delay_secs)
        patience = Patience(_LONGEST_CHECKPOINT_POLL_SECONDS)
        while not self._is_over:
            is_due = time.time() >= self._next_time or self._is_final(self._saved_step())
            if is_due and self._evaluate_newest():
                patience = Patience(_LONGEST_CHECKPOINT_POLL_SECONDS)
            else:
                patience.pause(f"Waiting for the next checkpoint in {self._estimator.model_dir}.")

    def _saved_step(self) -> int:
        digits = (self._estimator.latest_checkpoint() or "").rpartition("-")[2]
        return int(digits) if digits.isdecimal() else 0

    def _is_final(self, step: int) -> bool:
        return self._max_steps is not None and step >= self._max_steps

    def _evaluate_newest(self, is_final: bool = False) -> bool:
        """False if there is no new checkpoint."""
        checkpoint, spec = self._estimator.latest_checkpoint(), self._spec
        if checkpoint is None or checkpoint == self._evaluated:
            return False
        self._next_time = time.time() + spec.throttle_secs
        results = self._estimator.evaluate(
            input_fn=spec.input_fn,
            steps=spec.steps,
            name=spec.name,
            checkpoint_path=checkpoint,
            hooks=spec.hooks,
        )
        self._evaluated = checkpoint
        self._export(results, is_final or self._is_final(results[GraphKeys.GLOBAL_STEP]))
        return True

    def _export(self, results: Any, is_final: bool, only_if_none_yet: bool = False) -> None:
        exporters = self._spec.exporters
        earlier = self.outcome[1] if only_if_none_yet else [None] * len(exporters)
        exports = [
            made
            or exporter.export(
                estimator=self._estimator,
                export_path=os.path.join(self._estimator.model_dir, "export", exporter.name),
                checkpoint_path=self._evaluated,
                eval_result=results,
                is_the_final_export=is_final,
            )
            for exporter, made in zip(exporters, earlier, strict=True)
        ]
        self.outcome, self._is_over = (results, exports), is_final


def train_and_evaluate(estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec) -> Any:
    """Play this task's part. Alone, that is all of it: gives the last metrics, and the exports.

    In a cluster, a chief and the workers train, a parameter server serves for ever, and an
    evaluator evaluates and exports. A master is a chief that evaluates for itself.
    """
    for name, value, kind in (
        ("estimator", estimator, Estimator),
        ("train_spec", train_spec, TrainSpec),
        ("eval_spec", eval_spec, EvalSpec),
    ):
        if not isinstance(value, kind):
            raise TypeError(
                f"`{name}` must have type `tf.estimator.{kind.__name__}`. Got: {type(value)}"
            )
    config = estimator.config
    evaluator = _Evaluator(estimator, eval_spec, train_spec.max_steps)
    if config.task_type == TaskType.EVALUATOR:
        if config.task_id > 0:
            raise ValueError(
                "For distributed training, there can only be one `evaluator` task (with task id "
                f"0).  Given task id {config.task_id}"
            )
        return evaluator.follow()
    evaluates = not config.cluster_spec or config.task_type == TaskType.MASTER
    if config.cluster_spec:
        _join_cluster(config)
    estimator.train(
        input_fn=train_spec.input_fn,
        max_steps=train_spec.max_steps,
        hooks=train_spec.hooks,
        saving_listeners=[evaluator] if evaluates else None,
    )
    if not evaluates:
        return None
    evaluator.finish()
    return evaluator.outcome


def _join_cluster(config: Any) -> None:
    """Start this task's server. Returns when the task is to train."""
    jobs = (TaskType.CHIEF, TaskType.MASTER, TaskType.WORKER, TaskType.PS)
    if config.task_type not in jobs:
        raise ValueError(
            f"Task type {config.task_type} is not supported. Supported task types are "
            f"{[*jobs, TaskType.EVALUATOR]}"
        )
    server = serving.start_server(config, config.session_config)
    if config.task_type == TaskType.PS:
        server.join()
    elif config.task_type == TaskType.WORKER:
        delay = serving.start_delay(config.task_id + 1, config.experimental_max_worker_delay_secs)
        logging.info("Waiting %d secs before starting training.", delay)
        time.sleep(delay)
