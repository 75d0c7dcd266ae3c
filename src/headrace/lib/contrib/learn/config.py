"""The `RunConfig` of `tf.contrib.learn`, with both generations of its names."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from headrace.base.files import AnyPath
from headrace.formats import protos
from headrace.formats.cluster_spec import ClusterSpec
from headrace.lib.estimator import config as core
from headrace.lib.estimator.config import setting
from headrace.lib.estimator.environment import read_tf_config

#: Settings that may differ between two configs of one `uid`.
DEFAULT_UID_WHITE_LIST = [
    "tf_random_seed", "save_summary_steps", "save_checkpoints_steps", "save_checkpoints_secs",
    "session_config", "keep_checkpoint_max", "keep_checkpoint_every_n_hours",
    "log_step_count_steps",
]  # fmt: skip


class Environment:
    """The values of "environment" in `TF_CONFIG`. Only in the cloud is the master the chief."""

    CLOUD = "cloud"
    GOOGLE = "google"
    LOCAL = "local"


class TaskType:
    """The names of a cluster's jobs."""

    MASTER = "master"
    PS = "ps"
    WORKER = "worker"


class ClusterConfig:
    """The cluster, and this task's part in it. Arguments take the place of `TF_CONFIG`'s fields."""

    cluster_spec = setting("cluster_spec")
    environment = setting("environment")
    master = setting("master")
    evaluation_master = setting("evaluation_master")
    is_chief = setting("is_chief")
    num_ps_replicas = setting("num_ps_replicas")
    num_worker_replicas = setting("num_worker_replicas")
    task_id = task = setting("task_id")
    task_type = job_name = setting("task_type")

    def __init__(
        self,
        master: str | None = None,
        evaluation_master: str | None = None,
        *,
        task: int | None = None,
        job_name: str | None = None,
        num_ps_replicas: int | None = None,
        cluster_spec: Any = None,
        is_chief: bool | None = None,
    ) -> None:
        found = read_tf_config()
        if cluster_spec is not None:
            found = found.with_cluster(ClusterSpec(cluster_spec))
        for name, count in (("task", task), ("num_ps_replicas", num_ps_replicas)):
            if count is not None and (not hasattr(count, "__index__") or count < 0):
                raise ValueError(f"{name} must be a whole number from 0 up, not {count!r}.")
        job = job_name or found.task_type
        self._task_type: Any = job
        self._task_id = index = (found.task_index or 0) if task is None else task
        self._cluster_spec = cluster = found.cluster
        self._environment = found.fields.get("environment") or Environment.LOCAL
        if master is None:
            is_alone = found.count(*cluster.jobs) <= 1
            master = "" if is_alone or not job else found.address(job, index, "task")
        self._master, self._evaluation_master = master, evaluation_master or ""
        servers = found.count(TaskType.PS)
        self._num_ps_replicas = servers if num_ps_replicas is None else num_ps_replicas
        self._num_worker_replicas = found.count(TaskType.WORKER, TaskType.MASTER)
        if is_chief is None:
            chief = TaskType.MASTER if self._environment == Environment.CLOUD else TaskType.WORKER
            is_chief = index == 0 and job in (None, chief)
        self._is_chief = is_chief

    @staticmethod
    def get_task_id() -> int:
        """The task index in `TF_CONFIG`, or 0."""
        return read_tf_config().task_index or 0


class RunConfig(ClusterConfig, core.RunConfig):
    """The settings of an Estimator. The keyword-only arguments are those of TensorFlow 0.x.

    With no `TF_CONFIG`, `RunConfig(master=url, num_ps_replicas=2, task=i)` trains on tasks that
    are served already; task 0 is the chief.
    """

    tf_config = setting("tf_config")

    def __init__(
        self,
        master: str | None = None,
        num_cores: int = 0,
        log_device_placement: bool = False,
        gpu_memory_fraction: float = 1,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_secs: float | None = 0,
        save_checkpoints_steps: int | None = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        protocol: str | None = None,
        evaluation_master: str = "",
        model_dir: AnyPath | None = None,
        session_config: Any = None,
        session_creation_timeout_secs: float = 7200,
        *,
        task: int | None = None,
        job_name: str | None = None,
        num_ps_replicas: int | None = None,
        cluster_spec: Any = None,
        is_chief: bool | None = None,
    ) -> None:
        ClusterConfig.__init__(
            self,
            master,
            evaluation_master,
            task=task,
            job_name=job_name,
            num_ps_replicas=num_ps_replicas,
            cluster_spec=cluster_spec,
            is_chief=is_chief,
        )
        if save_checkpoints_secs == 0:  # which stands for the default; None means never
            by_steps = save_checkpoints_steps is not None
            save_checkpoints_secs = None if by_steps else core.DEFAULT_CHECKPOINT_SECS
        self._tf_config = protos.ConfigProto(
            log_device_placement=log_device_placement,
            inter_op_parallelism_threads=num_cores,
            intra_op_parallelism_threads=num_cores,
            gpu_options={"per_process_gpu_memory_fraction": gpu_memory_fraction},
        )
        self._model_dir = read_tf_config().model_dir(model_dir)
        self._tf_random_seed, self._session_config = tf_random_seed, session_config
        self._save_summary_steps = save_summary_steps
        self._save_checkpoints_secs = save_checkpoints_secs
        self._save_checkpoints_steps = save_checkpoints_steps
        self._keep_checkpoint_max = keep_checkpoint_max
        self._keep_checkpoint_every_n_hours = keep_checkpoint_every_n_hours
        self._log_step_count_steps, self._protocol = log_step_count_steps, protocol
        self._session_creation_timeout_secs = session_creation_timeout_secs
        self._train_distribute = self._eval_distribute = self._device_fn = None
        self._experimental_max_worker_delay_secs = None

    def uid(self, whitelist: Collection[str] | None = None) -> str:
        """Text that two configs share if they agree in all settings outside `whitelist`."""
        free = DEFAULT_UID_WHITE_LIST if whitelist is None else whitelist
        kept = {name: value for name, value in vars(self).items() if name[1:] not in free}
        return ", ".join(f"{name}={kept[name]!r}" for name in sorted(kept))
