"""Runs an `Experiment` by the schedule that suits this task."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.lib.contrib.learn.config import RunConfig, TaskType
from headrace.lib.contrib.learn.experiment import Experiment
from headrace.lib.contrib.training.hparams import HParams

__all__ = ["run"]

_SCHEDULES = {
    TaskType.MASTER: "train_and_evaluate",
    TaskType.PS: "run_std_server",
    TaskType.WORKER: "train",
}


def run(
    experiment_fn: Callable[..., Experiment],
    output_dir: Any = None,
    schedule: str | None = None,
    run_config: RunConfig | None = None,
    hparams: HParams | None = None,
) -> Any:
    """Call the method `schedule` of `experiment_fn(run_config, hparams)`, and give its result.

    The earlier form is `experiment_fn(output_dir)`. By default a lone process or a master trains
    and evaluates, a worker trains, and a parameter server serves.
    """
    if output_dir is not None and run_config is not None:
        raise ValueError("Cannot provide both `output_dir` and `run_config`")
    if output_dir is None and run_config is None:
        raise ValueError("Must set value for `output_dir` or `run_config`")
    if not callable(experiment_fn):
        raise TypeError(f'Experiment builder "{experiment_fn}" is not callable.')
    if run_config is not None:
        experiment = _configured(experiment_fn, run_config, hparams)
    elif not output_dir:
        raise ValueError("Must specify an output directory.")
    elif hparams is not None:
        raise ValueError("Must set `hparams` as None for `experiment_fn` with `output_dir`.")
    else:
        experiment = _checked(experiment_fn(output_dir))
    schedule = schedule or _default_schedule(run_config or experiment.estimator.config)
    if not callable(task := getattr(experiment, schedule, None)):
        names = [name for name in dir(experiment) if not name.startswith("_")]
        fault = "non-callable member" if hasattr(experiment, schedule) else "non-existent task"
        raise (TypeError if hasattr(experiment, schedule) else ValueError)(
            f"Schedule references {fault} {schedule}. The experiment's methods are "
            f"{[name for name in names if callable(getattr(experiment, name))]}."
        )
    return task()


def _checked(experiment: Any) -> Experiment:
    if not isinstance(experiment, Experiment):
        raise TypeError(
            f"Experiment builder did not return an Experiment instance, got {type(experiment)} "
            "instead."
        )
    return experiment


def _configured(experiment_fn: Callable[..., Any], config: Any, hparams: Any) -> Experiment:
    if not isinstance(config, RunConfig):
        raise ValueError("`run_config` must be `tf.contrib.learn.RunConfig` instance")
    if not config.model_dir:
        raise ValueError("Must specify a model directory `model_dir` in `run_config`.")
    if not isinstance(hparams, HParams | None):
        raise ValueError(f"`hparams` must be `HParams` instance, not {hparams!r}.")
    expected = config.uid()
    experiment = _checked(experiment_fn(config, hparams))
    used = experiment.estimator.config
    if not hasattr(used, "uid"):
        raise RuntimeError(
            "Pass `run_config` argument of the `experiment_fn` to the Estimator in Experiment, as "
            "its `config`."
        )
    if used.uid() != expected:
        raise RuntimeError(
            "`RunConfig` instance is expected to be used by the `Estimator` inside the "
            f"`Experiment`: pass it as `config`.\nExpected: {expected}\nFound: {used.uid()}"
        )
    return experiment


def _default_schedule(config: Any) -> str:
    cluster = config.cluster_spec if config else None
    if not cluster or sum(map(cluster.num_tasks, cluster.jobs)) <= 1:
        return _SCHEDULES[TaskType.MASTER]
    if not config.task_type:
        raise ValueError('Must specify a schedule, or give TF_CONFIG a "task" with a "type".')
    if config.task_type not in _SCHEDULES:
        raise ValueError(
            f"No default schedule for task type: {config.task_type}. Name one, or use the jobs "
            f"{list(_SCHEDULES)}."
        )
    return _SCHEDULES[config.task_type]
