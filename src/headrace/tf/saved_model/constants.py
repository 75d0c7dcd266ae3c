"""`tf.saved_model.constants`."""

from headrace.lib.train.saved_model.constants import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
