"""`tf.keras.activations`."""

from headrace.lib.keras.backend import elu, relu, softmax
from headrace.lib.layers.arguments import activation as get
from headrace.lib.layers.arguments import describe as serialize
from headrace.lib.layers.arguments import exponential, hard_sigmoid, linear
from headrace.ops.math import sigmoid, tanh
from headrace.ops.nn import selu, softplus, softsign
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
