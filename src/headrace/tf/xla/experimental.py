"""`tf.xla.experimental`."""

from headrace.lib.replicas.xla import compile
from headrace.ops.compiling import jit_scope
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
