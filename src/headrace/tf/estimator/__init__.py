"""`tf.estimator`."""

from headrace.lib.estimator import *
from headrace.lib.estimator.canned.baseline import (
    BaselineClassifier,
    BaselineEstimator,
    BaselineRegressor,
)
from headrace.lib.estimator.canned.combined import (
    DNNLinearCombinedClassifier,
    DNNLinearCombinedEstimator,
    DNNLinearCombinedRegressor,
)
from headrace.lib.estimator.canned.dnn import DNNClassifier, DNNEstimator, DNNRegressor
from headrace.lib.estimator.canned.linear import LinearClassifier, LinearEstimator, LinearRegressor
from headrace.lib.estimator.canned.parsing import (
    classifier_parse_example_spec,
    regressor_parse_example_spec,
)
from headrace.lib.train.hooks import *
from headrace.lib.train.saving.warm_starting import VocabInfo
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
