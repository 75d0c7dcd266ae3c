"""Optimizers, schedules, losses and metrics."""

_OPTIMIZERS = {
    "adadelta": "Adadelta",
    "adagrad": "Adagrad",
    "adagrad_da": "AdagradDA",
    "adam": "Adam",
    "ftrl": "Ftrl",
    "gradient_descent": "GradientDescent",
    "momentum": "Momentum",
    "proximal_adagrad": "ProximalAdagrad",
    "proximal_gradient_descent": "ProximalGradientDescent",
    "rmsprop": "RMSProp",
}

PATHS = {
    **{
        f"tensorflow.python.training.{module}": f"headrace.lib.train.optimizers:{name}Optimizer"
        for module, name in _OPTIMIZERS.items()
    },
    "tensorflow.python.ops.losses.losses": "headrace.tf.losses",
    "tensorflow.python.ops.losses.losses_impl": "headrace.tf.losses",
    "tensorflow.python.ops.losses.util": "headrace.lib.losses.functions:add_loss get_*",
    "tensorflow.python.ops.metrics": "headrace.tf.metrics",
    "tensorflow.python.ops.metrics_impl": [
        "headrace.tf.metrics",
        "headrace.lib.metrics.tallies:metric_variable",
    ],
    "tensorflow.python.ops.weights_broadcast_ops": (
        "headrace.lib.losses.weights:assert_broadcastable broadcast_weights"
    ),
    "tensorflow.python.training.coordinator": (
        "headrace.lib.train.coordinator:Coordinator LooperThread"
    ),
    "tensorflow.python.training.gen_training_ops": "headrace.ops.updates.raw",
    "tensorflow.python.training.learning_rate_decay": "headrace.lib.train.schedules",
    "tensorflow.python.training.moving_averages": (
        "headrace.lib.train.moving_averages:ExponentialMovingAverage *_moving_average"
    ),
    "tensorflow.python.training.optimizer": [
        "headrace.lib.train.optimizers.base:Optimizer _var_key=variable_key",
        "headrace.ops.updates:_deduplicate_indexed_slices=sum_duplicates",
    ],
    "tensorflow.python.training.slot_creator": "headrace.lib.train.slots:create_*",
    "tensorflow.python.training.training": "headrace.tf.train",
    "tensorflow.python.training.training_ops": "headrace.ops.updates.raw",
    "tensorflow.python.training.training_util": "headrace.lib.train.step_counter:*global_step",
}
