"""`tf.keras.losses`."""

from headrace.lib.keras.losses import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
