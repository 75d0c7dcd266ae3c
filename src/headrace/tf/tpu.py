"""`tf.tpu`."""

from headrace.lib.replicas import (
    CrossShardOptimizer,
    batch_parallel,
    core,
    cross_replica_sum,
    initialize_system,
    replicate,
    rewrite,
    shard,
    shutdown_system,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
