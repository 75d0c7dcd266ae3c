"""`tf.saved_model.builder`."""

from headrace.tf._lazy import public_module
from headrace.train.saved_model.builder import SavedModelBuilder

__getattr__ = public_module(__name__)
