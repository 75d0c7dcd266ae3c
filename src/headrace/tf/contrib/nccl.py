"""`tf.contrib.nccl`, as it was until 1.12."""

from headrace.lib.contrib.nccl import all_max, all_min, all_prod, all_sum
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
