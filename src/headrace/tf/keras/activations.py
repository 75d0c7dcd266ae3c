"""`tf.keras.activations`."""

from headrace.lib.keras.activations import exponential, get, hard_sigmoid, linear
from headrace.lib.keras.backend import elu, relu, softmax
from headrace.lib.keras.configs import serialize
from headrace.ops.math import sigmoid, tanh
from headrace.ops.nn import selu, softplus, softsign
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
