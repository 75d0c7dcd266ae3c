"""From features to logits, with TensorFlow's variable names: the deep part and the linear one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.graph import Tensor, colocate_with
from headrace.lib import layers
from headrace.lib.columns.models import input_layer, linear_model
from headrace.lib.estimator.calling import argument_names
from headrace.lib.estimator.spec import ModeKeys
from headrace.lib.summary import recording as summary
from headrace.lib.train import optimizers
from headrace.lib.variables import initializers, min_max_variable_partitioner, variable_scope
from headrace.ops import math

LogitFn = Callable[..., Tensor]

LARGE_SLICE = 64 << 20
_OPTIMIZERS = {
    "Adagrad": optimizers.AdagradOptimizer,
    "Adam": optimizers.AdamOptimizer,
    "Ftrl": optimizers.FtrlOptimizer,
    "RMSProp": optimizers.RMSPropOptimizer,
    "SGD": optimizers.GradientDescentOptimizer,
}


def optimizer_of(optimizer: Any, learning_rate: float) -> Any:
    """An optimizer, from its name, from a function that makes it, or as it is."""
    if isinstance(optimizer, str):
        if optimizer not in _OPTIMIZERS:
            raise ValueError(
                f"Unsupported optimizer name: {optimizer}. Supported names are: {list(_OPTIMIZERS)}"
            )
        return _OPTIMIZERS[optimizer](learning_rate=learning_rate)
    made = optimizer() if callable(optimizer) else optimizer
    if not isinstance(made, optimizers.Optimizer):
        raise ValueError(f"The given object is not an Optimizer instance. Given: {made}")
    return made


def linear_rate(feature_columns: Sequence[Any], limit: float) -> float:
    return min(limit, len(feature_columns) ** -0.5)


def partitioner(config: Any, min_slice_size: int = 256 << 10) -> Any:
    """Spreads a variable that is large enough over the parameter servers."""
    count = config.num_ps_replicas if config else 0
    return min_max_variable_partitioner(count, min_slice_size=min_slice_size)


def summarize_layer(values: Tensor, tag: str) -> None:
    summary.scalar(f"{tag}fraction_of_zero_values", math.zero_fraction(values))
    summary.histogram(f"{tag}activation", values)


def _check_units(units: Any) -> None:
    if not isinstance(units, int):
        raise ValueError(f"units must be an int.  Given type: {type(units)}")


def dnn_logit_fn_builder(
    units: int,
    hidden_units: Iterable[int],
    feature_columns: Iterable[Any],
    activation_fn: Callable[[Tensor], Tensor] | None,
    dropout: float | None,
    input_layer_partitioner: Any,
    batch_norm: bool,
) -> LogitFn:
    """A function of `features` and `mode` that gives a deep network's `units` logits."""
    _check_units(units)

    def dense(inputs: Tensor, size: int, activation: Any, scope: Any) -> Tensor:
        glorot = initializers.GlorotUniform()
        return layers.Dense(size, activation, kernel_initializer=glorot, name=scope, _scope=scope)(
            inputs
        )

    def dnn_logit_fn(features: Any, mode: str) -> Tensor:
        is_training = mode == ModeKeys.TRAIN
        with variable_scope("input_from_feature_columns", partitioner=input_layer_partitioner):
            net = input_layer(features, feature_columns)
        for number, size in enumerate(hidden_units):
            with variable_scope(f"hiddenlayer_{number}") as scope:
                net = dense(net, size, activation_fn, scope)
                if dropout is not None and is_training:
                    net = layers.dropout(net, dropout, training=True)
                if batch_norm:
                    net = layers.batch_normalization(
                        net, momentum=0.999, training=is_training, name=f"batchnorm_{number}"
                    )
            summarize_layer(net, f"{scope.name}/")
        with variable_scope("logits") as scope:
            logits = dense(net, units, None, scope)
        summarize_layer(logits, f"{scope.name}/")
        return logits

    return dnn_logit_fn


@dataclass
class Deep:
    """The settings of a canned model's deep network."""

    feature_columns: Any
    hidden_units: Any
    activation_fn: Any
    dropout: float | None
    batch_norm: bool = False

    def __post_init__(self) -> None:
        self.feature_columns = tuple(self.feature_columns or ())
        self.hidden_units = tuple(self.hidden_units)

    def logits(self, features: Any, units: int, mode: str, partitioner: Any) -> Tensor:
        logit_fn = dnn_logit_fn_builder(units, input_layer_partitioner=partitioner, **vars(self))
        return logit_fn(features, mode)


def linear_logit_fn_builder(
    units: int, feature_columns: Iterable[Any], sparse_combiner: str = "sum"
) -> LogitFn:
    """A function of `features` that gives a linear model's `units` logits."""
    _check_units(units)

    def linear_logit_fn(features: Any) -> Tensor:
        found: dict[Any, list[Any]] = {}
        logits = linear_model(features, feature_columns, units, sparse_combiner, cols_to_vars=found)
        bias = found.pop("bias")[0]
        if units > 1:
            summary.histogram("bias", bias)
        else:
            summary.scalar("bias", bias[0])
        weights = [weight for group in found.values() for weight in group]
        sizes = [weight.shape.num_elements() for weight in weights]
        # Each table is counted beside its variable, and only a number crosses the network.
        zeros = []
        for weight, size in zip(weights, sizes, strict=True):
            with colocate_with(weight):
                zeros.append(math.zero_fraction(weight) * (size / sum(sizes)))
        summary.scalar("fraction_of_zero_weights", math.add_n(zeros))
        return logits

    return linear_logit_fn


def call_logit_fn(logit_fn: LogitFn, features: Any, mode: str, params: Any, config: Any) -> Any:
    """Calls `logit_fn` with `features` and whichever of the others it takes."""
    offered = {"mode": mode, "params": params, "config": config}
    taken = {name: offered[name] for name in argument_names(logit_fn) if name in offered}
    logits = logit_fn(features=features, **taken)
    if not all(
        isinstance(x, Tensor) for x in (logits.values() if isinstance(logits, dict) else [logits])
    ):
        raise ValueError(f"logit_fn should return a Tensor or a dictionary of them, not {logits}.")
    return logits
