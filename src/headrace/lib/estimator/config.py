"""`RunConfig`: where an Estimator keeps its model, how often it saves, and its cluster."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from typing import Any, Self

from headrace.base import files, logging
from headrace.formats import protos
from headrace.formats.cluster_spec import ClusterSpec
from headrace.lib.estimator.calling import argument_names
from headrace.lib.estimator.environment import TFConfig, read_tf_config

USE_DEFAULT: Any = object()
DEFAULT_CHECKPOINT_SECS = 600
_STRATEGIES = ("train_distribute", "eval_distribute", "experimental_distribute")
_COUNTS = (
    "save_summary_steps", "save_checkpoints_steps", "save_checkpoints_secs", "keep_checkpoint_max",
)  # fmt: skip
_PERIODS = (
    "keep_checkpoint_every_n_hours", "log_step_count_steps", "session_creation_timeout_secs",
)  # fmt: skip
REPLACEABLE = (
    "model_dir", "tf_random_seed", "session_config", "device_fn", "protocol",
    "experimental_max_worker_delay_secs", *_COUNTS, *_PERIODS, *_STRATEGIES,
)  # fmt: skip


class TaskType:
    """The jobs that have a meaning in `TF_CONFIG`."""

    MASTER = "master"
    PS = "ps"
    WORKER = "worker"
    CHIEF = "chief"
    EVALUATOR = "evaluator"


def setting(name: str) -> Any:
    """A read-only property. Programs reach behind these, so each is kept as `_name`."""
    return property(lambda self: getattr(self, f"_{name}"))


class RunConfig:
    """The settings of an Estimator. The cluster, and this task's part, come from `TF_CONFIG`.

    With neither `save_checkpoints_steps` nor `save_checkpoints_secs`, a checkpoint is saved every
    600 seconds; with both None, never.
    """

    model_dir = setting("model_dir")
    tf_random_seed = setting("tf_random_seed")
    save_summary_steps = setting("save_summary_steps")
    save_checkpoints_steps = setting("save_checkpoints_steps")
    save_checkpoints_secs = setting("save_checkpoints_secs")
    session_config = setting("session_config")
    keep_checkpoint_max = setting("keep_checkpoint_max")
    keep_checkpoint_every_n_hours = setting("keep_checkpoint_every_n_hours")
    log_step_count_steps = setting("log_step_count_steps")
    train_distribute = setting("train_distribute")
    eval_distribute = setting("eval_distribute")
    device_fn = setting("device_fn")
    protocol = setting("protocol")
    experimental_max_worker_delay_secs = setting("experimental_max_worker_delay_secs")
    session_creation_timeout_secs = setting("session_creation_timeout_secs")

    cluster_spec = setting("cluster_spec")
    master = setting("master")
    evaluation_master = setting("evaluation_master")
    task_type = setting("task_type")
    task_id = setting("task_id")
    global_id_in_cluster = setting("global_id_in_cluster")
    is_chief = setting("is_chief")
    num_ps_replicas = setting("num_ps_replicas")
    num_worker_replicas = setting("num_worker_replicas")
    service = setting("service")

    def __init__(
        self,
        model_dir: files.AnyPath | None = None,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_steps: int | None = USE_DEFAULT,
        save_checkpoints_secs: float | None = USE_DEFAULT,
        session_config: Any = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        train_distribute: Any = None,
        device_fn: Callable[[Any], str] | None = None,
        protocol: str | None = None,
        eval_distribute: Any = None,
        experimental_distribute: Any = None,
        experimental_max_worker_delay_secs: float | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        steps, secs = save_checkpoints_steps, save_checkpoints_secs
        if secs is USE_DEFAULT:
            secs = DEFAULT_CHECKPOINT_SECS if steps is USE_DEFAULT else None
        environment = read_tf_config()
        if environment.fields:
            logging.info("TF_CONFIG environment variable: %s", environment.fields)
        self._set(
            model_dir=environment.model_dir(model_dir),
            tf_random_seed=tf_random_seed,
            save_summary_steps=save_summary_steps,
            save_checkpoints_steps=None if steps is USE_DEFAULT else steps,
            save_checkpoints_secs=secs,
            session_config=session_config,
            keep_checkpoint_max=keep_checkpoint_max,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            log_step_count_steps=log_step_count_steps,
            train_distribute=train_distribute,
            device_fn=device_fn,
            protocol=protocol,
            eval_distribute=eval_distribute,
            experimental_distribute=experimental_distribute,
            experimental_max_worker_delay_secs=experimental_max_worker_delay_secs,
            session_creation_timeout_secs=session_creation_timeout_secs,
        )
        self._join(environment)

    def replace(self, **kwargs: Any) -> Self:
        """A copy with other settings. Setting one checkpoint period clears the other."""
        return self._replaced(REPLACEABLE, kwargs)

    def _replaced(self, allowed: Collection[str], changes: dict[str, Any]) -> Self:
        for name in changes:
            if name not in allowed:
                raise ValueError(
                    f"Replacing {name} is not supported. Allowed properties are {list(allowed)}."
                )
        changed = copy.deepcopy(self)
        changed._set(**changes)
        return changed

    def _set(self, **settings: Any) -> None:
        periods = ["save_checkpoints_steps", "save_checkpoints_secs"]
        if chosen := [name for name in periods if settings.get(name) is not None]:
            if len(chosen) > 1:
                raise ValueError(
                    "`save_checkpoints_steps` and `save_checkpoints_secs` cannot be both set."
                )
            settings = dict.fromkeys(periods) | settings
        for name, value in settings.items():
            setattr(self, f"_{name}", None if value is None else _checked(name, value))

    def _join(self, environment: TFConfig) -> None:
        """Take this task's part in the cluster."""
        job, index = _own_task(environment)
        self._service = environment.fields.get("service")
        self._task_type, self._task_id = job, index
        self._cluster_spec = ClusterSpec({})
        self._master = environment.fields.get("session_master", "")
        self._evaluation_master = environment.fields.get("eval_session_master", self._master)
        self._is_chief = not environment.cluster
        self._global_id_in_cluster = 0 if self._is_chief else None
        self._num_ps_replicas, self._num_worker_replicas = 0, int(self._is_chief)
        if not environment.cluster or job == TaskType.EVALUATOR:
            return
        chief = _chief_job(environment)
        self._cluster_spec = environment.cluster
        self._master = environment.fields.get("session_master") or environment.address(job, index)
        self._evaluation_master = environment.fields.get("eval_session_master", "")
        self._is_chief = job == chief
        self._num_ps_replicas = environment.count(TaskType.PS)
        self._num_worker_replicas = environment.count(TaskType.WORKER, chief)
        order = sorted(self._cluster_spec.jobs, key=lambda j: (j != chief, j == TaskType.PS, j))
        self._global_id_in_cluster = environment.count(*order[: order.index(job)]) + index
        if self.session_config is None and (filters := _device_filters(job, index)):
            self._session_config = protos.ConfigProto(
                allow_soft_placement=True, device_filters=filters
            )


