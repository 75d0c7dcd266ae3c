"""`tf.saved_model.builder`."""

from headrace.lib.train.saved_model.builder import SavedModelBuilder
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
