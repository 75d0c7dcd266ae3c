"""`tf.contrib.cluster_resolver`."""

from headrace.lib.contrib.tpu.resolver import TPUClusterResolver
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
