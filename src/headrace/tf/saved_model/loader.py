"""`tf.saved_model.loader`."""

from headrace.tf._lazy import public_module
from headrace.train.saved_model.loader import load, maybe_saved_model_directory

__getattr__ = public_module(__name__)
