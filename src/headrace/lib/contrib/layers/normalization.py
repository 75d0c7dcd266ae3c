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
from headrace.lib.keras.arguments import training_flag
from headrace.lib.variables import get_variable_scope, variable_scope
from headrace.lib.variables.initializers import ONES, ZEROS
from headrace.ops import array, basics, math, nn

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
            norm = _BatchNorm(axis, decay, epsilon, center, scale, fused=can_fuse, name=opened.name)
            norm.batch_weights, norm.debias = batch_weights, zero_debias_moving_mean
            outputs = norm.run(inputs, given, training_flag(is_training))
            if updates_collections is not None:
                for update in norm.moves:
                    scopes.add_to_collections(updates_collections, update)
            elif norm.moves:
                with control_dependencies(norm.moves):
                    outputs = basics.identity(outputs)
        return finish(outputs, opened.name, outputs_collections, activation_fn)


class _BatchNorm(layers.BatchNormalization):
    """The layer with weighted examples, debiasing, and updates that are left to its caller."""

    batch_weights: Any
    debias: bool

    def run(self, inputs: Tensor, given: _Parameters, training: Any) -> Tensor:
        dtype, is_matrix = inputs.dtype.base_dtype, self.fused and inputs.shape.rank == 2
        self._given = given
        self._dtype = "float32" if dtype == dtypes.float16 else dtype.name
        self.moves: list[Tensor] = []
        if is_matrix:  # as images, since the fused op averages the unbiased variance
            inputs, self.axis = inputs[:, None, None], 3
        self.build(inputs.shape)
        outputs = self.call(inputs if self.fused else math.cast(inputs, self.dtype), training)
        outputs.set_shape(inputs.shape)
        return array.squeeze(outputs, [1, 2]) if is_matrix else math.cast(outputs, dtype)

    def _add_weights(self, shape: list[int]) -> None:
        self.beta, self.gamma = self._given.affine(self.center, self.scale, shape, self.dtype)
        with variable_scope(get_variable_scope(), auxiliary_name_scope=False) as unpartitioned:
            unpartitioned.set_partitioner(None)
            self.moving_mean = self._given.make("moving_mean", shape, self.dtype)
            self.moving_variance = self._given.make("moving_variance", shape, self.dtype)

    _update_fused = layers.BatchNormalization._update_averages

    def _batch_moments(self, inputs: Tensor, axes: list[int], keep_dims: bool) -> Any:
        if self.batch_weights is None:
            return super()._batch_moments(inputs, axes, keep_dims)
        return nn.weighted_moments(inputs, axes, *_along(0, len(inputs.shape), self.batch_weights))

    def _debiases(self, average: Any) -> bool:
        return self.debias and average is self.moving_mean

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        self.moves.append(updates)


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
