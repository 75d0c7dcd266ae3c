"""`tf.keras.layers`."""

from headrace.lib.keras.base import Layer
from headrace.lib.keras.input_spec import InputSpec
from headrace.lib.keras.inputs import Input, InputLayer
from headrace.lib.keras.layers.cells import *
from headrace.lib.keras.layers.convolutional import *
from headrace.lib.keras.layers.core import *
from headrace.lib.keras.layers.dense import *
from headrace.lib.keras.layers.normalization import *
from headrace.lib.keras.layers.pooling import *
from headrace.lib.keras.layers.recurrent import *
from headrace.lib.keras.layers.shaping import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
