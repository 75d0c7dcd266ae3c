"""`tf.contrib.losses`."""

from headrace.lib.contrib.losses import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
