"""`tf.estimator`: models that train, evaluate, predict and export themselves."""

from headrace.estimator.config import RunConfig
from headrace.estimator.estimator import Estimator, WarmStartSettings
from headrace.estimator.export.exporters import (
    BestExporter,
    Exporter,
    FinalExporter,
    LatestExporter,
)
from headrace.estimator.extenders import add_metrics
from headrace.estimator.schedules import EvalSpec, TrainSpec, train_and_evaluate
from headrace.estimator.spec import EstimatorSpec, ModeKeys

__all__ = [
    "BestExporter", "Estimator", "EstimatorSpec", "EvalSpec", "Exporter", "FinalExporter",
    "LatestExporter", "ModeKeys", "RunConfig", "TrainSpec", "WarmStartSettings", "add_metrics",
    "train_and_evaluate",
]  # fmt: skip
