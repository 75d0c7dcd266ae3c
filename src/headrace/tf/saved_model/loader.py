"""`tf.saved_model.loader`."""

from headrace.lib.train.saved_model.loader import load, maybe_saved_model_directory
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
