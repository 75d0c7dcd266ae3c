"""`tf.estimator`: models that train, evaluate, predict and export themselves."""

from headrace.estimator.config import RunConfig
from headrace.estimator.estimator import Estimator, WarmStartSettings
from headrace.estimator.spec import EstimatorSpec, ModeKeys

__all__ = ["Estimator", "EstimatorSpec", "ModeKeys", "RunConfig", "WarmStartSettings"]
