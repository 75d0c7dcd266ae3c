"""`tf.contrib.opt`."""

from headrace.lib.contrib.opt import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
