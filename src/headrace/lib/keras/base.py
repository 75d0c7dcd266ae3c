"""`tf.keras.layers.Layer`: masks, the training flag, and the record from which models are made."""

from __future__ import annotations

import inspect
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from headrace.base import nest
from headrace.base.shapes import as_shape
from headrace.graph import Tensor, is_tensor, name_scope
from headrace.lib.keras import backend, state
from headrace.lib.layers.base import BaseLayer
from headrace.lib.variables import Variable
from headrace.lib.variables.store import default_store
from headrace.ops.basics import identity

# What the layer that is being called was told, which holds for the layers that it calls.
_training: ContextVar[Any] = ContextVar("training", default=None)


@dataclass(eq=False)
class Call:
    """One use of a layer. Its output tensors hold it as `_keras_call`."""

    layer: Layer
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    outputs: Any


def mask_of(tensors: Any) -> Any:
    """The masks that came with the tensors, or None if none did."""
    masks = nest.map_structure(lambda x: getattr(x, "_keras_mask", None), tensors)
    return None if all(mask is None for mask in nest.flatten(masks)) else masks


class Layer(BaseLayer):
    """A layer that owns its variables. Those of the layers that it holds count as its own."""

    supports_masking = False
    _batch_input_shape: tuple[Any, ...] | None = None
    _initial_weights: Any = None

    def __init__(
        self,
        trainable: bool = True,
        name: str | None = None,
        dtype: Any = None,
        dynamic: bool = False,
        *,
        input_shape: Any = None,
        input_dim: int | None = None,
        batch_input_shape: Any = None,
        batch_size: int | None = None,
        weights: Any = None,
        activity_regularizer: Any = None,
    ) -> None:
        if dynamic:
            raise ValueError("dynamic=True needs eager execution, and Headrace only runs graphs.")
        super().__init__(trainable, name, dtype, activity_regularizer=activity_regularizer)
        if input_shape is None and input_dim is not None:
            input_shape = (input_dim,)
        if batch_input_shape is not None:
            self._batch_input_shape = tuple(batch_input_shape)
        elif input_shape is not None:
            self._batch_input_shape = (batch_size, *input_shape)
        self._initial_weights = weights

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        self._track([item for item in nest.flatten(value) if isinstance(item, Variable)])

    def _track(self, variables: list[Any]) -> None:
        for variable in variables:
            if variable not in self._weights:
                self._weights[variable] = variable.trainable
                state.of(variable.graph).fresh.append(variable)

    def _inner_layers(self) -> list[BaseLayer]:
        return self._held(BaseLayer)

    def add_weight(self, name: Any = None, shape: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Make a variable that belongs to the layer."""
        weight = super().add_weight(name, shape, *args, **kwargs)
        state.of(weight.graph).fresh.append(weight)
        return weight

    def get_weights(self) -> list[Any]:
        """The values of `weights` in `backend.get_session()`."""
        return state.batch_get_value(self.weights)

    def set_weights(self, weights: Any) -> None:
        """Set `weights` in `backend.get_session()`."""
        with state.get_session(self.weights).as_default():
            super().set_weights(weights)

    def get_config(self) -> dict[str, Any]:
        if type(self).get_config is Layer.get_config and not self._config_names:
            common = inspect.signature(Layer.__init__).parameters
            own = inspect.signature(type(self).__init__).parameters.values()
            lost = [p.name for p in own if p.name not in common and "VAR" not in p.kind.name]
            if lost:
                raise NotImplementedError(
                    "Layers with arguments in `__init__` must override `get_config`: "
                    f"{type(self).__name__} would lose {', '.join(lost)}."
                )
        shape = self._batch_input_shape
        return super().get_config() | ({} if shape is None else {"batch_input_shape": shape})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: _made_anew(value) for name, value in config.items()})

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """Which steps of the outputs are not padding."""
        return mask if self.supports_masking else None

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Unless a subclass knows better, this calls the layer on placeholders."""
        outputs = self(placeholders(input_shape, self.dtype))
        self._calls.pop()
        return nest.map_structure(lambda x: x.shape, outputs)

    def _build_within(self, owner: BaseLayer, input_shape: Any) -> None:
        """Build as a part of `owner`, in its name scope."""
        if not self.built:
            self._dtype = self._dtype or owner.dtype
            self.build(as_shape(input_shape))
            self.built = True

    def _implied_arguments(self, inputs: Any, count: int, given: dict[str, Any]) -> dict[str, Any]:
        """`training` and `mask`, if `call` takes them and they are not among its arguments."""
        phase = state.of().phase
        training = _training.get()
        implied = {
            "training": phase if training is None and not is_tensor(phase) else training,
            "mask": mask_of(inputs),
        }
        takes = list(inspect.signature(self.call).parameters)[count:]
        return {
            name: value
            for name, value in implied.items()
            if name in takes and value is not None and given.get(name) is None
        }

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        options = kwargs | self._implied_arguments(inputs, 1 + len(args), kwargs)
        named = dict(zip(list(inspect.signature(self.call).parameters)[1:], args, strict=False))
        told = (named | options).get("training")
        token = _training.set(_training.get() if told is None else told)
        try:
            with name_scope(self.name, values=nest.flatten(inputs)):
                outputs = self._build_and_call(inputs, *args, **options)
                outputs = self._recorded(((inputs, *args), kwargs), outputs)
                self._pass_mask_on(inputs, outputs, (named | options).get("mask"))
        finally:
            _training.reset(token)
        if self._initial_weights is not None:
            self.set_weights(self._initial_weights)
            self._initial_weights = None
        return outputs

    def _recorded(self, arguments: Any, outputs: Any) -> Any:
        given = {id(x) for x in nest.flatten(arguments)}
        # A tensor tells of one call only, so an input that is passed through is copied.
        outputs = nest.map_structure(
            lambda x: identity(x) if isinstance(x, Tensor) and id(x) in given else x, outputs
        )
        self._calls[-1] = self._calls[-1][0], outputs
        call = Call(self, arguments, outputs)
        for output in nest.flatten(outputs):
            if isinstance(output, Tensor):
                vars(output)["_keras_call"] = call
        return outputs

    def _pass_mask_on(self, inputs: Any, outputs: Any, mask: Any) -> None:
        masks = self.compute_mask(inputs, mask_of(inputs) if mask is None else mask)
        for output, each in zip(nest.flatten(outputs), nest.flatten(masks), strict=False):
            if each is not None and isinstance(output, Tensor):
                vars(output)["_keras_mask"] = each


def _made_anew(value: Any) -> Any:
    """A wrapper's config holds its layers, whose weights a new wrapper must not share."""
    if isinstance(value, BaseLayer):
        return value.from_config(value.get_config())
    is_stack = isinstance(value, list | tuple) and any(isinstance(x, BaseLayer) for x in value)
    return [_made_anew(each) for each in value] if is_stack else value


def placeholders(shapes: Any, dtype: Any) -> Any:
    """A placeholder for a shape, or a list of them for a list of shapes."""
    if isinstance(shapes, list | tuple) and all(hasattr(each, "__len__") for each in shapes):
        return [placeholders(each, dtype) for each in shapes]
    return backend.placeholder(shapes, dtype=dtype)


class InputLayer(Layer):
    """Where a model starts: a new placeholder, or `input_tensor`."""

    def __init__(
        self,
        input_shape: Any = None,
        batch_size: int | None = None,
        dtype: Any = None,
        input_tensor: Any = None,
        sparse: bool = False,
        name: str | None = None,
        *,
        batch_input_shape: Any = None,
    ) -> None:
        if input_shape is not None and batch_input_shape is not None:
            raise ValueError("Only provide the input_shape OR batch_input_shape argument.")
        super().__init__(
            False,
            name,
            (dtype or backend.floatx()) if input_tensor is None else input_tensor.dtype,
            input_shape=[input_shape] if isinstance(input_shape, int) else input_shape,
            batch_input_shape=batch_input_shape,
            batch_size=batch_size,
        )
        if input_tensor is None:
            shape = self._batch_input_shape
            input_tensor = backend.placeholder(shape, None, self.dtype, sparse, self.name)
        vars(input_tensor)["_keras_call"] = Call(self, ((), {}), input_tensor)
        self._calls.append((input_tensor, input_tensor))
        self.built = True

    def get_config(self) -> dict[str, Any]:
        shape, sparse = self._batch_input_shape, not isinstance(self.output, Tensor)
        return {
            "batch_input_shape": shape,
            "dtype": self.dtype,
            "sparse": sparse,
            "name": self.name,
        }

    def _default_name(self) -> str:
        counts = default_store().layer_names
        counts["input"] += 1
        return f"input_{counts['input']}"


def Input(
    shape: Any = None,
    batch_size: int | None = None,
    name: str | None = None,
    dtype: Any = None,
    sparse: bool = False,
    tensor: Any = None,
    *,
    batch_shape: Any = None,
) -> Any:
    """The tensor of a new `InputLayer`. `shape` leaves out the batch."""
    if shape is None and batch_shape is None and tensor is None:
        raise ValueError("Please provide to Input either a `shape` or a `tensor` argument.")
    layer = InputLayer(
        shape, batch_size, dtype, tensor, sparse, name, batch_input_shape=batch_shape
    )
    return layer.output
