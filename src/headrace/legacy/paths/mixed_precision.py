"""Loss scales, and the switch for mixed precision."""

_CORE = "tensorflow.python.training.experimental"
_CONTRIB = "tensorflow.contrib.mixed_precision.python"
_OWN = "headrace.lib.train.mixed_precision"
_ENABLE, _DISABLE = (
    f"{_OWN}.optimizer:{name} {name}_v1={name}"
    for name in ("enable_mixed_precision_graph_rewrite", "disable_mixed_precision_graph_rewrite")
)
_OPTIMIZER = f"{_OWN}.optimizer:MixedPrecisionLossScaleOptimizer"

PATHS = {
    "tensorflow.python.training.training": [_ENABLE, _OPTIMIZER],
    f"{_CORE}.loss_scale": f"{_OWN}.scales:*LossScale get get_loss_scale_weights",
    f"{_CORE}.loss_scale_optimizer": _OPTIMIZER,
    f"{_CORE}.mixed_precision": [_ENABLE, _DISABLE],
    f"{_CORE}.mixed_precision_global_state": "=headrace.runtime.session.precision_switch",
    f"{_CONTRIB}.loss_scale_manager": "headrace.tf.contrib.mixed_precision:*Manager",
    f"{_CONTRIB}.loss_scale_optimizer": "headrace.tf.contrib.mixed_precision:LossScaleOptimizer",
}
