"""Keras's names for ops, where they take other arguments than TensorFlow's."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace import graph
from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, convert_to_tensor
from headrace.lib.keras.arguments import training_flag
from headrace.lib.keras.state import learning_phase, variable
from headrace.ops import array, basics, control, linalg, math, nn, random
from headrace.ops import gradients as differentiation

__all__ = [
    "all", "any", "argmax", "argmin", "batch_dot", "batch_flatten", "bias_add",
    "binary_crossentropy", "cast_to_floatx", "categorical_crossentropy", "clip", "concatenate",
    "constant", "dot", "dropout", "dtype", "elu", "epsilon", "expand_dims", "flatten", "floatx",
    "gradients", "image_data_format", "in_train_phase", "int_shape", "is_sparse", "l2_normalize",
    "logsumexp", "max", "mean", "min", "ndim", "one_hot", "ones", "permute_dimensions",
    "placeholder", "prod", "random_normal", "random_uniform", "relu", "repeat", "repeat_elements",
    "softmax", "sparse_categorical_crossentropy", "sqrt", "std", "sum", "switch", "var", "zeros",
]  # fmt: skip

Reduction = Callable[..., Tensor]


def epsilon() -> float:
    """The small number that keeps logarithms and quotients finite."""
    return 1e-7


def floatx() -> str:
    """The name of the default float type."""
    return "float32"


def image_data_format() -> str:
    """The default layout of images."""
    return "channels_last"


def cast_to_floatx(x: Any) -> np.ndarray:
    """A NumPy array of the default float type."""
    return np.asarray(x, floatx())


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Tensor:
    """A constant, by default of type `floatx()`."""
    return graph.constant(value, dtype or floatx(), shape, name or "Const")


def placeholder(
    shape: Any = None,
    ndim: int | None = None,
    dtype: Any = None,
    sparse: bool = False,
    name: str | None = None,
) -> Any:
    """A tensor to be fed, of this shape or just of this rank."""
    make: Any = array.sparse_placeholder if sparse else basics.placeholder
    return make(dtype or floatx(), [None] * ndim if shape is None and ndim else shape, name)


def zeros(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A variable if the shape is known now, and otherwise a tensor."""
    return _filled(array.zeros(shape, dtype or floatx()), name)


