"""`tf.keras.layers`."""

from headrace.keras.base import Input, InputLayer, Layer
from headrace.keras.layers.cells import *
from headrace.keras.layers.core import *
from headrace.keras.layers.recurrent import *
from headrace.keras.layers.shaping import *
from headrace.keras.layers.shared import *
from headrace.layers import InputSpec
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
