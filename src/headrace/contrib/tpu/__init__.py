"""Computations written for TPUs. They run on whatever devices JAX has."""

from headrace.contrib.tpu.loops import repeat, while_loop
from headrace.contrib.tpu.optimizer import CrossShardOptimizer
from headrace.contrib.tpu.replication import batch_parallel, replicate, rewrite, shard
from headrace.contrib.tpu.system import core, initialize_system, shutdown_system
from headrace.ops.control.replicas import cross_replica_sum

__all__ = [
    "CrossShardOptimizer", "batch_parallel", "core", "cross_replica_sum", "initialize_system",
    "repeat", "replicate", "rewrite", "shard", "shutdown_system", "while_loop",
]  # fmt: skip
