"""`tf.keras.layers`."""

from headrace.lib.keras.base import Input, InputLayer, Layer
from headrace.lib.keras.layers.cells import *
from headrace.lib.keras.layers.core import *
from headrace.lib.keras.layers.recurrent import *
from headrace.lib.keras.layers.shaping import *
from headrace.lib.keras.layers.shared import *
from headrace.lib.layers import InputSpec
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
