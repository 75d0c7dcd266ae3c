"""`tf.contrib.predictor`."""

from headrace.lib.contrib.predictor import from_estimator, from_saved_model
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
