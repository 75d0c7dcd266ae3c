"""`tf.contrib.legacy_seq2seq`."""

from headrace.lib.contrib.legacy_seq2seq import *
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
