"""`tf.estimator`: models that train, evaluate, predict and export themselves."""

from headrace.lib.estimator.config import RunConfig
from headrace.lib.estimator.estimator import Estimator, WarmStartSettings
from headrace.lib.estimator.export.exporters import (
    BestExporter,
    Exporter,
    FinalExporter,
    LatestExporter,
)
from headrace.lib.estimator.extenders import add_metrics
from headrace.lib.estimator.schedules import EvalSpec, TrainSpec, train_and_evaluate
from headrace.lib.estimator.spec import EstimatorSpec, ModeKeys

__all__ = [
    "BestExporter", "Estimator", "EstimatorSpec", "EvalSpec", "Exporter", "FinalExporter",
    "LatestExporter", "ModeKeys", "RunConfig", "TrainSpec", "WarmStartSettings", "add_metrics",
    "train_and_evaluate",
]  # fmt: skip
