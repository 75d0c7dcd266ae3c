"""Running a graph on several tasks.

The client plans each step and cuts it by task (`placement`, `partition`). It registers each piece
with its task (`shipping`), and then runs the pieces in order (`client`, `links`). A task keeps the
variables and runs its pieces with the ordinary runtime (`task`), behind gRPC (`service`, `server`).
"""

from typing import Any

from headrace.runtime.session import engines


def _connect(target: str, config: Any) -> engines.Engine:
    from headrace.cluster.client import ClusterEngine  # gRPC is loaded only when it is needed

    return ClusterEngine(target, config)


engines.ENGINES["grpc"] = _connect
