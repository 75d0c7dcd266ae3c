"""`tf.losses`."""

from headrace.lib.losses.functions import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
