"""The one training engine. `tf.estimator` and `tf.contrib.learn` are faces on it.

A face opens `new_graph`, builds its model there as an `EstimatorSpec`, and hands that over.
"""

from headrace.lib.estimator.engine.evaluation import Evaluation, eval_dir, evaluate, with_loss
from headrace.lib.estimator.engine.graphs import (
    device_setter,
    new_graph,
    read_input,
    resolve_model_dir,
    session_config_of,
)
from headrace.lib.estimator.engine.prediction import predict, select
from headrace.lib.estimator.engine.training import is_trained, saved_step, stop_hooks, train
