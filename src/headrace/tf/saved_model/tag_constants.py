"""`tf.saved_model.tag_constants`."""

from headrace.lib.train.saved_model.tag_constants import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
