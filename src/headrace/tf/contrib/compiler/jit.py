"""`tf.contrib.compiler.jit`."""

from headrace.ops.compiling import jit_scope as experimental_jit_scope
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
