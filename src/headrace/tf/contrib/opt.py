"""`tf.contrib.opt`."""

from headrace.lib.contrib.opt.external import ExternalOptimizerInterface, ScipyOptimizerInterface
from headrace.lib.contrib.opt.signs import AddSignOptimizer, PowerSignOptimizer
from headrace.lib.contrib.opt.variants import (
    AdaMaxOptimizer,
    LARSOptimizer,
    LazyAdamOptimizer,
    NadamOptimizer,
)
from headrace.lib.contrib.opt.weight_decay import (
    AdamWOptimizer,
    DecoupledWeightDecayExtension,
    MomentumWOptimizer,
    extend_with_decoupled_weight_decay,
)
from headrace.lib.contrib.opt.wrappers import MovingAverageOptimizer, VariableClippingOptimizer
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
