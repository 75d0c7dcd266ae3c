"""`tf.estimator`."""

from headrace.lib.estimator import *
from headrace.lib.estimator.canned import *
from headrace.lib.train.hooks import *
from headrace.lib.train.saving.warm_starting import VocabInfo
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
