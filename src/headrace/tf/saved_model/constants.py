"""`tf.saved_model.constants`."""

from headrace.tf._lazy import public_module
from headrace.train.saved_model.constants import *

__getattr__ = public_module(__name__)
