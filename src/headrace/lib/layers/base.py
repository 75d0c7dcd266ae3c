"""What every layer is, whichever way its variables are named: weights, losses and updates."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Operation, Tensor, convert_to_tensor, is_tensor, name_scope
from headrace.lib.layers import arguments
from headrace.lib.layers.input_spec import check_inputs
from headrace.lib.variables import (
    PartitionedVariable,
    Variable,
    VariableAggregation,
    VariableScope,
    VariableSynchronization,
    initializers,
)
from headrace.lib.variables.store import default_store
from headrace.lib.variables.variable import is_trainable
from headrace.ops import array, math


def snake_case(class_name: str) -> str:
    """`conv2d_transpose` for `Conv2DTranspose`, and `basic_lstm_cell` for `BasicLSTMCell`."""
    name = re.sub(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
    return "private" + name if name.startswith("_") else name


def parts(variable: Any) -> list[Any]:
    return list(variable) if isinstance(variable, PartitionedVariable) else [variable]


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def _penalty(name: str, regularizer: Callable[[Any], Any], weight: Any) -> Tensor | None:
    with name_scope(f"{name}/Regularizer", values=[weight]):
        loss = regularizer(weight)
        return None if loss is None else convert_to_tensor(loss)


def _uses(effect: Any, inputs: Any) -> bool:
    op = getattr(effect, "op", effect)
    targets, seen, pending = set(nest.flatten(inputs)), {op}, [op]
    while pending:
        sources = pending.pop().inputs
        if not targets.isdisjoint(sources):
            return True
        pending += {source.op for source in sources} - seen
        seen.update(pending)
    return False


class BaseLayer:
    """A computation with weights. A subclass makes them in `build` and uses them in `call`.

    Its weights are those of `add_weight`, and of the layers that `_inner_layers` lists.
    """

    # Old subclasses often skip `__init__`, so everything has a value without it.
    built = False
    stateful = False
    dynamic = False  # only eager execution has dynamic layers
    input_spec: Any = None
    activity_regularizer: Callable[[Tensor], Tensor] | None = None
    _trainable = True
    _dtype: str | None = None
    _config_names: tuple[str, ...] = ()

    def __init__(
        self,
        trainable: bool = True,
        name: str | None = None,
        dtype: Any = None,
        *,
        activity_regularizer: Any = None,
    ) -> None:
        self._trainable = trainable
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self._name = name or self._default_name()
        self.activity_regularizer = arguments.regularizer(activity_regularizer)

    def _configure(self, given: dict[str, Any]) -> None:
        """Keep a constructor's arguments, given as its `locals()`, as attributes and as config."""
        others = ("self", "__class__", "kwargs", "trainable", "name")
        self._config_names = tuple(name for name in given if name not in others)
        for name in self._config_names:
            setattr(self, name, arguments.read(name, given[name]))

    def _default_name(self) -> str:
        name, counts = snake_case(type(self).__name__), default_store().layer_names
        counts[name] += 1
        return name if counts[name] == 1 else f"{name}_{counts[name] - 1}"

    @cached_property
    def _name(self) -> str:
        return self._default_name()

    @cached_property
    def _weights(self) -> dict[Any, bool]:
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
    def name(self) -> str:
        return self._name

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

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} must define compute_output_shape.")

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        partitioner: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Make a variable that belongs to the layer."""
        trainable = is_trainable(trainable, synchronization)
        weight, is_new = self._variable(
            name,
            shape=as_shape(() if shape is None else shape),
            dtype=dtypes.as_dtype(dtype or self.dtype or dtypes.float32).base_dtype,
            initializer=arguments.initializer(initializer),
            trainable=trainable and self.trainable,
            constraint=arguments.constraint(constraint),
            use_resource=use_resource,
            synchronization=synchronization,
            aggregation=aggregation,
            partitioner=partitioner,
            **kwargs,
        )
        self._weights.update(dict.fromkeys(parts(weight), trainable))
        if regularizer and is_new:
            for part in parts(weight):
                self._add_penalty(partial(_penalty, name, arguments.regularizer(regularizer), part))
        return weight

    def _add_penalty(self, penalty: Callable[[], Tensor | None]) -> None:
        self._penalties.append(penalty)

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        """The earlier name of `add_weight`."""
        return self.add_weight(*args, **kwargs)

    def _variable(self, name: str, **options: Any) -> tuple[Any, bool]:
        """The variable for a weight, and whether it is a new one."""
        if options.pop("partitioner") is not None:
            raise ValueError("A Keras-style layer takes no `partitioner`.")
        shape, dtype, initializer = map(options.pop, ("shape", "dtype", "initializer"))
        default = initializers.GlorotUniform if dtype.is_floating else initializers.Zeros
        initializer = initializer or default
        if isinstance(initializer, type):
            initializer = initializer()
        options["use_resource"] = options["use_resource"] is not False
        variable = Variable(lambda: initializer(shape.as_list(), dtype=dtype), name=name, **options)
        return variable, True

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Add losses, or functions that give them. `inputs` says that they depend on inputs."""
        for loss in nest.flatten(losses):
            if (loss := loss() if callable(loss) else loss) is not None:
                self._effects[convert_to_tensor(loss)] = inputs is not None

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Add ops that update weights, or functions that give them."""
        for update in nest.flatten(updates):
            update = update() if callable(update) else update
            op = update if isinstance(update, Operation) else update.op
            self._effects[op] = inputs is not None

    # Calling

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        with name_scope(self.name, values=nest.flatten(inputs)):
            return self._build_and_call(inputs, *args, **kwargs)

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """The same as calling the layer."""
        return self(inputs, *args, **kwargs)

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

    def _held(self, kind: type | tuple[type, ...]) -> list[Any]:
        """The objects of a kind that are attributes, or are in containers that are."""
        found, pending = [], [v for k, v in vars(self).items() if k != "_calls"][::-1]
        seen: set[int] = set()
        while pending:
            value = pending.pop()
            if isinstance(value, kind):
                found.append(value)
            elif isinstance(value, list | tuple | dict) and id(value) not in seen:
                seen.add(id(value))
                pending += reversed(value.values() if isinstance(value, dict) else value)
        return found

    def _inner_layers(self) -> Iterable[BaseLayer]:
        """The layers whose weights, losses and updates count as this one's."""
        return ()

    def _layers_within(self, through: Callable[[BaseLayer], bool] | None = None) -> list[BaseLayer]:
        """This layer and all that it holds, without those for which `through` is false."""
        found: dict[int, BaseLayer] = {}

        def visit(layer: BaseLayer) -> None:
            if id(layer) not in found and (through is None or through(layer)):
                found[id(layer)] = layer
                for inner in layer._inner_layers():
                    visit(inner)

        visit(self)
        return list(found.values())

    @property
    def submodules(self) -> tuple[BaseLayer, ...]:
        """The layers that this one holds, at any depth."""
        found = [self]
        for layer in found:
            found += [held for held in _distinct(layer._held(BaseLayer)) if held not in found]
        return tuple(found[1:])

    @property
    def trainable_weights(self) -> list[Any]:
        layers = self._layers_within(lambda layer: layer.trainable)
        return _distinct(w for layer in layers for w, trains in layer._weights.items() if trains)

    @property
    def non_trainable_weights(self) -> list[Any]:
        trainable = set(self.trainable_weights)
        weights = (w for layer in self._layers_within() for w in layer._weights)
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
        """The values of `weights` in the default session."""
        return [weight.eval() for weight in self.weights]

    def set_weights(self, weights: Any) -> None:
        """Set `weights` in the default session."""
        shapes, wanted = [np.shape(value) for value in weights], [w.shape for w in self.weights]
        if len(shapes) != len(wanted) or not all(
            map(TensorShape.is_compatible_with, wanted, shapes)
        ):
            raise ValueError(
                f"Layer {self.name} has weights of shapes {', '.join(map(str, wanted))}, but "
                f"set_weights was given {shapes}."
            )
        for weight, value in zip(self.weights, weights, strict=True):
            weight.load(value)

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
        for item in [*self._held(shared), *self._weights, *self._effects]:
            memo[id(item)] = item
        result = memo[id(self)] = object.__new__(type(self))
        own = {key: value for key, value in vars(self).items() if key != "_calls"}
        vars(result).update(copy.deepcopy(own, memo))
        return result

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes a like layer, with weights of its own."""
        config = {name: arguments.describe(getattr(self, name)) for name in self._config_names}
        return {"name": self.name, "trainable": self.trainable, "dtype": self.dtype, **config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
