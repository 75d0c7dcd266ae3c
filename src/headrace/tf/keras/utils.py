"""`tf.keras.utils`."""

from headrace.lib.keras.arrays import normalize, to_categorical
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
