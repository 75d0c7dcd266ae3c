"""`tf.keras.preprocessing.sequence`."""

from headrace.lib.keras.arrays import pad_sequences
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
