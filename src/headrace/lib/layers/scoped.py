"""`tf.layers.Layer`: a layer that lives in a variable scope and fills the graph's collections."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from headrace.base import nest
from headrace.graph import GraphKeys, init_scope, name_scope
from headrace.graph.scopes import graph_of
from headrace.lib.keras import base
from headrace.lib.keras.keeper import Keeper, mask_of, pass_mask_on
from headrace.lib.module import snake_case
from headrace.lib.signatures import KWARGS, parameter, taking
from headrace.lib.variables import VariableScope, get_variable, variable_scope
from headrace.lib.variables.partitioned import parts
from headrace.lib.variables.store import default_store, outermost_graph


def _collect(key: str, items: Iterable[Any]) -> None:
    for item in items:
        if item not in item.graph.get_collection_ref(key):
            item.graph.add_to_collection(key, item)


class _InScopes(Keeper):
    """Takes variables from `get_variable`, and puts losses and updates in their collections."""

    @contextlib.contextmanager
    def _inside(self, layer: Any) -> Iterator[VariableScope]:
        own, reuse = layer._set_scope(), layer.built or layer._reuse
        with (
            variable_scope(own, reuse=reuse, auxiliary_name_scope=False) as scope,
            name_scope(own.original_name_scope),
        ):
            yield scope

    def variable(self, layer: Any, name: str, **options: Any) -> tuple[Any, bool]:
        older_ops = outermost_graph().version
        with self._inside(layer):
            variable = get_variable(name, **options)
        return variable, parts(variable)[0].op._id > older_ops

    def note_loss(self, layer: Any, loss: Any) -> None:
        if callable(loss):
            with init_scope(), name_scope(layer._set_scope().original_name_scope):
                loss = loss()
        _collect(GraphKeys.REGULARIZATION_LOSSES, [] if loss is None else [loss])

    def call(self, layer: Any, inputs: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with graph_of(nest.flatten(inputs)).as_default():
            layer._set_scope(kwargs.pop("scope", None))
            with self._inside(layer) as scope:
                if "scope" in inspect.signature(layer.call).parameters:
                    kwargs["scope"] = scope
                outputs = layer._build_and_call(inputs, *args, **kwargs)
                if (mask := mask_of(inputs)) is not None:
                    pass_mask_on(layer, inputs, outputs, mask)
        _collect(GraphKeys.UPDATE_OPS, layer.updates)
        return outputs


class _WithoutScopes(Keeper):
    def call(self, layer: Any, inputs: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if kwargs.pop("scope", None) is not None:
            raise ValueError("A Keras-style layer takes no `scope`.")
        return super().call(layer, inputs, args, kwargs)


def _with_partitioner_last(add_weight: Any) -> Any:
    given = dict(inspect.signature(add_weight).parameters)
    given |= {name: parameter(name) for name in ("name", "shape")}
    last = [given.pop(name) for name in ("partitioner", KWARGS.name)]
    return taking([*given.values(), *last], add_weight, "add_weight")


class Layer(base.Layer):
    """A layer whose weights come from `get_variable`, in a scope chosen when it is first used.

    At the first call, `scope=` may name that scope. What its attributes hold is not its own.
    """

    _scope: VariableScope | None = None
    _reuse: Any = None
    #: That of the class is for new layers. Each keeps the one that it was made with.
    _keeper: Keeper = _InScopes()
    add_weight = _with_partitioner_last(base.Layer.add_weight)

    def __init__(
        self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        scope, self._reuse = kwargs.pop("_scope", None), kwargs.pop("_reuse", None)
        self._keeper = Layer._keeper
        if isinstance(self._keeper, _WithoutScopes) and (scope, self._reuse) != (None, None):
            raise ValueError("A Keras-style layer takes no scope or reuse: call it again to share.")
        if name:
            self._base_name = name.name if isinstance(name, VariableScope) else name
        super().__init__(trainable, name if isinstance(name, str) else None, dtype, **kwargs)
        if scope:
            with variable_scope(scope) as self._scope:
                pass

    @cached_property
    def _base_name(self) -> str:
        return snake_case(type(self).__name__)

    def _default_name(self) -> str:
        key, counts = self._base_name, default_store().layer_names
        counts[key] += 1
        return f"{self._base_name}_{counts[key]}"

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"Layer {self.name} has no scope until it is called or has a weight.")
        return self._scope.name

    def _set_scope(self, scope: Any = None) -> VariableScope:
        if self._scope is None:
            if scope is None and self._reuse:
                scope = self._base_name
            with variable_scope(scope, self._base_name) as self._scope:
                pass
        return self._scope

    def _track(self, variables: list[Any]) -> None:
        """Its weights are those of `add_weight` alone."""

    def _inner_layers(self) -> list[base.Layer]:
        return []

    def _build_within(self, owner: base.Layer, input_shape: Any) -> None:
        """It waits for its first call, which chooses its scope."""

    def compute_output_shape(self, input_shape: Any) -> Any:
        if not self._keeps_shape:  # a trial call would take names in the variable scope
            raise NotImplementedError(f"{type(self).__name__} must define compute_output_shape.")
        return super().compute_output_shape(input_shape)


def set_keras_style() -> None:
    """Layers made from now on ignore variable scopes and collections, as Keras layers do."""
    Layer._keeper = _WithoutScopes()


@contextlib.contextmanager
def keras_style_scope() -> Iterator[None]:
    """`set_keras_style`, for the layers made inside."""
    before = Layer._keeper
    set_keras_style()
    try:
        yield
    finally:
        Layer._keeper = before
