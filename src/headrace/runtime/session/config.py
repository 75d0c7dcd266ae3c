"""The fields of `ConfigProto` that a session cannot honour. The rest it reads, or are hints."""

from __future__ import annotations

from typing import Any

from headrace.base import errors
from headrace.ops.functions.calls import check_executor


def check(config: Any) -> None:
    if type(config).__name__ != "ConfigProto":
        raise TypeError(f"config must be a tf.ConfigProto, but got {type(config)}")
    check_executor(config.experimental.executor_type)
    gpu = config.gpu_options
    if not 0 <= gpu.per_process_gpu_memory_fraction <= 1:
        raise errors.InvalidArgumentError.of(
            "per_process_gpu_memory_fraction must be between 0 and 1, not "
            f"{gpu.per_process_gpu_memory_fraction}."
        )
    unsupported = {
        "graph_options.build_cost_model": config.graph_options.build_cost_model,
        "gpu_options.experimental.virtual_devices": gpu.experimental.virtual_devices,
        "gpu_options.experimental.use_unified_memory": gpu.experimental.use_unified_memory,
    }
    for name, value in unsupported.items():
        if value:
            raise errors.UnimplementedError.of(
                f"ConfigProto's {name} is not supported. Leave it unset."
            )
