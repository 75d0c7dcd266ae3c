"""Starting and naming the cores."""

from __future__ import annotations

from typing import Any

from headrace.formats import protos
from headrace.graph import Graph, Operation, Tensor, constant
from headrace.ops import basics
from headrace.runtime.session.session import Session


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


def cores() -> tuple[str, int]:
    """The kind and the number of the devices that replicas run on: TPUs, else GPUs, else CPUs."""
    # Logical CPUs share out JAX's host devices, so ask for more than it can have.
    with Session(graph=Graph(), config=protos.ConfigProto(device_count={"CPU": 1024})) as session:
        devices = session.list_devices()
    kind = max((device.device_type for device in devices), key=["CPU", "GPU", "TPU"].index)
    return kind, len({device.backing for device in devices if device.device_type == kind})
