"""Clusters for tests, whose tasks all run in this process."""

from __future__ import annotations

import contextlib
import socket
from typing import Any

from headrace.cluster.server import Server


def create_local_cluster(
    num_workers: int,
    num_ps: int,
    protocol: str = "grpc",
    worker_config: Any = None,
    ps_config: Any = None,
) -> tuple[list[Server], list[Server]]:
    """The workers and the parameter servers, on free ports of the loopback interface."""
    with contextlib.ExitStack() as stack:
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(num_workers + num_ps)]
        free = [f"localhost:{stack.enter_context(probe).getsockname()[1]}" for probe in probes]
    jobs = {"worker": free[:num_workers], "ps": free[num_workers:]}
    return (
        [Server(jobs, "worker", index, protocol, worker_config) for index in range(num_workers)],
        [Server(jobs, "ps", index, protocol, ps_config) for index in range(num_ps)],
    )
