"""Softmax, its logarithm, and the cross-entropies that are fused with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    constant_value,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
    value_of,
)
from headrace.graph.batching import unchanged
from headrace.native import softmaxes
from headrace.ops import array, basics, debugging, math
from headrace.ops.common import either, widened
from headrace.ops.natively import in_pieces

Softmax = Op("Softmax(logits: T, *, T: floats) -> softmax: T")
LogSoftmax = Op("LogSoftmax(logits: T, *, T: floats) -> logsoftmax: T")
for _op in (Softmax, LogSoftmax):
    _op.shape(lambda logits: dims.with_rank_at_least(logits.dims, 1))


def _exponentials(xp: Namespace, logits: Array) -> tuple[Array, Array, Array]:
    """The logits less each row's greatest, their exponentials, and each row's sum of those."""
    shifted = logits - xp.max(logits, -1, keepdims=True, initial=-np.inf)
    powers = xp.exp(shifted)
    return shifted, powers, xp.sum(powers, -1, keepdims=True)


@lowerable
def _probabilities(xp: Namespace, logits: Array) -> Array:
    _, powers, sums = _exponentials(xp, logits)
    return powers / sums


@lowerable
def log_probabilities(xp: Namespace, logits: Array) -> Array:
    shifted, _, sums = _exponentials(xp, logits)
    return shifted - xp.log(sums)


in_pieces(_probabilities, softmaxes.probabilities)
in_pieces(log_probabilities, softmaxes.log_probabilities)
Softmax.kernel(lambda xp, logits: _probabilities(xp, widened(logits)))
LogSoftmax.kernel(lambda xp, logits: log_probabilities(xp, widened(logits)))
Softmax.batched(unchanged)
LogSoftmax.batched(unchanged)
Softmax.by_rows = LogSoftmax.by_rows = True


def _through_softmax(probabilities: Tensor, grad: Tensor) -> Tensor:
    return (grad - math.reduce_sum(grad * probabilities, -1, keepdims=True)) * probabilities


Softmax.gradient(lambda op, grad: _through_softmax(op.outputs[0], grad))


@LogSoftmax.gradient
def _log_softmax_gradient(op: Operation, grad: Tensor) -> Tensor:
    return grad - math.reduce_sum(grad, -1, keepdims=True) * math.exp(op.outputs[0])


def _order_with_last(x: Tensor, axis: Any) -> Any:
    """The permutation that makes `axis` the last, or None if it is so already."""
    known, rank = constant_value(axis), x.shape.ndims
    if known is not None and rank is not None and known != -1:
        if not -rank <= known < rank:
            raise errors.InvalidArgumentError.of(
                f"Dimension ({known}) must be in the range [{-rank}, {rank}), since the logits "
                f"have shape {x.shape}."
            )
        axis = int(known) % rank
        return None if axis == rank - 1 else [*range(axis), *range(axis + 1, rank), axis]
    if known == -1:
        return None
    count = array.rank(x)
    axis = math.cast(axis, dtypes.int32)
    axis += count * math.cast(axis < 0, dtypes.int32)
    return array.concat([math.range(axis), math.range(axis + 1, count), [axis]], 0)


def _along(op: Op, logits: Any, axis: Any, name: str | None) -> Tensor:
    logits = convert_to_tensor(logits)
    order = _order_with_last(logits, -1 if axis is None else axis)
    if order is None:
        return op(logits, name=name)
    back = np.argsort(order) if isinstance(order, list) else array.invert_permutation(order)
    result = array.transpose(op(array.transpose(logits, order)), back, name=name or "transpose")
    result.set_shape(logits.shape)
    return result


def softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """`exp(logits)`, scaled to sum to one along `axis`, which is the last by default."""
    return _along(Softmax, logits, either("axis", axis, "dim", dim), name)


def log_softmax(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return _along(LogSoftmax, logits, either("axis", axis, "dim", dim), name)


SoftmaxCrossEntropyWithLogits = Op(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T, *, T: floats) -> loss: T, backprop: T"
)
SparseSoftmaxCrossEntropyWithLogits = Op(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels, *, T: floats,"
    " Tlabels: indices = int64) -> loss: T, backprop: T"
)


@SoftmaxCrossEntropyWithLogits.shape
def _dense_shape(logits: Fact, labels: Fact) -> list[Dims]:
    if logits.dims is None or labels.dims is None:
        sizes = max(logits.dims or (), labels.dims or (), key=len)
        sizes = sizes if len(sizes) == 2 else (None, None)
    else:
        try:
            sizes = dims.with_rank(dims.broadcast(logits.dims, labels.dims), 2)
        except ValueError as error:
            raise ValueError(f"logits and labels must be broadcastable: {error}") from None
    return [sizes[:1], sizes]


@lowerable
def _against_shares(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    shifted, powers, sums = _exponentials(xp, logits)
    return xp.sum(labels * (xp.log(sums) - shifted), -1), powers / sums - labels


@lowerable
def _against_classes(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    classes = logits.shape[1]
    shifted, powers, sums = _exponentials(xp, logits)
    column = xp.clip(labels, 0, classes - 1)[:, None]
    loss = xp.log(sums) - xp.take_along_axis(shifted, column, 1)
    return loss[:, 0], powers / sums - (column == xp.arange(classes, dtype=labels.dtype))


in_pieces(_against_shares, softmaxes.cross_entropies)
in_pieces(_against_classes, softmaxes.cross_entropies)


@SoftmaxCrossEntropyWithLogits.kernel
def _dense_loss(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    return _against_shares(xp, *xp.broadcast_arrays(widened(logits), widened(labels)))


@SparseSoftmaxCrossEntropyWithLogits.shape
def _sparse_shape(logits: Fact, labels: Fact) -> list[Dims]:
    rows, classes = dims.with_rank(logits.dims, 2, "logits")
    (count,) = dims.with_rank(labels.dims, 1, "labels")
    if None not in (rows, count) and rows != count:
        raise ValueError(
            f"logits and labels must have the same first dimension, but have {rows} and {count}"
        )
    if classes == 0 and not isinstance(logits, Tensor):
        raise ValueError("Must have at least one class")
    rows = dims.merge_sizes(rows, count)
    return [(rows,), (rows, classes)]


@SparseSoftmaxCrossEntropyWithLogits.kernel
def _sparse_loss(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    classes = logits.shape[1]
    if labels.size:
        low, high = xp.min(labels), xp.max(labels)
        xp.check(
            (low >= 0) & (high < classes),
            lambda low, high: (
                f"Received a label value of {low if low < 0 else high} which is outside the valid "
                f"range of [0, {classes}). Number the classes from 0, and give the logits a "
                "column for each."
            ),
            low,
            high,
        )
    return _against_classes(xp, widened(logits), labels)


def _is_zero(grad: Tensor | None) -> bool:
    """Whether `grad` only stands in for the gradient of an output that nothing uses."""
    if grad is None or grad.op.type == "ZerosLike":
        return True
    value = value_of(grad.op.inputs[1] if grad.op.type == "Fill" else grad)
    return value is not None and not value.any()


def _logits_gradient(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> Tensor:
    grad = array.expand_dims(loss_grad, -1) * op.outputs[1]
    if _is_zero(backprop_grad):
        return grad
    return grad + _through_softmax(Softmax(op.inputs[0]), backprop_grad)


@SoftmaxCrossEntropyWithLogits.gradient
def _dense_gradient(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> list[Tensor]:
    to_labels = array.expand_dims(loss_grad, -1) * -LogSoftmax(op.inputs[0])
    if not _is_zero(backprop_grad):
        to_labels -= backprop_grad
    return [_logits_gradient(op, loss_grad, backprop_grad), to_labels]


SparseSoftmaxCrossEntropyWithLogits.gradient(
    lambda op, *grads: (_logits_gradient(op, *grads), None)
)


def require_keywords(function: str, sentinel: Any, labels: Any, logits: Any) -> None:
    if sentinel is not None:
        raise ValueError(
            f"Only call `{function}` with named arguments (labels=..., logits=..., ...)"
        )
    if labels is None or logits is None:
        raise ValueError("Both labels and logits must be provided.")


def _in_float32(logits: Tensor, cast_name: str, loss: Callable[[Tensor], Tensor]) -> Tensor:
    if logits.dtype.base_dtype not in (dtypes.float16, dtypes.bfloat16):
        return loss(logits)
    return math.cast(loss(math.cast(logits, dtypes.float32)), logits.dtype, name=cast_name)


def _as_rows(x: Tensor) -> Tensor:
    return x if x.shape.ndims == 2 else array.as_rows(x)


def _per_row(loss: Tensor, logits: Tensor) -> Tensor:
    """A vector of losses in the shape of the logits' leading axes."""
    if logits.shape.ndims == 2:
        return basics.identity(loss, name="Reshape_2")  # programs look the loss up by this name
    leading = None if logits.dims is None else logits.dims[:-1]
    sizes = list(leading or ()) if dims.is_full(leading) else array.shape(logits)[:-1]
    loss = array.reshape(loss, convert_to_tensor(sizes, dtypes.int32), name="Reshape_2")
    loss.set_shape(leading)
    return loss


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: Any = None, name: str | None = None, dim: Any = None
) -> Tensor:
    """The cross-entropy of `softmax(logits)` against `labels`, with gradients to both."""
    axis = either("axis", axis, "dim", dim)

    def loss(logits: Tensor) -> Tensor:
        targets = math.cast(convert_to_tensor(labels, name="labels"), logits.dtype)
        order = _order_with_last(logits, -1 if axis is None else axis)
        if order is not None:
            logits, targets = array.transpose(logits, order), array.transpose(targets, order)
        losses, _ = SoftmaxCrossEntropyWithLogits(_as_rows(logits), _as_rows(targets), name=scope)
        return _per_row(losses, logits)

    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        return _in_float32(convert_to_tensor(logits, name="logits"), "Cast_2", loss)


