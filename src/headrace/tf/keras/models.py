"""`tf.keras.models`."""

from headrace.lib.keras.models import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
