"""`tf.estimator`."""

from headrace.estimator import *
from headrace.estimator.canned import *
from headrace.tf._lazy import public_module
from headrace.train.hooks import *
from headrace.train.saving.warm_starting import VocabInfo

__getattr__ = public_module(__name__)
