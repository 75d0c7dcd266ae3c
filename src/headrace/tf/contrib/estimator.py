"""`tf.contrib.estimator`."""

from headrace.lib.estimator.canned.heads import *
from headrace.lib.estimator.extenders import add_metrics, forward_features
from headrace.lib.estimator.results import read_eval_metrics
from headrace.tf._lazy import public_module
from headrace.tf.estimator.experimental import *

__getattr__ = public_module(__name__)
