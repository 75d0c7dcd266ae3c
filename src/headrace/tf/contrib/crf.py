"""`tf.contrib.crf`."""

from headrace.lib.contrib.crf import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
