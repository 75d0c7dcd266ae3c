"""Normalization over a batch, a layer, an instance or groups of channels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, Tensor, control_dependencies, convert_to_tensor, scopes
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope, model_variable
from headrace.lib.contrib.layers.collecting import (
    collect_variable,
    finish,
    get_variable_collections,
    model_variable_getter,
)
from headrace.lib.contrib.layers.utils import layer_format
from headrace.lib.layers.arguments import training_flag
from headrace.lib.layers.core import ZEROS
from headrace.lib.layers.normalization import ONES
from headrace.lib.train.moving_averages import assign_moving_average
from headrace.lib.variables import get_variable_scope, variable_scope
from headrace.ops import array, basics, control, math, nn

_INITIALIZERS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}


@dataclass
class _Parameters:
    """Makes a normalizer's variables, from arguments that are given by role."""

    collections: Any
    trainable: bool
    initializers: Any = None
    regularizers: Any = None

    def initializer(self, role: str) -> Any:
        return (self.initializers or {}).get(role, _INITIALIZERS[role])

    def regularizer(self, role: str) -> Any:
        return (self.regularizers or {}).get(role)

    def make(self, role: str, shape: Sequence[Any], dtype: Any) -> Any:
        if None in shape:
            raise ValueError(f"Inputs have an undefined channels dimension: {role} needs {shape}.")
        return model_variable(
            role,
            shape=shape,
            dtype=dtype,
            initializer=self.initializer(role),
            regularizer=self.regularizer(role),
            collections=get_variable_collections(self.collections, role),
            trainable=self.trainable and role in ("beta", "gamma"),
        )

    def affine(self, center: bool, scale: bool, shape: Sequence[Any], dtype: Any) -> list[Any]:
        wanted = {"beta": center, "gamma": scale}
        return [self.make(role, shape, dtype) if wanted[role] else None for role in wanted]


def _dims(inputs: Tensor) -> list[Any]:
    if inputs.shape.rank is None:
        raise ValueError(f"Inputs {inputs.name} has undefined rank. Give it one with set_shape.")
    return inputs.shape.as_list()


def _along(axis: int, rank: int, *vectors: Any) -> list[Any]:
    """Vectors, shaped to lie along `axis`."""
    shape = [-1, *[1] * (rank - 1 - axis)]
    return [x if x is None or len(shape) == 1 else array.reshape(x, shape) for x in vectors]


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Callable[..., Tensor] | None = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: float = 0.99,
    adjustment: Any = None,
) -> Tensor:
    """Normalizes by the batch's moments in training, and by their moving averages otherwise.

    The averages move when the ops in `updates_collections` run or, if that is None, whenever the
    result is computed.
    """
    is_first = layer_format(data_format, "NCHW", "NHWC") == "channels_first"
    given = _Parameters(variables_collections, trainable, param_initializers, param_regularizers)
    inputs = convert_to_tensor(inputs)
    rank = len(_dims(inputs))
    axis = 1 if is_first else rank - 1
    can_fuse = fused is not False and rank in (2, 4) and inputs.dtype.base_dtype != dtypes.float64
    can_fuse = can_fuse and batch_weights is None and not (renorm or adjustment)
    is_plain = batch_weights is None and not zero_debias_moving_mean
    is_plain = is_plain and updates_collections == GraphKeys.UPDATE_OPS
    is_core = is_plain and not (can_fuse and rank == 2)
    getter = model_variable_getter({}) if is_core or not can_fuse else None
    with variable_scope(scope, "BatchNorm", [inputs], reuse=reuse, custom_getter=getter) as opened:
        if is_core:
            layer = layers.BatchNormalization(
                axis,
                decay,
                epsilon,
                center,
                scale,
                **{f"{role}_initializer": given.initializer(role) for role in _INITIALIZERS},
                beta_regularizer=given.regularizer("beta"),
                gamma_regularizer=given.regularizer("gamma"),
                renorm=renorm,
                renorm_clipping=renorm_clipping,
                renorm_momentum=renorm_decay,
                fused=fused,
                trainable=trainable,
                adjustment=adjustment,
                name=opened.name,
                _scope=opened,
                _reuse=reuse,
            )
            outputs = layer(inputs, training=is_training)
            for role in _INITIALIZERS:
                collect_variable(getattr(layer, role), variables_collections, role)
        elif renorm or adjustment:
            raise ValueError(
                "renorm and adjustment are not supported with batch_weights, updates_collections "
                "or zero_debias_moving_mean."
            )
        else:
            norm = _BatchNorm(inputs, axis, given, center, scale, epsilon)
            outputs = norm.apply(
                training_flag(is_training),
                norm.fused if can_fuse else lambda training: norm.plain(training, batch_weights),
                decay,
                zero_debias_moving_mean,
                updates_collections,
            )
        return finish(outputs, opened.name, outputs_collections, activation_fn)


