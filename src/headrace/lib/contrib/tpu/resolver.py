"""`TPUClusterResolver`."""

from __future__ import annotations

from typing import Any

from headrace.base import logging
from headrace.formats.cluster_spec import ClusterSpec
from headrace.lib.replicas.system import cores, refuse


class TPUClusterResolver:
    """Resolves any TPU to the devices that JAX has in this process. It contacts no service.

    So the arguments that say where a TPU is, and how to ask the cloud, all lead to the same place.
    """

    environment = ""

    def __init__(
        self,
        tpu: Any = None,
        zone: str | None = None,
        project: str | None = None,
        job_name: str = "worker",
        coordinator_name: str | None = None,
        coordinator_address: str | None = None,
        credentials: Any = "default",
        service: Any = None,
        discovery_url: str | None = None,
    ) -> None:
        refuse(coordinator_name=coordinator_name, coordinator_address=coordinator_address)
        if isinstance(tpu, list) and len(tpu) != 1:
            raise NotImplementedError(f"Name one TPU, not {tpu}.")
        self.task_type, self.task_id = job_name, 0
        if tpu:
            logging.info("The TPU %s is taken to be the devices that JAX has here.", tpu)

    def master(
        self, task_type: str | None = None, task_id: int | None = None, rpc_layer: Any = None
    ) -> str:
        """The target of a session, which is this process."""
        return ""

    def get_master(self) -> str:
        return self.master()

    def get_job_name(self) -> str:
        return self.task_type

    def cluster_spec(self) -> ClusterSpec:
        return ClusterSpec({})

    def num_accelerators(
        self, task_type: str | None = None, task_id: int | None = None, config_proto: Any = None
    ) -> dict[str, int]:
        """How many devices stand in for TPU cores."""
        return {"TPU": cores()[1]}
