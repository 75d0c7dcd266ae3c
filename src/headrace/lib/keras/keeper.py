"""What surrounds a layer's own code: its variables, masks, training flag and record of calls."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from headrace.base import nest
from headrace.graph import Tensor, is_tensor, name_scope
from headrace.lib.keras import state
from headrace.lib.variables import Variable, initializers
from headrace.ops.basics import identity

if TYPE_CHECKING:
    from headrace.lib.keras.base import Layer

# What the layer that is being called was told, which holds for the layers that it calls.
_training: ContextVar[Any] = ContextVar("training", default=None)


@contextlib.contextmanager
def telling(training: Any) -> Iterator[None]:
    """Layers that are called inside take this `training`, unless it is None."""
    token = _training.set(_training.get() if training is None else training)
    try:
        yield
    finally:
        _training.reset(token)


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


def pass_mask_on(layer: Layer, inputs: Any, outputs: Any, mask: Any) -> None:
    masks = layer.compute_mask(inputs, mask)
    for output, each in zip(nest.flatten(outputs), nest.flatten(masks), strict=False):
        if each is not None and isinstance(output, Tensor):
            vars(output)["_keras_mask"] = each


class Keeper:
    """Makes a layer's variables and runs its calls. `tf.layers` has one that uses scopes."""

    def variable(self, layer: Layer, name: str, **options: Any) -> tuple[Any, bool]:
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
        state.of(variable.graph).fresh.append(variable)
        return variable, True

    def note_loss(self, layer: Layer, loss: Tensor | Callable[[], Tensor | None]) -> None:
        """Hears of each new loss, or function that builds one. Keras tells nobody."""

    def call(self, layer: Layer, inputs: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Call the layer, with `training` and `mask` if it takes them and was not given them."""
        names = list(inspect.signature(layer.call).parameters)[1:]
        given = dict(zip(names, args, strict=False)) | kwargs
        training, mask = (given.get(name) for name in ("training", "mask"))
        training = _training.get() if training is None else training
        if training is None and "training" in names and not is_tensor(state.of().phase):
            training = state.of().phase
        mask = mask_of(inputs) if mask is None else mask
        implied = {"training": training, "mask": mask}
        told = {name: implied[name] for name in names[len(args) :] if implied.get(name) is not None}
        with telling(training), name_scope(layer.name, values=nest.flatten(inputs)):
            outputs = layer._build_and_call(inputs, *args, **kwargs | told)
            outputs = _recorded(layer, ((inputs, *args), kwargs), outputs)
            pass_mask_on(layer, inputs, outputs, mask)
        return outputs


def _recorded(layer: Layer, arguments: Any, outputs: Any) -> Any:
    given = {id(x) for x in nest.flatten(arguments)}
    # A tensor tells of one call only, so an input that is passed through is copied.
    outputs = nest.map_structure(
        lambda x: identity(x) if isinstance(x, Tensor) and id(x) in given else x, outputs
    )
    layer._calls[-1] = layer._calls[-1][0], outputs
    call = Call(layer, arguments, outputs)
    for output in nest.flatten(outputs):
        if isinstance(output, Tensor):
            vars(output)["_keras_call"] = call
    return outputs
