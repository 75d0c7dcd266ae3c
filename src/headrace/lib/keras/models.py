"""Models: layers that are made of layers, and are called on tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any, NoReturn

import numpy as np

from headrace.base import nest
from headrace.base.walking import in_order
from headrace.graph import GraphKeys, Operation, Tensor
from headrace.lib.keras import state
from headrace.lib.keras.base import Layer, placeholders
from headrace.lib.keras.inputs import Input, InputLayer
from headrace.lib.keras.keeper import Call, telling
from headrace.lib.variables import Variable

__all__ = ["Model", "Sequential"]

Step = Call | Operation
_VARIABLE_KEYS = GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES


def _sources(step: Step) -> list[Any]:
    if isinstance(step, Operation):
        return list(step.inputs)
    return [x for x in nest.flatten(step.arguments) if isinstance(x, Tensor)]


def _steps_between(inputs: list[Any], outputs: list[Any]) -> list[Step]:
    """The calls of layers, and the bare ops among them, each after those that it reads."""
    given = set(inputs)

    def makers(tensors: list[Any]) -> Iterator[Step]:
        for tensor in (tensor for tensor in tensors if tensor not in given):
            step = getattr(tensor, "_keras_call", tensor.op)
            if isinstance(step, Call) and isinstance(step.layer, InputLayer):
                raise ValueError(
                    f"Graph disconnected: the outputs need {tensor}, which is not among the inputs."
                )
            yield step

    return list(in_order(makers(outputs), lambda step: makers(_sources(step))))


_TRAIN = "call the model on tensors, and train it with a tf.train optimizer in a tf.Session"
_COPY = "build the model again with its own code, and copy `get_weights` to `set_weights`"


def _refused(method: str, advice: str = _TRAIN) -> Any:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"Headrace does not support Model.{method}: {advice}.")

    return refuse


class Model(Layer):
    """The layers between `inputs` and `outputs` or, in a subclass, whatever `call` does."""

    inputs: Any = None
    outputs: Any = None
    _is_being_called = False

    def __init__(
        self, inputs: Any = None, outputs: Any = None, name: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        if inputs is not None or outputs is not None:
            self._connect(inputs, outputs)
            starts = [x._keras_call.layer for x in self.inputs if hasattr(x, "_keras_call")]
            called = [step.layer for step in self._steps if isinstance(step, Call)]
            self._layers: list[Layer] = [
                *(layer for layer in starts if isinstance(layer, InputLayer)),
                *called,
            ]
            self._refuse_stray_variables()

    def _refuse_stray_variables(self) -> None:
        """The model would compute with them, and leave them out of its weights."""
        graph, own = self.outputs[0].graph, set(self.weights)
        known = (v for key in _VARIABLE_KEYS for v in graph.get_collection(key))
        bare_ops = {step for step in self._steps if isinstance(step, Operation)}
        if stray := [v.op.name for v in known if v.op in bare_ops and v not in own]:
            raise TypeError(
                f"Model {self.name} cannot hold {', '.join(stray)}, which no Keras layer owns. "
                "Replace legacy tf.layers and contrib layers with tf.keras.layers, and make other "
                "variables with `add_weight` in a Layer."
            )

    def _connect(self, inputs: Any, outputs: Any) -> None:
        if isinstance(outputs, list) and len(outputs) == 1:
            (outputs,) = outputs
        if isinstance(inputs, list) and len(inputs) == 1:
            (inputs,) = inputs
        self.inputs, self.outputs = nest.flatten(inputs), nest.flatten(outputs)
        for x in self.inputs + self.outputs:
            if not hasattr(x, "op"):
                raise ValueError(f"The inputs and outputs of a Model must be tensors. Found: {x}")
        self._steps = _steps_between(self.inputs, self.outputs)
        self._calls[:1] = [(inputs, outputs)]
        self.built = True

    @property
    def layers(self) -> list[Layer]:
        return self._inner_layers()

    def _layers_within(self, through: Any = None) -> list[Layer]:
        layers = super()._layers_within(through)
        for layer in layers:
            if isinstance(layer, Model):  # its lists and dicts may have gained variables
                layer._track(layer._held(Variable))
        return layers

    @property
    def weights(self) -> list[Any]:
        """Layer by layer, which is the order of `get_weights`."""
        inner = [weight for layer in self.layers for weight in layer.weights]
        return list(dict.fromkeys(inner + super().weights))

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        if index is not None:
            return self.layers[index]
        by_name = {layer.name: layer for layer in self.layers}
        if name not in by_name:
            raise ValueError(f"No such layer: {name}. There are {', '.join(by_name)}.")
        return by_name[name]

    def build(self, input_shape: Any) -> None:
        """Make the weights now. A call makes them anyway."""
        if not self.built and not self._is_being_called:
            self.call(placeholders(input_shape, self.dtype))
        self.built = True

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        self._is_being_called = True
        try:
            return super().__call__(inputs, *args, **kwargs)
        finally:
            self._is_being_called = False

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:  # type: ignore[override]
        if self.inputs is None:
            raise NotImplementedError(
                f"{type(self).__name__}, a subclass of Model, must define call."
            )
        if len(given := nest.flatten(inputs)) != len(self.inputs):
            raise ValueError(
                f"{self.name} expects {len(self.inputs)} inputs, but got {len(given)}."
            )
        values = dict(zip(self.inputs, _masked(given, mask), strict=True))

        def current(x: Any) -> Any:
            return values.get(x, x) if isinstance(x, Tensor) else x

        for step in self._steps:
            if isinstance(step, Call):
                args, kwargs = nest.map_structure(current, step.arguments)
                with telling(training):
                    results = nest.flatten(step.layer(*args, **kwargs))
                values.update(zip(nest.flatten(step.outputs), results, strict=True))
            elif any(x in values for x in step.inputs):
                values.update(
                    zip(step.outputs, _again(step, map(current, step.inputs)), strict=True)
                )
        return nest.map_structure(current, self.output)

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for arrays, computed in `backend.get_session()`."""
        return self.predict(x, batch_size=2**62)

    def predict(self, x: Any, batch_size: int | None = None, verbose: int = 0) -> Any:
        """`predict_on_batch`, a batch at a time. If `verbose`, it says when it is done."""
        if self.inputs is None:
            inputs = Input(np.shape(x)[1:], dtype=self.dtype)
            self._calls.insert(0, (inputs, outputs := self(inputs)))
            self.inputs, self.outputs = [inputs], nest.flatten(outputs)
        if isinstance(x, dict):
            x = [x[tensor.op.name] for tensor in self.inputs]
        is_listed = isinstance(x, list | tuple) and np.ndim(x[0]) == self.inputs[0].shape.rank
        arrays = [np.asarray(each) for each in (x if is_listed else [x])]
        session, size = state.get_session(self.inputs), batch_size or 32
        batches = [
            session.run(
                self.output,
                {
                    t: each[start : start + size]
                    for t, each in zip(self.inputs, arrays, strict=True)
                },
            )
            for start in range(0, len(arrays[0]) or 1, size)
        ]
        if verbose:
            print(f"{len(arrays[0])}/{len(arrays[0])} samples predicted")
        return nest.map_structure(lambda *parts: np.concatenate(parts), *batches)

    def reset_states(self) -> None:
        for layer in self.layers:
            if layer.stateful or isinstance(layer, Model):
                layer.reset_states()  # type: ignore[attr-defined]

    def summary(self, *, print_fn: Callable[[str], Any] | None = None) -> None:
        """Print each layer's output shape and number of weights."""
        total = self.count_params()
        lines = [f'Model: "{self.name}"', f"{'Layer (type)':<40} {'Output Shape':<28} Param #"]
        for layer in self.layers:
            shape = layer.output_shape if layer._calls else "?"
            count = layer.count_params() if layer.built else 0
            lines.append(f"{f'{layer.name} ({type(layer).__name__})':<40} {shape!s:<28} {count}")
        trained = sum(weight.shape.num_elements() for weight in self.trainable_weights)
        lines += [f"Total params: {total:,}", f"Trainable params: {trained:,}"]
        for line in [*lines, f"Non-trainable params: {total - trained:,}"]:
            (print_fn or print)(line)

    compile, fit, evaluate = _refused("compile"), _refused("fit"), _refused("evaluate")
    fit_generator, train_on_batch = _refused("fit_generator"), _refused("train_on_batch")
    get_config, from_config = _refused("get_config", _COPY), _refused("from_config", _COPY)