class _BatchNorm:
    """What the core's layer lacks: weighted examples, debiasing, and updates made elsewhere."""

    def __init__(
        self, inputs: Tensor, axis: int, given: _Parameters, center: bool, scale: bool, epsilon: Any
    ) -> None:
        self._inputs, self._axis, self._epsilon = inputs, axis, epsilon
        shape, dtype = [_dims(inputs)[axis]], inputs.dtype.base_dtype
        dtype = dtypes.float32 if dtype == dtypes.float16 else dtype
        self._beta, self._gamma = given.affine(center, scale, shape, dtype)
        with variable_scope(get_variable_scope(), auxiliary_name_scope=False) as unpartitioned:
            unpartitioned.set_partitioner(None)
            self._averages = [
                given.make(k, shape, dtype) for k in ("moving_mean", "moving_variance")
            ]

    def fused(self, training: bool) -> list[Tensor]:
        """The outputs, the mean and the variance, which in training is the unbiased one."""
        inputs, like = self._inputs, self._averages[0]
        is_matrix = inputs.shape.rank == 2
        outputs, mean, variance = nn.fused_batch_norm(
            inputs[:, None, None] if is_matrix else inputs,
            array.ones(like.shape, like.dtype) if self._gamma is None else self._gamma,
            array.zeros(like.shape, like.dtype) if self._beta is None else self._beta,
            None if training else self._averages[0],
            None if training else self._averages[1],
            self._epsilon,
            "NCHW" if self._axis == 1 and not is_matrix else "NHWC",
            training,
        )
        return [array.squeeze(outputs, [1, 2]) if is_matrix else outputs, mean, variance]

    def plain(self, training: bool, weights: Any) -> list[Tensor]:
        inputs, rank = self._inputs, len(self._inputs.shape)
        others = [axis for axis in range(rank) if axis != self._axis]
        wide = math.cast(inputs, self._averages[0].dtype.base_dtype)
        if not training:
            moments = [basics.identity(average) for average in self._averages]
        elif weights is None:
            moments = list(nn.moments(wide, others))
        else:
            moments = list(nn.weighted_moments(wide, others, *_along(0, rank, weights)))
        vectors = _along(self._axis, rank, *moments, self._beta, self._gamma)
        outputs = nn.batch_normalization(wide, *vectors, self._epsilon)  # type: ignore[call-arg]
        return [math.cast(outputs, inputs.dtype.base_dtype), *moments]

    def apply(
        self, training: Any, normalize: Any, decay: Any, debias: bool, collections: Any
    ) -> Tensor:
        outputs, mean, variance = control.smart_cond(
            training, lambda: normalize(True), lambda: normalize(False)
        )
        outputs.set_shape(self._inputs.shape)
        if training is False:
            return outputs
        moving_mean, moving_variance = self._averages

        def move() -> list[Any]:
            return [
                assign_moving_average(moving_mean, mean, decay, zero_debias=debias),
                assign_moving_average(moving_variance, variance, decay, zero_debias=False),
            ]

        updates = control.smart_cond(training, move, lambda: [x.value() for x in self._averages])
        if collections is None:
            with control_dependencies(updates):
                return basics.identity(outputs)
        for update in updates:
            scopes.add_to_collections(collections, update)
        return outputs


