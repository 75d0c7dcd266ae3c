"""`tf.contrib.training`."""

from headrace.contrib.training.buckets import bucket, bucket_by_sequence_length
from headrace.contrib.training.hparams import HParams
from headrace.train.device_setter import (
    GreedyLoadBalancingStrategy,
    RandomStrategy,
    byte_size_load_fn,
)

__all__ = [
    "GreedyLoadBalancingStrategy",
    "HParams",
    "RandomStrategy",
    "bucket",
    "bucket_by_sequence_length",
    "byte_size_load_fn",
]
