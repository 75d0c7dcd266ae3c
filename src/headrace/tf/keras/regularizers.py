"""`tf.keras.regularizers`."""

from headrace.lib.keras.configs import serialize
from headrace.lib.keras.weights import L1L2, Regularizer, l1, l1_l2, l2
from headrace.lib.keras.weights import get_regularizer as get
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
