"""`tf.saved_model.signature_constants`."""

from headrace.tf._lazy import public_module
from headrace.train.saved_model.signature_constants import *

__getattr__ = public_module(__name__)
