"""Servers and cluster specs."""

_LOCAL_CLUSTER = "headrace.lib.testing.clusters:create_local_cluster"

PATHS: dict[str, str | list[str]] = {
    "tensorflow.python.framework.test_util": _LOCAL_CLUSTER,
    "tensorflow.python.training.server_lib": [
        "headrace.formats.cluster_spec:ClusterSpec",
        "headrace.cluster.server:Server",
    ],
}
