"""`tf.keras.constraints`."""

from headrace.lib.keras.configs import serialize
from headrace.lib.keras.weights import Constraint, MaxNorm, MinMaxNorm, NonNeg, UnitNorm
from headrace.lib.keras.weights import get_constraint as get
from headrace.tf._lazy import public_module

max_norm, min_max_norm, non_neg, unit_norm = MaxNorm, MinMaxNorm, NonNeg, UnitNorm

__getattr__ = public_module(__name__)
