"""`tf.lookup.experimental`."""

from headrace.lib.lookup import DenseHashTable
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
