"""`tf.contrib.metrics`."""

from headrace.lib.contrib.metrics import *
from headrace.ops.math import confusion_matrix
from headrace.tf._lazy import public_module
from headrace.tf.sets import set_difference, set_intersection, set_size, set_union

__getattr__ = public_module(__name__)
