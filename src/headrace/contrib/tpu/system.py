"""Starting and naming the cores."""

from __future__ import annotations

from typing import Any

from headrace.graph import Operation, Tensor, constant
from headrace.ops import basics


def refuse(**arguments: Any) -> None:
    """Refuse, by name, any of these that is set."""
    for name, value in arguments.items():
        if value is not None:
            raise NotImplementedError(
                f"{name} is not supported: Headrace passes tensors straight to the devices that "
                "JAX has, one for each replica. Leave it as None."
            )


def initialize_system(embedding_config: Any = None, job: str | None = None) -> Tensor:
    """A tensor to run before any computation. JAX starts its own devices, so it is empty."""
    refuse(embedding_config=embedding_config, job=job)
    return constant(b"", name="ConfigureDistributedTPU")


def shutdown_system(job: str | None = None) -> Operation:
    """An op to run after the last computation. JAX frees its devices when the process ends."""
    refuse(job=job)
    return basics.no_op("ShutdownDistributedTPU")


def core(num: int) -> str:
    """The name, for `tf.device`, of a core of the current replica. Each has only core 0."""
    return f"device:TPU_REPLICATED_CORE:{num}"
