"""`tf.keras`."""

from headrace.lib.keras.inputs import Input
from headrace.lib.keras.models import Model, Sequential
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
