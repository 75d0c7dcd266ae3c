"""`headrace server`: one bare task."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from typing import Any

import headrace
from headrace.base import errors


def _place(cluster: str | None, job: str | None, task: int | None) -> tuple[Any, Any, Any]:
    """The cluster, job and task index, from the options and then from TF_CONFIG."""
    source, text = ("--cluster", cluster) if cluster else ("TF_CONFIG", os.getenv("TF_CONFIG"))
    if not text:
        raise ValueError("Give the cluster with --cluster, or in TF_CONFIG.")
    try:
        parsed = json.loads(text)
        own = {} if cluster else parsed.get("task", {})
        index = int(own["index"]) if task is None and "index" in own else task
        return parsed if cluster else parsed["cluster"], job or own.get("type"), index
    except (ValueError, KeyError, AttributeError, TypeError) as error:
        jobs = '{"ps": ["host:2222"]}'
        example = (
            jobs if cluster else f'{{"cluster": {jobs}, "task": {{"type": "ps", "index": 0}}}}'
        )
        raise ValueError(f"{source} should be JSON like {example}: {error!r}") from None


def serve(cluster: str | None, job: str | None, task: int | None, stock_clients: bool) -> int:
    from headrace.cluster.server import STOCK_CLIENTS_VARIABLE, Server

    if stock_clients:
        os.environ[STOCK_CLIENTS_VARIABLE] = "1"
    headrace.install()  # for the py_funcs that clients send
    try:
        server = Server(*_place(cluster, job, task))
    except (errors.OpError, TypeError, ValueError) as error:
        print(f"headrace server: {error}", file=sys.stderr)
        return 2
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    definition = server.server_def
    with contextlib.suppress(KeyboardInterrupt):
        name = f"/job:{definition.job_name}/task:{definition.task_index}"
        print(f"Serving {name} at {server.target.decode()}", flush=True)
        server.join()
    server.stop()
    return 0
