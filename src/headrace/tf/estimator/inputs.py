"""`tf.estimator.inputs`."""

from headrace.lib.estimator.inputs import numpy_input_fn, pandas_input_fn
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
