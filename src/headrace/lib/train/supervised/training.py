"""`MonitoredTrainingSession`: a `MonitoredSession` with the usual hooks of training."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.train.hooks import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from headrace.lib.train.supervised.creators import ChiefSessionCreator, WorkerSessionCreator
from headrace.lib.train.supervised.monitored import MonitoredSession
from headrace.lib.train.supervised.scaffold import Scaffold

USE_DEFAULT: Any = object()


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: AnyPath | None = None,
    scaffold: Scaffold | None = None,
    hooks: Iterable[Any] | None = None,
    chief_only_hooks: Iterable[Any] | None = None,
    save_checkpoint_secs: float | None = USE_DEFAULT,
    save_summaries_steps: int | None = USE_DEFAULT,
    save_summaries_secs: float | None = USE_DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = USE_DEFAULT,
    summary_dir: AnyPath | None = None,
) -> MonitoredSession:
    """A session for one worker of a training job.

    The chief restores or initializes the model. By default it saves a checkpoint in
    `checkpoint_dir` every 600 seconds, and summaries in `summary_dir`, or else beside the
    checkpoints, every 100 steps; None or 0 turns either off. The others wait for the chief.
    """
    scaffold = scaffold or Scaffold()
    if not is_chief:
        waiting = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(waiting, hooks, stop_grace_period_secs)

    all_hooks = list(chief_only_hooks or ())
    if summary_dir := summary_dir or checkpoint_dir:
        if log_step_count_steps and log_step_count_steps > 0:
            all_hooks.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
        if period := _period(save_summaries_secs, save_summaries_steps, {"save_steps": 100}):
            all_hooks.append(SummarySaverHook(output_dir=summary_dir, scaffold=scaffold, **period))
    period = _period(save_checkpoint_secs, save_checkpoint_steps, {"save_secs": 600})
    if checkpoint_dir and period:
        all_hooks.append(CheckpointSaverHook(checkpoint_dir, scaffold=scaffold, **period))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*all_hooks, *(hooks or ())], stop_grace_period_secs)


def _period(secs: Any, steps: Any, default: dict[str, Any]) -> dict[str, Any]:
    """The keywords that tell a hook how often to save; none if it is not to."""
    if secs is USE_DEFAULT and steps is USE_DEFAULT:
        return default
    given = {"save_secs": secs, "save_steps": steps}
    return {key: n for key, n in given.items() if n is not USE_DEFAULT and n and n > 0}
