"""`tf.layers`."""

from headrace.lib.layers import InputSpec, Layer
from headrace.lib.layers.classes import *
from headrace.lib.layers.functions import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
