"""`tf.estimator.experimental`."""

from headrace.lib.estimator.canned.networks import (
    call_logit_fn,
    dnn_logit_fn_builder,
    linear_logit_fn_builder,
)
from headrace.lib.estimator.export.receivers import build_raw_supervised_input_receiver_fn
from headrace.lib.estimator.hooks import (
    InMemoryEvaluatorHook,
    make_early_stopping_hook,
    make_stop_at_checkpoint_step_hook,
    stop_if_higher_hook,
    stop_if_lower_hook,
    stop_if_no_decrease_hook,
    stop_if_no_increase_hook,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