def _normalized(inputs: Tensor, axes: Any, beta: Any, gamma: Any, epsilon: float) -> Tensor:
    mean, variance = nn.moments(inputs, list(axes), keep_dims=True)
    return nn.batch_normalization(inputs, mean, variance, beta, gamma, epsilon)


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Callable[..., Tensor] | None = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Tensor:
    """Normalizes each example over the axes from `begin_norm_axis` on."""
    with variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as opened:
        inputs = convert_to_tensor(inputs)
        dims, dtype = _dims(inputs), inputs.dtype.base_dtype
        if max(begin_params_axis, begin_norm_axis) >= len(dims):
            raise ValueError(
                f"begin_params_axis ({begin_params_axis}) and begin_norm_axis ({begin_norm_axis}) "
                f"must be < rank(inputs) ({len(dims)})"
            )
        given = _Parameters(variables_collections, trainable)
        beta, gamma = given.affine(center, scale, dims[begin_params_axis:], dtype)
        epsilon = 1e-3 if dtype == dtypes.float16 else 1e-12
        outputs = _normalized(inputs, range(len(dims))[begin_norm_axis:], beta, gamma, epsilon)
        outputs.set_shape(dims)
        return finish(outputs, opened.name, outputs_collections, activation_fn)


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Callable[..., Tensor] | None = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Normalizes each channel of each example over the spatial axes."""
    is_first = layer_format(data_format, "NCHW", "NHWC") == "channels_first"
    with variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse) as opened:
        dims = _dims(inputs := convert_to_tensor(inputs))
        channel_axis = 1 if is_first else len(dims) - 1
        given = _Parameters(variables_collections, trainable, param_initializers)
        affine = given.affine(center, scale, [dims[channel_axis]], inputs.dtype.base_dtype)
        beta, gamma = _along(channel_axis, len(dims), *affine)
        axes = [axis for axis in range(1, len(dims)) if axis != channel_axis]
        outputs = _normalized(inputs, axes, beta, gamma, epsilon)
        return finish(outputs, opened.name, outputs_collections, activation_fn)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Callable[..., Tensor] | None = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalizes over `reduction_axes` and channel groups. `mean_close_to_zero` is a hint."""
    dims = _dims(inputs := convert_to_tensor(inputs))
    if not all(-len(dims) <= axis < len(dims) for axis in (channels_axis, *reduction_axes)):
        raise ValueError(f"Axis is out of bounds for inputs of shape {inputs.shape}.")
    at, *reduced = (axis % len(dims) for axis in (channels_axis, *reduction_axes))
    if at in reduced:
        raise ValueError("reduction_axis must be mutually exclusive with channels_axis")
    if (channels := dims[at]) is None or channels % groups:
        raise ValueError(f"Invalid groups {groups} for {channels} channels: it must divide them.")
    with variable_scope(scope, "GroupNorm", [inputs], reuse=reuse) as opened:
        given = _Parameters(variables_collections, trainable, param_initializers)
        affine = given.affine(center, scale, [channels], inputs.dtype.base_dtype)
        whole, split = array.shape(inputs), [groups, channels // groups]
        grouped = array.reshape(inputs, array.concat([whole[:at], split, whole[at + 1 :]], 0))
        lying = [*split, *[1] * (len(dims) - 1 - at)]
        beta, gamma = (x if x is None else array.reshape(x, lying) for x in affine)
        axes = [at + 1, *(axis + (axis > at) for axis in reduced)]
        outputs = array.reshape(_normalized(grouped, axes, beta, gamma, epsilon), whole)
        outputs.set_shape(dims)
        return finish(outputs, opened.name, outputs_collections, activation_fn)
