"""Lining up the labels, predictions and weights that losses and metrics are given."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, control_dependencies, convert_to_tensor, dims, name_scope
from headrace.ops import array, basics, debugging, math

_MISFIT = "weights can not be broadcast to values."
_RULE = "They must be a scalar, or have the values' rank with each size equal or 1."


def assert_broadcastable(weights: Any, values: Any) -> Any:
    """An op that fails unless `weights` fit `values`; ValueError if that is plain already."""
    with name_scope(None, "assert_broadcastable", [weights, values]):
        weights, values = convert_to_tensor(weights), convert_to_tensor(values)
        if _surely_fit(weights, values):
            return basics.no_op()
        sizes, wanted = array.shape(weights), array.shape(values)
        rank = array.size(sizes)
        # Padded, so that the sizes can be compared even when the ranks differ.
        matching = math.equal(sizes, array.concat([wanted, sizes], 0)[:rank])
        fit = math.equal(rank, 0) | math.equal(rank, array.size(wanted))
        fit &= math.reduce_all(matching | math.equal(sizes, 1))
        details = [_MISFIT, _RULE, "weights.shape=", sizes, "values.shape=", wanted]
        return debugging.Assert(fit, details)


def _surely_fit(weights: Tensor, values: Tensor) -> bool:
    if weights.dims is None or values.dims is None or weights.dims == ():
        return weights.dims == ()
    pairs = list(zip(weights.dims, values.dims, strict=False))
    if len(weights.dims) != len(values.dims) or any(
        size not in (1, None, wanted) and wanted is not None for size, wanted in pairs
    ):
        raise ValueError(
            f"{_MISFIT} values.shape={values.shape}. weights.shape={weights.shape}. {_RULE}"
        )
    return all(size == 1 or (size == wanted and size is not None) for size, wanted in pairs)


def checked_weights(weights: Any, values: Tensor) -> Tensor:
    """`weights` in the dtype of `values`, once they are known to fit them."""
    weights = math.cast(weights, values.dtype.base_dtype)
    if _surely_fit(weights, values):
        return weights
    with control_dependencies([assert_broadcastable(weights, values)]):
        return basics.identity(weights)


def broadcast_weights(weights: Any, values: Any) -> Tensor:
    """`weights` with the shape and dtype of `values`."""
    with name_scope(None, "broadcast_weights", [weights, values]) as scope:
        values = convert_to_tensor(values, name="values")
        return math.multiply(checked_weights(weights, values), array.ones_like(values), name=scope)


def squeeze_to(tensor: Tensor, other: Tensor, extra: int = 0) -> Tensor:
    """`tensor` without a last axis of size 1, if its rank is one too many: `other`'s + `extra`."""
    if tensor.dims is not None and (not tensor.dims or tensor.dims[-1] not in (1, None)):
        return tensor
    if tensor.dims is not None and other.dims is not None:
        is_spare = len(tensor.dims) == len(other.dims) + extra + 1
        return array.squeeze(tensor, [-1]) if is_spare else tensor
    rank = array.rank(tensor)
    spare = math.cast(math.equal(rank, array.rank(other) + (extra + 1)), dtypes.int32)
    return array.reshape(tensor, array.shape(tensor)[: rank - spare])


def aligned(labels: Any, predictions: Any, extra: int = 0) -> tuple[Tensor, Tensor]:
    """The two, either losing a spare last axis. `predictions` should have `extra` more axes."""
    labels, predictions = convert_to_tensor(labels), convert_to_tensor(predictions)
    return squeeze_to(labels, predictions, -extra), squeeze_to(predictions, labels, extra)


def aligned_weights(weights: Any, values: Tensor) -> Tensor:
    """`weights`, with a last axis of size 1 dropped or added if that gives `values`' rank."""
    weights = squeeze_to(convert_to_tensor(weights), values)
    if weights.dims == ():
        return weights
    if weights.dims is not None and values.dims is not None:
        is_short = len(weights.dims) == len(values.dims) - 1
        return array.expand_dims(weights, -1) if is_short else weights
    rank = array.rank(weights)
    missing = math.cast(math.equal(rank + 1, array.rank(values)) & (rank > 0), dtypes.int32)
    sizes = array.concat([array.shape(weights), [1]], 0)
    return array.reshape(weights, sizes[: rank + missing])


def require_same_shape(labels: Tensor, predictions: Tensor) -> None:
    try:
        dims.merge(labels.dims, predictions.dims)
    except ValueError:
        raise ValueError(
            f"Shapes {predictions.shape} and {labels.shape} are incompatible: predictions and "
            "labels must be shaped alike. Reshape one, or use tf.one_hot or tf.argmax."
        ) from None
