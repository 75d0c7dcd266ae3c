"""`TPUEstimator`: an Estimator whose steps run in compiled loops, across devices."""

from headrace.lib.contrib.tpu.estimator.config import InputPipelineConfig, RunConfig, TPUConfig
from headrace.lib.contrib.tpu.estimator.estimator import TPUEstimator
from headrace.lib.contrib.tpu.estimator.spec import TPUEstimatorSpec

__all__ = ["InputPipelineConfig", "RunConfig", "TPUConfig", "TPUEstimator", "TPUEstimatorSpec"]
