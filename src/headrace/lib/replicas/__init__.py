"""One computation on several devices, as programs for TPUs write it. Any of JAX's will do."""

from headrace.lib.replicas.loops import repeat, while_loop
from headrace.lib.replicas.optimizer import CrossShardOptimizer
from headrace.lib.replicas.replication import batch_parallel, replicate, rewrite, shard
from headrace.lib.replicas.system import core, initialize_system, shutdown_system
from headrace.ops.control.replicas import cross_replica_sum

__all__ = [
    "CrossShardOptimizer", "batch_parallel", "core", "cross_replica_sum", "initialize_system",
    "repeat", "replicate", "rewrite", "shard", "shutdown_system", "while_loop",
]  # fmt: skip
