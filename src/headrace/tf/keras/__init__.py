"""`tf.keras`."""

from headrace.keras.base import Input
from headrace.keras.models import Model, Sequential
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
