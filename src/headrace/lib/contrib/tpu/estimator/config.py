"""The settings of a `TPUEstimator`."""

from __future__ import annotations

from collections import namedtuple
from typing import Any, Self

from headrace.lib.estimator import config as core
from headrace.lib.replicas.system import refuse


class InputPipelineConfig:
    """How a step's batch reaches the shards."""

    #: `input_fn` is called for each shard, with a shard's batch size.
    PER_SHARD_V1 = 1
    #: One batch of the whole size is split.
    PER_HOST_V1 = 2
    #: Each shard takes the next batch, of a shard's size, from one input.
    PER_HOST_V2 = 3
    BROADCAST = 4
    SLICED = 5


def check_positive_integer(value: Any, name: str) -> None:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be int, got {value!r}")
    if value <= 0:
        raise ValueError(f"{name} must be positive, got {value}")


class TPUConfig(
    namedtuple(
        "TPUConfig",
        "iterations_per_loop num_shards num_cores_per_replica per_host_input_for_training "
        "tpu_job_name initial_infeed_sleep_secs input_partition_dims "
        "eval_training_input_configuration experimental_host_call_every_n_steps",
    )
):
    """`iterations_per_loop` steps are one compiled loop; by default each device is a shard.

    There is no infeed to wait for, so `initial_infeed_sleep_secs` changes nothing.
    """

    __slots__ = ()

    def __new__(
        cls,
        iterations_per_loop: int = 2,
        num_shards: int | None = None,
        num_cores_per_replica: int | None = None,
        per_host_input_for_training: bool | int = True,
        tpu_job_name: str | None = None,
        initial_infeed_sleep_secs: float | None = None,
        input_partition_dims: Any = None,
        eval_training_input_configuration: int = InputPipelineConfig.PER_HOST_V1,
        experimental_host_call_every_n_steps: int = 1,
    ) -> Self:
        if isinstance(iterations_per_loop, str):
            if not iterations_per_loop.isdecimal():
                raise NotImplementedError(
                    f"iterations_per_loop={iterations_per_loop!r} is not supported: a loop is "
                    "compiled for its length. Give a number of steps."
                )
            iterations_per_loop = int(iterations_per_loop)
        check_positive_integer(iterations_per_loop, "TPUConfig iterations_per_loop")
        check_positive_integer(experimental_host_call_every_n_steps, "host_call_every_n_steps")
        if num_shards is not None:
            check_positive_integer(num_shards, "TPUConfig num_shards")
        refuse(
            num_cores_per_replica=None if num_cores_per_replica == 1 else num_cores_per_replica,
            input_partition_dims=input_partition_dims,
            tpu_job_name=tpu_job_name,
        )
        pipeline = per_host_input_for_training
        if isinstance(pipeline, bool):
            pipeline = (
                InputPipelineConfig.PER_HOST_V1 if pipeline else InputPipelineConfig.PER_SHARD_V1
            )
        if pipeline not in range(InputPipelineConfig.PER_SHARD_V1, InputPipelineConfig.SLICED):
            raise ValueError(
                "per_host_input_for_training must be a bool, or one of InputPipelineConfig's "
                f"PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2 and BROADCAST, not {pipeline!r}."
            )
        return super().__new__(
            cls,
            iterations_per_loop,
            num_shards,
            num_cores_per_replica,
            pipeline,
            tpu_job_name,
            initial_infeed_sleep_secs,
            input_partition_dims,
            eval_training_input_configuration,
            experimental_host_call_every_n_steps,
        )


class RunConfig(core.RunConfig):
    """A `tf.estimator.RunConfig` with a `TPUConfig`, and a `master` or a `cluster` resolver."""

    tpu_config = core.setting("tpu_config")
    cluster = core.setting("cluster")

    def __init__(
        self,
        tpu_config: TPUConfig | None = None,
        evaluation_master: str | None = None,
        master: str | None = None,
        cluster: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if master is not None and cluster is not None:
            raise ValueError("Both master and cluster are set. Give only one of them.")
        self._tpu_config, self._cluster = tpu_config or TPUConfig(), cluster
        if cluster is not None:
            master = cluster.master()
        if master is not None:
            self._master = master
        if evaluation_master is not None:
            self._evaluation_master = evaluation_master
        elif not self._evaluation_master and self.task_type != core.TaskType.EVALUATOR:
            self._evaluation_master = self._master

    def replace(self, **kwargs: Any) -> Self:
        return self._replaced([*core.REPLACEABLE, "tpu_config"], kwargs)
