"""`tf.keras.layers.Layer`, the base of every layer: weights, losses, updates and config."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape, as_shape
from headrace.base.walking import reachable
from headrace.graph import Operation, Tensor, convert_to_tensor, is_tensor, name_scope
from headrace.lib.keras import activations, backend, configs, state  # noqa: F401, for its names
from headrace.lib.keras.input_spec import check_inputs
from headrace.lib.keras.keeper import Keeper
from headrace.lib.keras.weights import get_constraint, get_initializer, get_regularizer
from headrace.lib.module import Module, snake_case
from headrace.lib.tracking import within
from headrace.lib.variables import (
    PartitionedVariable,
    Variable,
    VariableAggregation,
    VariableScope,
    VariableSynchronization,
)
from headrace.lib.variables.partitioned import parts
from headrace.lib.variables.store import default_store
from headrace.lib.variables.variable import is_trainable
from headrace.ops import array, math


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def _penalty(name: str, regularizer: Callable[[Any], Any], weight: Any) -> Tensor | None:
    with name_scope(f"{name}/Regularizer", values=[weight]):
        loss = regularizer(weight)
        return None if loss is None else convert_to_tensor(loss)


def _uses(effect: Any, inputs: Any) -> bool:
    ops = reachable([getattr(effect, "op", effect)], lambda op: (t.op for t in op.inputs))
    return not set(nest.flatten(inputs)).isdisjoint(t for op in ops for t in op.inputs)


class Layer(Module):
    """A computation with weights. A subclass makes them in `build` and uses them in `call`.

    Its weights are those of `add_weight`, and of the variables and layers that it holds.
    """

    # Old subclasses often skip `__init__`, so everything has a value without it.
    built = False
    stateful = False
    dynamic = False  # only eager execution has dynamic layers
    input_spec: Any = None
    activity_regularizer: Callable[[Tensor], Tensor] | None = None
    supports_masking = False
    _trainable = True
    _dtype: str | None = None
    _batch_input_shape: tuple[Any, ...] | None = None
    _initial_weights: Any = None
    _config_names: tuple[str, ...] = ()
    _keeps_shape = False
    _keeper = Keeper()
    _untracked: tuple[str, ...] = ("_calls", "_own_weights")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith(__package__):
            configs.register("layer", cls)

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
        self._trainable = trainable
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self._name = name or self._default_name()
        self.activity_regularizer = get_regularizer(activity_regularizer)
        if input_shape is None and input_dim is not None:
            input_shape = (input_dim,)
        if batch_input_shape is not None:
            self._batch_input_shape = tuple(batch_input_shape)
        elif input_shape is not None:
            self._batch_input_shape = (batch_size, *input_shape)
        self._batch_size, self._initial_weights = batch_size, weights

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name not in self._untracked:
            self._track(within([value], Variable, by_key=True))

    def _track(self, variables: list[Any]) -> None:
        for variable in variables:
            if variable not in self._own_weights:
                self._own_weights[variable] = variable.trainable
                state.of(variable.graph).fresh.append(variable)

    def _settle(self) -> None:
        """Check and normalize the fields of a `declared` layer, once they are set."""

    def _default_name(self) -> str:
        name, counts = snake_case(type(self).__name__), default_store().layer_names
        counts[name] += 1
        return name if counts[name] == 1 else f"{name}_{counts[name] - 1}"

    @cached_property
    def _name(self) -> str:  # type: ignore[override]
        return self._default_name()

    @cached_property
    def _own_weights(self) -> dict[Any, bool]:
        """Whether each weight is trainable."""
        return {}

    @cached_property
    def _effects(self) -> dict[Tensor | Operation, bool]:
        """Whether each loss (a tensor) and update (an op) was computed from inputs."""
        return {}

    @cached_property
    def _penalties(self) -> list[Callable[[], Tensor | None]]:
        """Functions that build the losses on the weights, anew each time they are asked for."""
        return []

    @cached_property
    def _calls(self) -> list[tuple[Any, Any]]:
        return []

    @property
    def dtype(self) -> str | None:
        """The name of the weights' dtype. Unless it was given, it is that of the first input."""
        return self._dtype

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        for layer in self._layers_within():
            layer._trainable = trainable

    # For subclasses

    def build(self, input_shape: Any) -> None:
        """Make the weights. It is called once, before the first `call`."""
        self.built = True

    def call(self, inputs: Any, **kwargs: Any) -> Any:
        """The layer's computation."""
        return inputs

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """Which steps of the outputs are not padding."""
        return mask if self.supports_masking else None

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Unless a subclass knows better, this calls the layer on placeholders."""
        if self._keeps_shape:
            return as_shape(input_shape)
        outputs = self(placeholders(input_shape, self.dtype))
        self._calls.pop()
        return nest.map_structure(lambda x: x.shape, outputs)

    def add_weight(
        self,
        name: Any = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        partitioner: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        **kwargs: Any,
    ) -> Any:
        """Make a variable that belongs to the layer."""
        trainable = is_trainable(trainable, synchronization)
        weight, is_new = self._keeper.variable(
            self,
            name,
            shape=as_shape(() if shape is None else shape),
            dtype=dtypes.as_dtype(dtype or self.dtype or dtypes.float32).base_dtype,
            initializer=get_initializer(initializer),
            trainable=trainable and self.trainable,
            constraint=get_constraint(constraint),
            use_resource=use_resource,
            synchronization=synchronization,
            aggregation=aggregation,
            partitioner=partitioner,
            **kwargs,
        )
        self._own_weights.update(dict.fromkeys(parts(weight), trainable))
        if regularizer and is_new:
            for part in parts(weight):
                self._penalties.append(partial(_penalty, name, get_regularizer(regularizer), part))
                self._keeper.note_loss(self, self._penalties[-1])
        return weight

    def _add_configured(self, name: str, shape: Any, prefix: str = "", dtype: Any = None) -> Any:
        """A weight whose fields are `kernel_initializer`, `kernel_regularizer` and so on."""
        options = ("initializer", "regularizer", "constraint")
        given = {option: getattr(self, f"{prefix or name}_{option}") for option in options}
        return self.add_weight(name, shape, dtype, trainable=True, **given)

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        """The earlier name of `add_weight`."""
        return self.add_weight(*args, **kwargs)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Add losses, or functions that give them. `inputs` says that they depend on inputs."""
        for loss in nest.flatten(losses):
            if (loss := loss() if callable(loss) else loss) is not None:
                self._effects[loss := convert_to_tensor(loss)] = inputs is not None
                self._keeper.note_loss(self, loss)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Add ops that update weights, or functions that give them."""
        for update in nest.flatten(updates):
            update = update() if callable(update) else update
            op = update if isinstance(update, Operation) else update.op
            self._effects[op] = inputs is not None

    # Calling

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = self._keeper.call(self, inputs, args, kwargs)
        if self._initial_weights is not None:
            self.set_weights(self._initial_weights)
            self._initial_weights = None
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """The same as calling the layer."""
        return self(inputs, *args, **kwargs)

    def _build_within(self, owner: Layer, input_shape: Any) -> None:
        """Build as a part of `owner`, in its name scope."""
        if not self.built:
            self._dtype = self._dtype or owner.dtype
            self.build(as_shape(input_shape))
            self.built = True

    def _build_and_call(self, inputs: Any, /, *args: Any, **kwargs: Any) -> Any:
        plain = np.ndarray | float | int
        flat = [convert_to_tensor(x) if isinstance(x, plain) else x for x in nest.flatten(inputs)]
        inputs = nest.pack_sequence_as(inputs, flat)
        if not self.built:
            check_inputs(self.input_spec, inputs, self.name)
            if self._dtype is None and flat and is_tensor(flat[0]):
                self._dtype = flat[0].dtype.base_dtype.name
            has_shapes = all(hasattr(x, "shape") for x in flat)
            self.build(nest.map_structure(lambda x: x.shape, inputs) if has_shapes else None)
            self.built = True
        check_inputs(self.input_spec, inputs, self.name)
        outputs = self.call(inputs, *args, **kwargs)
        if outputs is None:
            raise ValueError(f"The `call` method of layer {self.name} must return a tensor.")
        if self.activity_regularizer:
            with name_scope("ActivityRegularizer"):
                for output in nest.flatten(outputs):
                    if (loss := self.activity_regularizer(output)) is not None:
                        self.add_loss(loss / math.cast(array.shape(output)[0], loss.dtype), inputs)
        self._calls.append((inputs, outputs))
        return outputs

    # What it holds

    def _held(self, kind: Any) -> list[Any]:
        """The objects of a kind that are attributes, or are in containers that are."""
        return within(super()._dependencies().values(), kind)

    def _inner_layers(self) -> list[Layer]:
        """The layers whose weights, losses and updates count as this one's."""
        return self._held(Layer)

    def _dependencies(self) -> dict[str, Any]:
        weights = sorted(self._own_weights, key=self._own_weights.__getitem__)
        return super()._dependencies() | {"_layers": self._held(Layer), "_weights": weights}

    def _layers_within(self, through: Callable[[Layer], bool] | None = None) -> list[Layer]:
        """This layer and all that it holds, without those for which `through` is false."""
        found: dict[int, Layer] = {}

        def visit(layer: Layer) -> None:
            if id(layer) not in found and (through is None or through(layer)):
                found[id(layer)] = layer
                for inner in layer._inner_layers():
                    visit(inner)

        visit(self)
        return list(found.values())

    @property
    def trainable_weights(self) -> list[Any]:
        layers = self._layers_within(lambda layer: layer.trainable)
        return _distinct(
            w for layer in layers for w, trains in layer._own_weights.items() if trains
        )

    @property
    def non_trainable_weights(self) -> list[Any]:
        trainable = set(self.trainable_weights)
        weights = (w for layer in self._layers_within() for w in layer._own_weights)
        return _distinct(weight for weight in weights if weight not in trainable)

    @property
    def weights(self) -> list[Any]:
        return self.trainable_weights + self.non_trainable_weights

    @property
    def variables(self) -> list[Any]:
        return self.weights

    @property
    def trainable_variables(self) -> list[Any]:
        return self.trainable_weights

    @property
    def non_trainable_variables(self) -> list[Any]:
        return self.non_trainable_weights

    def count_params(self) -> int:
        """How many numbers the weights hold."""
        if not self.built:
            raise ValueError(f"Layer {self.name} has no weights to count until it is called.")
        return sum(weight.shape.num_elements() for weight in self.weights)

    def get_weights(self) -> list[np.ndarray]:
        """The values of `weights` in `backend.get_session()`."""
        return state.batch_get_value(self.weights)

    def set_weights(self, weights: Any) -> None:
        """Set `weights` in `backend.get_session()`."""
        shapes, wanted = [np.shape(value) for value in weights], [w.shape for w in self.weights]
        if len(shapes) != len(wanted) or not all(
            map(TensorShape.is_compatible_with, wanted, shapes)
        ):
            raise ValueError(
                f"Layer {self.name} has weights of shapes {', '.join(map(str, wanted))}, but "
                f"set_weights was given {shapes}."
            )
        state.batch_set_value(zip(self.weights, weights, strict=True))

    def _effects_of(self, kind: type) -> dict[Any, bool]:
        layers = self._layers_within(lambda x: kind is Tensor or x.trainable or x.stateful)
        effects = (item for layer in layers for item in layer._effects.items())
        found = {effect: on_inputs for effect, on_inputs in effects if isinstance(effect, kind)}
        if kind is Tensor:
            losses = (penalty() for layer in layers for penalty in layer._penalties)
            found |= {loss: False for loss in losses if loss is not None}
        return found

    def _effects_for(self, kind: type, inputs: Any) -> list[Any]:
        effects = self._effects_of(kind).items()
        if inputs is None:
            return [effect for effect, on_inputs in effects if not on_inputs]
        return [effect for effect, on_inputs in effects if on_inputs and _uses(effect, inputs)]

    @property
    def losses(self) -> list[Tensor]:
        return list(self._effects_of(Tensor))

    @property
    def updates(self) -> list[Operation]:
        """The update ops. A layer that is not trainable has none."""
        return list(self._effects_of(Operation))

    def get_losses_for(self, inputs: Any) -> list[Tensor]:
        """The losses that come from `inputs` or, for None, from the weights alone."""
        return self._effects_for(Tensor, inputs)

    def get_updates_for(self, inputs: Any) -> list[Operation]:
        """The updates that come from `inputs` or, for None, from no input."""
        return self._effects_for(Operation, inputs)

    # Its calls

    def _call_at(self, index: int) -> tuple[Any, Any]:
        if not self._calls:
            raise AttributeError(f"Layer {self.name} has never been called.")
        return self._calls[index]

    def get_input_at(self, node_index: int) -> Any:
        return self._call_at(node_index)[0]

    def get_output_at(self, node_index: int) -> Any:
        return self._call_at(node_index)[1]

    def get_input_shape_at(self, node_index: int) -> Any:
        return nest.map_structure(lambda x: x.shape.as_tuple(), self.get_input_at(node_index))

    def get_output_shape_at(self, node_index: int) -> Any:
        return nest.map_structure(lambda x: x.shape.as_tuple(), self.get_output_at(node_index))

    input = property(lambda self: self.get_input_at(0))
    output = property(lambda self: self.get_output_at(0))
    input_shape = property(lambda self: self.get_input_shape_at(0))
    output_shape = property(lambda self: self.get_output_shape_at(0))

    # Config

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy shares what belongs to the graph: tensors, variables and scopes."""
        shared = (Tensor, Operation, Variable, PartitionedVariable, VariableScope)
        for item in [*self._held(shared), *self._own_weights, *self._effects]:
            memo[id(item)] = item
        result = memo[id(self)] = object.__new__(type(self))
        own = {key: value for key, value in vars(self).items() if key != "_calls"}
        vars(result).update(copy.deepcopy(own, memo))
        return result

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a like layer, with weights of its own."""
        if type(self).get_config is Layer.get_config and not self._config_names:
            common = inspect.signature(Layer.__init__).parameters
            own = inspect.signature(type(self).__init__).parameters.values()
            lost = [p.name for p in own if p.name not in common and "VAR" not in p.kind.name]
            if lost:
                raise NotImplementedError(
                    "Layers with arguments in `__init__` must override `get_config`: "
                    f"{type(self).__name__} would lose {', '.join(lost)}."
                )
        config = {"name": self.name, "trainable": self.trainable, "dtype": self.dtype}
        if self._batch_input_shape is not None:
            config["batch_input_shape"] = self._batch_input_shape
        return config | {key: configs.serialize(getattr(self, key)) for key in self._config_names}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: _made_anew(value) for name, value in config.items()})


def _made_anew(value: Any) -> Any:
    """A config holds a program's own layers as they are. A new wrapper must not share them."""
    if isinstance(value, Layer):
        return value.from_config(value.get_config())
    return type(value)(map(_made_anew, value)) if type(value) in (list, tuple) else value


def placeholders(shapes: Any, dtype: Any) -> Any:
    """A placeholder for a shape, or a list of them for a list of shapes."""
    if isinstance(shapes, list | tuple) and all(hasattr(each, "__len__") for each in shapes):
        return [placeholders(each, dtype) for each in shapes]
    return backend.placeholder(shapes, dtype=dtype)