def ones(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A variable if the shape is known now, and otherwise a tensor."""
    return _filled(array.ones(shape, dtype or floatx()), name)


def _filled(x: Tensor, name: str | None) -> Any:
    return variable(x, x.dtype, name) if x.shape.is_fully_defined() else x


def is_sparse(tensor: Any) -> bool:
    """Whether this is a `SparseTensor`."""
    return isinstance(tensor, SparseTensor)


def int_shape(x: Any) -> Any:
    """The static shape, as a tuple of ints and Nones."""
    return x.shape if isinstance(x.shape, tuple) else x.shape.as_tuple()


def ndim(x: Any) -> int | None:
    """The static rank, or None."""
    return x.shape.rank


def dtype(x: Any) -> str:
    """The name of a tensor's type."""
    return x.dtype.base_dtype.name


def _reduction(reduce: Reduction, from_bool: Any = None, to_bool: bool = False) -> Reduction:
    def function(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        """Reduces `x` along some axes, by default all."""
        x = convert_to_tensor(x)
        if to_bool or (from_bool and x.dtype == dtypes.bool):
            x = math.cast(x, from_bool or dtypes.bool)
        return reduce(x, axis, keepdims)

    return function


sum, prod = _reduction(math.reduce_sum), _reduction(math.reduce_prod)
max, min = _reduction(math.reduce_max), _reduction(math.reduce_min)
any, all = _reduction(math.reduce_any, to_bool=True), _reduction(math.reduce_all, to_bool=True)
mean, logsumexp = _reduction(math.reduce_mean, "float32"), _reduction(math.reduce_logsumexp)
var, std = _reduction(math.reduce_variance, "float32"), _reduction(math.reduce_std, "float32")


def argmax(x: Any, axis: int = -1) -> Tensor:
    """The index of the largest element along an axis."""
    return math.argmax(x, axis)


def argmin(x: Any, axis: int = -1) -> Tensor:
    """The index of the smallest element along an axis."""
    return math.argmin(x, axis)


def sqrt(x: Any) -> Tensor:
    """Of a negative number it is zero."""
    return math.sqrt(math.maximum(x, 0))


def clip(x: Any, min_value: Any, max_value: Any) -> Tensor:
    """`x`, held between two bounds."""
    x = convert_to_tensor(x)
    x = x if max_value is None else math.minimum(x, max_value)
    return x if min_value is None else math.maximum(x, min_value)


def dot(x: Any, y: Any) -> Tensor:
    """As `numpy.dot`, for matrices and more."""
    x, y = convert_to_tensor(x), convert_to_tensor(y)
    if (x.shape.rank or 2) <= 2 and (y.shape.rank or 2) <= 2:
        return math.matmul(x, y)
    return math.tensordot(x, y, [[len(x.shape) - 1], [len(y.shape) - 2]])


def batch_dot(x: Any, y: Any, axes: Any = None) -> Tensor:
    """For each row, the product of `x` and `y` along one axis of each."""
    x, y = convert_to_tensor(x), convert_to_tensor(y)
    left, right = "abcdefgh"[: len(x.shape)], "aijklmno"[: len(y.shape)]
    axes = (-1, builtins.max(len(right) - 2, 1)) if axes is None else axes
    first, second = (axes, axes) if isinstance(axes, int) else axes
    if "a" in (left[first], right[second]):
        raise ValueError(f"Cannot perform batch_dot over axis 0, the batch: axes={axes}.")
    left, right = left.replace(left[first], "z"), right.replace(right[second], "z")
    kept = (left + right[1:]).replace("z", "")
    product = linalg.einsum(f"{left},{right}->{kept}", x, y)
    return array.expand_dims(product, 1) if kept == "a" else product


def bias_add(x: Any, bias: Any, data_format: str | None = None) -> Tensor:
    """Adds a bias along the channel axis."""
    if data_format == "channels_first":
        bias = bias[(..., *[None] * (len(x.shape) - 2))]
    return x + bias


def concatenate(tensors: Any, axis: int = -1) -> Tensor:
    """Joins tensors along an axis, by default the last."""
    return array.concat(list(tensors), axis)


def expand_dims(x: Any, axis: int = -1) -> Tensor:
    """Adds an axis of size one, by default the last."""
    return array.expand_dims(x, axis)


def permute_dimensions(x: Any, pattern: Any) -> Tensor:
    """Puts the axes in this order."""
    return array.transpose(x, pattern)


def flatten(x: Any) -> Tensor:
    """All the elements, as a vector."""
    return array.reshape(x, [-1])


def batch_flatten(x: Any) -> Tensor:
    """A matrix with one row for each example."""
    return array.reshape(x, [-1, math.reduce_prod(array.shape(x)[1:])])


def repeat(x: Any, n: Any) -> Tensor:
    """`[batch, n, depth]` from `[batch, depth]`."""
    return array.tile(array.expand_dims(x, 1), [1, n, 1])


def repeat_elements(x: Any, rep: int, axis: int) -> Tensor:
    """As `numpy.repeat`."""
    x = convert_to_tensor(x)
    sizes, axis = [array.size_along(x, i) for i in range(len(x.shape))], axis % len(x.shape)
    sizes[axis] *= rep
    return array.reshape(array.stack([x] * rep, axis + 1), sizes)


def one_hot(indices: Any, num_classes: int) -> Tensor:
    """A one at each index's place along a new last axis."""
    return array.one_hot(indices, num_classes)


def l2_normalize(x: Any, axis: Any = None) -> Tensor:
    """`x`, scaled to length one along an axis."""
    return math.l2_normalize(x, axis)


def gradients(loss: Any, variables: Any) -> list[Any]:
    """The gradient of `loss` by each of the variables."""
    return differentiation.gradients(loss, variables)


def random_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Tensor:
    """Draws from a normal distribution."""
    return random.random_normal(shape, mean, stddev, dtype or floatx(), seed)


def random_uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Tensor:
    """Draws from a uniform distribution."""
    return random.random_uniform(shape, minval, maxval, dtype or floatx(), seed)


def dropout(x: Any, level: Any, noise_shape: Any = None, seed: Any = None) -> Tensor:
    """Zeroes a share `level` of the elements, and scales up the rest."""
    return nn.dropout(x, noise_shape=noise_shape, seed=seed, rate=level)


def _value(x: Any) -> Any:
    return x() if callable(x) else x


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """The expressions may be functions. A condition that is not a scalar chooses by element."""
    condition = math.cast(convert_to_tensor(condition), dtypes.bool)
    if not (rank := condition.shape.rank):
        return control.cond(
            condition, lambda: _value(then_expression), lambda: _value(else_expression)
        )
    first, second = map(convert_to_tensor, map(_value, (then_expression, else_expression)))
    return array.where_v2(condition[(..., *[None] * (len(first.shape) - rank))], first, second)


def is_training(training: Any) -> Any:
    """A layer's `training` argument as a bool or a bool tensor. None is the learning phase."""
    flag = training_flag(learning_phase() if training is None else training)
    return flag if isinstance(flag, bool) else math.cast(flag, dtypes.bool)


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    """`x` in training, and `alt` otherwise. Either may be a function."""
    return control.smart_cond(is_training(training), lambda: _value(x), lambda: _value(alt))


def relu(x: Any, alpha: float = 0.0, max_value: Any = None, threshold: float = 0) -> Tensor:
    """`x` above the threshold, up to `max_value`, and `alpha * (x - threshold)` below it."""
    x = convert_to_tensor(x)
    above = x * math.cast(x > threshold, x.dtype) if threshold else nn.relu(x)
    above = above if max_value is None else clip(above, 0, max_value)
    return above - alpha * nn.relu(threshold - x) if alpha else above


def elu(x: Any, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    y = nn.elu(x)
    return y if alpha == 1 else array.where(y > 0, y, alpha * y)


def softmax(x: Any, axis: int = -1) -> Tensor:
    """Probabilities along an axis, from logits."""
    return nn.softmax(x, axis)


def _logits_behind(output: Tensor, activation: str) -> Tensor | None:
    """The input of the activation that made `output`, from which a loss is more accurate."""
    while output.op.type == "Identity":
        output = output.op.inputs[0]
    return output.op.inputs[0] if output.op.type == activation else None


def _clipped(probabilities: Tensor) -> Tensor:
    return math.clip_by_value(probabilities, epsilon(), 1 - epsilon())


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy of one-hot targets, from probabilities or logits."""
    output = convert_to_tensor(output)
    if (logits := output if from_logits else _logits_behind(output, "Softmax")) is not None:
        return nn.softmax_cross_entropy_with_logits_v2(labels=target, logits=logits, axis=axis)
    shares = _clipped(output / math.reduce_sum(output, axis, True))
    return -math.reduce_sum(target * math.log(shares), axis)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    """The cross-entropy of class indices, from probabilities or logits."""
    output = convert_to_tensor(output)
    if (logits := output if from_logits else _logits_behind(output, "Softmax")) is None:
        logits = math.log(_clipped(output))
    if axis != -1:
        order = list(range(len(logits.shape)))
        order.append(order.pop(axis))
        logits = array.transpose(logits, order)
    labels = array.reshape(
        math.cast(convert_to_tensor(target), dtypes.int64), array.shape(logits)[:-1]
    )
    return nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Tensor:
    """The cross-entropy of each element, from probabilities or logits."""
    output = convert_to_tensor(output)
    if (logits := output if from_logits else _logits_behind(output, "Sigmoid")) is not None:
        return nn.sigmoid_cross_entropy_with_logits(labels=target, logits=logits)
    p = _clipped(output)
    return -(target * math.log(p + epsilon()) + (1 - target) * math.log(1 - p + epsilon()))
