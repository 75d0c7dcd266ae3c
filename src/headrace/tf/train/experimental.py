"""`tf.train.experimental`."""

from headrace.lib.train.mixed_precision.optimizer import (
    MixedPrecisionLossScaleOptimizer,
    disable_mixed_precision_graph_rewrite,
    enable_mixed_precision_graph_rewrite,
)
from headrace.lib.train.mixed_precision.scales import DynamicLossScale, FixedLossScale, LossScale
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
