"""The inputs of an exported model."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any, Self

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor
from headrace.ops import basics, io


def _named(tensors: Any, what: str, lone_name: str) -> dict[Any, Any]:
    """A dict of tensors, checked."""
    if tensors is None:
        raise ValueError(f"{what}s must be defined.")
    named = tensors if isinstance(tensors, dict) else {lone_name: tensors}
    key_types = str if what == "receiver_tensor" else (str, int)
    for key, tensor in named.items():
        if not isinstance(key, key_types):
            raise ValueError(f"{what} keys must be strings: {key!r}.")
        if not isinstance(tensor, Tensor | SparseTensor):
            raise ValueError(f"{what} {key} must be a Tensor or SparseTensor, not {tensor!r}.")
    return named


def _receivers(tensors: Any, alternatives: Any) -> tuple[Any, Any]:
    tensors = _named(tensors, "receiver_tensor", "input")
    if alternatives is None:
        return tensors, None
    if not isinstance(alternatives, dict):
        raise ValueError(f"receiver_tensors_alternatives must be a dict: {alternatives!r}.")
    return tensors, {k: _named(v, "receiver_tensor", "input") for k, v in alternatives.items()}


class ServingInputReceiver(
    namedtuple("ServingInputReceiver", "features receiver_tensors receiver_tensors_alternatives")
):
    """The placeholders that a server feeds, and the dict of features that is made of them."""

    __slots__ = ()

    def __new__(
        cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None
    ) -> Self:
        features = _named(features, "feature", "feature")
        receivers = _receivers(receiver_tensors, receiver_tensors_alternatives)
        return super().__new__(cls, features, *receivers)


class TensorServingInputReceiver(
    namedtuple(
        "TensorServingInputReceiver", "features receiver_tensors receiver_tensors_alternatives"
    )
):
    """The same, for a model whose features are one tensor."""

    __slots__ = ()

    def __new__(
        cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None
    ) -> Self:
        if features is None:
            raise ValueError("features must be defined.")
        if not isinstance(features, Tensor | SparseTensor):
            raise ValueError(f"feature must be a Tensor or SparseTensor, not {features!r}.")
        receivers = _receivers(receiver_tensors, receiver_tensors_alternatives)
        return super().__new__(cls, features, *receivers)


class SupervisedInputReceiver(
    namedtuple("SupervisedInputReceiver", "features labels receiver_tensors")
):
    """The inputs of a graph that is exported for training or evaluation."""

    __slots__ = ()

    def __new__(cls, features: Any, labels: Any, receiver_tensors: Any) -> Self:
        _named(features, "feature", "feature")
        if labels is not None:
            _named(labels, "label", "label")
        return super().__new__(cls, features, labels, _receivers(receiver_tensors, None)[0])


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """Inputs that are serialised Examples, parsed by `feature_spec`."""

    def receive() -> ServingInputReceiver:
        examples = basics.placeholder(dtypes.string, [default_batch_size], "input_example_tensor")
        features = io.parse_example(examples, feature_spec)
        return ServingInputReceiver(features, {"examples": examples})

    return receive


def placeholders_like(tensors: Any, batch_size: int | None) -> Any:
    """For a tensor of any graph, or a dict of them, the like in the default graph."""
    if isinstance(tensors, dict):
        return {key: placeholders_like(tensor, batch_size) for key, tensor in tensors.items()}
    shape = tensors.shape
    sizes = None if shape.ndims is None else [batch_size, *shape.as_list()[1:]]
    return basics.placeholder(tensors.dtype, sizes, tensors.op.name)


def build_raw_serving_input_receiver_fn(
    features: dict[str, Tensor], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """Inputs that are fed as they are, with the types and shapes of `features`."""

    def receive() -> ServingInputReceiver:
        inputs = placeholders_like(features, default_batch_size)
        return ServingInputReceiver(inputs, inputs)

    return receive


def build_raw_supervised_input_receiver_fn(
    features: Any, labels: Any, default_batch_size: int | None = None
) -> Callable[[], SupervisedInputReceiver]:
    """Features and labels that are fed as they are."""
    if shared := _named(features, "feature", "input").keys() & _named(labels, "label", "label"):
        raise ValueError(f"Features and labels must have distinct keys. Both have {shared}.")

    def receive() -> SupervisedInputReceiver:
        x, y = (placeholders_like(part, default_batch_size) for part in (features, labels))
        inputs = {**_named(x, "feature", "input"), **_named(y, "label", "label")}
        return SupervisedInputReceiver(x, y, inputs)

    return receive
