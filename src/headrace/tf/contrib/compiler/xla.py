"""`tf.contrib.compiler.xla`."""

from headrace.lib.replicas.xla import compile
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