def softmax_cross_entropy_with_logits(
    _sentinel: Any = None,
    labels: Any = None,
    logits: Any = None,
    dim: Any = -1,
    name: str | None = None,
    axis: Any = None,
) -> Tensor:
    """The cross-entropy of `softmax(logits)` against `labels`, which get no gradient."""
    require_keywords("softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    axis = either("axis", axis, "dim", None if isinstance(dim, int) and dim == -1 else dim)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        labels = basics.stop_gradient(labels, name="labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


def _check_label_shape(labels: Tensor, logits: Tensor) -> None:
    if logits.dims == ():
        raise ValueError("Logits cannot be scalars: they need an axis of classes.")
    if labels.dims is None or logits.dims is None:
        return
    if len(labels.dims) != len(logits.dims) - 1:
        raise ValueError(
            f"Rank mismatch: Rank of labels (received {len(labels.dims)}) should equal rank of "
            f"logits minus 1 (received {len(logits.dims)}). Labels are class numbers here, with "
            "no dimension for the classes; for one-hot labels use "
            "softmax_cross_entropy_with_logits."
        )
    if not labels.shape.is_compatible_with(logits.dims[:-1]):
        raise ValueError(
            f"Shape mismatch: The shape of labels (received {labels.shape}) should be that of "
            f"the logits (received {logits.shape}) without the last axis."
        )


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: Any = None, labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """The cross-entropy of `softmax(logits)` against class numbers."""
    require_keywords("sparse_softmax_cross_entropy_with_logits", _sentinel, labels, logits)

    def loss(logits: Tensor) -> Tensor:
        if logits.shape.ndims == 2:
            return SparseSoftmaxCrossEntropyWithLogits(logits, labels)[0]
        flat = array.reshape(labels, [-1])
        if not (labels.shape.is_fully_defined() and logits.shape[:-1].is_fully_defined()):
            same = debugging.assert_equal(
                array.shape(labels),
                array.shape(logits)[:-1],
                message="The shape of labels should be that of the logits without the last axis.",
            )
            flat = basics.with_dependencies([same], flat)
        losses = _per_row(SparseSoftmaxCrossEntropyWithLogits(_as_rows(logits), flat)[0], logits)
        losses.set_shape(labels.shape)
        return losses

    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]):
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        _check_label_shape(labels, logits)
        return _in_float32(logits, "Cast_1", loss)
