"""`tf.contrib.training`."""

from headrace.lib.contrib.training.buckets import bucket, bucket_by_sequence_length
from headrace.lib.contrib.training.evaluation import (
    StopAfterNEvalsHook,
    SummaryAtEndHook,
    evaluate_once,
    evaluate_repeatedly,
    get_or_create_eval_step,
)
from headrace.lib.contrib.training.hparams import HParams
from headrace.lib.contrib.training.steps import (
    add_gradients_summaries,
    clip_gradient_norms,
    clip_gradient_norms_fn,
    create_train_op,
    multiply_gradients,
    train,
)
from headrace.lib.train.device_setter import (
    GreedyLoadBalancingStrategy,
    RandomStrategy,
    byte_size_load_fn,
)
from headrace.lib.train.saving.management import checkpoints_iterator, wait_for_new_checkpoint
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