def _masked(tensors: list[Any], masks: Any) -> list[Any]:
    for x, mask in zip(tensors, nest.flatten(masks), strict=False):
        if mask is not None:
            x._keras_mask = mask
    return tensors


def _again(op: Operation, inputs: Any) -> Any:
    """The outputs of a copy of `op` that has other inputs."""
    return op.graph.create_op(op.type, list(inputs), attrs=dict(op.node_def.attr)).outputs


class Sequential(Model):
    """Layers that each take the output of the one before.

    If the first knows its `input_shape`, each is built as it is added.
    """

    def __init__(self, layers: Any = None, name: str | None = None) -> None:
        super().__init__(name=name)
        self._layers = []
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: Any) -> None:
        if isinstance(layer, Tensor) and hasattr(layer, "_keras_call"):
            layer = layer._keras_call.layer
        if not isinstance(layer, Layer):
            raise TypeError(f"The added layer must be an instance of class Layer. Found: {layer}")
        if isinstance(layer, InputLayer):
            self._connect(layer.output, layer.output)
            return
        if not self._layers and self.inputs is None:
            self._start_from(layer)
        self._layers.append(layer)
        if self.inputs is not None:
            self._connect(self.input, layer(self.output))

    def _start_from(self, first: Any) -> None:
        shape = getattr(first, "_batch_input_shape", None)
        if shape is None and isinstance(first, Model) and first.inputs:
            shape = first.inputs[0].shape.as_tuple()
        if shape is not None:
            start = Input(batch_shape=shape, dtype=first.dtype, name=f"{first.name}_input")
            self._connect(start, start)

    def pop(self) -> None:
        """Remove the last layer."""
        if not self._layers:
            raise TypeError("There are no layers in the model.")
        self._layers.pop()
        if self.inputs is not None:
            self._connect(self.input, self.output._keras_call.arguments[0][0])

    @property
    def layers(self) -> list[Layer]:
        return list(self._layers)

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:  # type: ignore[override]
        _masked(nest.flatten(inputs), mask)
        for layer in self._layers:
            takes_it = training is not None and "training" in signature(layer.call).parameters
            inputs = layer(inputs, training=training) if takes_it else layer(inputs)
        return inputs