def _checked(name: str, value: Any) -> Any:
    if name in _STRATEGIES:
        raise NotImplementedError(
            f"{name} is not supported: Headrace has no distribution strategies. Leave it as None, "
            "and use parameter servers (TF_CONFIG), or TPUEstimator for several local devices."
        )
    if name == "model_dir":
        if not (value := files.as_path(value)):
            raise ValueError("model_dir should be non-empty.")
    elif name in _COUNTS and value < 0:
        raise ValueError(f"{name} should be >= 0, not {value}.")
    elif name in _PERIODS and value <= 0:
        raise ValueError(f"{name} should be > 0, not {value}.")
    elif name == "session_config" and not isinstance(value, protos.ConfigProto):
        raise ValueError(f"session_config must be instance of ConfigProto, not {value!r}.")
    elif name == "tf_random_seed" and not hasattr(value, "__index__"):
        raise ValueError(f"tf_random_seed must be integer, not {value!r}.")
    elif name == "device_fn" and not (callable(value) and argument_names(value) == ("op",)):
        raise ValueError('device_fn must be callable with exactly one argument "op".')
    elif name == "protocol" and value not in ("grpc", "grpc+verbs"):
        raise ValueError(f"protocol should be grpc or grpc+verbs, not {value!r}.")
    return value


def _chief_job(environment: TFConfig) -> str:
    jobs = environment.cluster.jobs
    if TaskType.MASTER in jobs and TaskType.CHIEF in jobs:
        raise ValueError(
            'If `master` node exists in `cluster`, job `chief` is not supported. Give "cluster" in '
            "TF_CONFIG only one of them."
        )
    chief = TaskType.MASTER if TaskType.MASTER in jobs else TaskType.CHIEF
    if chief not in jobs:
        raise ValueError(
            f'If "cluster" is set in TF_CONFIG, it must have one "chief" node. Its jobs are {jobs}.'
        )
    if environment.count(chief) != 1:
        raise ValueError(f'The "cluster" in TF_CONFIG must have only one "{chief}" node.')
    return chief


def _own_task(environment: TFConfig) -> tuple[str, int]:
    job, index = environment.task_type, environment.task_index
    if not environment.cluster:
        if job not in (None, TaskType.WORKER):
            raise ValueError(
                f'If "cluster" is not set in TF_CONFIG, task type must be WORKER, not {job!r}.'
            )
        if index:
            raise ValueError(
                f'If "cluster" is not set in TF_CONFIG, task index must be 0, not {index}.'
            )
        return TaskType.WORKER, 0
    chief = _chief_job(environment)
    if job is None:
        raise ValueError('If "cluster" is set in TF_CONFIG, task type must be set: "task.type".')
    if index is None:
        raise ValueError('If "cluster" is set in TF_CONFIG, task index must be set: "task.index".')
    if job == TaskType.EVALUATOR and chief == TaskType.MASTER:
        raise ValueError(
            "If `master` node exists in `cluster`, task_type `evaluator` is not supported: a "
            'master evaluates for itself. Name that job "chief".'
        )
    if job != TaskType.EVALUATOR:
        environment.address(job, index)
    return job, index


def _device_filters(job: str, index: int) -> list[str] | None:
    """A task that trains needs only itself and the parameter servers."""
    return {
        TaskType.MASTER: ["/job:ps", "/job:master"],
        TaskType.CHIEF: ["/job:ps", "/job:chief"],
        TaskType.WORKER: ["/job:ps", f"/job:worker/task:{index}"],
        TaskType.PS: ["/job:ps", "/job:worker", "/job:chief", "/job:master"],
    }.get(job)
