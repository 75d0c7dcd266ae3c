"""Starting this task's server, and the start of its training."""

from __future__ import annotations

from typing import Any

from headrace.base import logging

_DELAY_SECS_PER_WORKER = 5
_MOST_DELAY_SECS = 60


def start_server(config: Any, session_config: Any) -> Any:
    """The running `tf.train.Server` of the task that `config` describes."""
    from headrace.cluster.server import Server  # gRPC is slow to import

    if not config.cluster_spec or not config.task_type:
        raise ValueError(
            "Could not start server; be sure to specify cluster_spec, task_type, master, and task "
            "in RunConfig, or set TF_CONFIG. `headrace launch` sets it for each task."
        )
    logging.info("Starting the server of %s %d.", config.task_type, config.task_id)
    server = Server(
        config.cluster_spec,
        job_name=config.task_type,
        task_index=config.task_id,
        protocol=config.protocol,
        config=session_config,
        start=False,
    )
    server.start()
    return server


def start_delay(place: int, longest: float | None = None) -> float:
    """Workers join one by one, since the first steps of asynchronous training are fragile."""
    return min(place * _DELAY_SECS_PER_WORKER, _MOST_DELAY_SECS if longest is None else longest)
