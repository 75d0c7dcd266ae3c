"""`tf.contrib.memory_stats`."""

from headrace.lib.contrib.memory_stats import BytesInUse, BytesLimit, MaxBytesInUse
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
