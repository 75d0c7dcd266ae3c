"""`tf.contrib.metrics`."""

from headrace.contrib.metrics import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
