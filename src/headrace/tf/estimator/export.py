"""`tf.estimator.export`."""

from headrace.lib.estimator.export.outputs import (
    ClassificationOutput,
    ExportOutput,
    PredictOutput,
    RegressionOutput,
)
from headrace.lib.estimator.export.receivers import (
    ServingInputReceiver,
    TensorServingInputReceiver,
    build_parsing_serving_input_receiver_fn,
    build_raw_serving_input_receiver_fn,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
