"""`tf.contrib.tpu`."""

from headrace.lib.contrib.tpu.estimator import *
from headrace.lib.replicas import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
