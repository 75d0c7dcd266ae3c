"""`tf.contrib.training`."""

from headrace.lib.contrib.training import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
