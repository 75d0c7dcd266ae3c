"""`tf.contrib.mixed_precision`."""

from headrace.lib.contrib.mixed_precision import (
    ExponentialUpdateLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
    LossScaleOptimizer,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
