"""`tf.layers.Layer`: a layer that lives in a variable scope and fills the graph's collections."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from headrace.base import nest
from headrace.graph import GraphKeys, Tensor, init_scope, name_scope
from headrace.graph.scopes import graph_of
from headrace.lib.layers.base import BaseLayer, parts, snake_case
from headrace.lib.variables import VariableScope, get_variable, variable_scope
from headrace.lib.variables.store import default_store, outermost_graph

_keras_style = False


def set_keras_style() -> None:
    """Layers made from now on ignore variable scopes and collections, as Keras layers do."""
    global _keras_style
    _keras_style = True


@contextlib.contextmanager
def keras_style_scope() -> Iterator[None]:
    """`set_keras_style`, for the layers made inside."""
    global _keras_style
    before, _keras_style = _keras_style, True
    try:
        yield
    finally:
        _keras_style = before


def _collect(key: str, items: Iterable[Any]) -> None:
    for item in items:
        if item not in item.graph.get_collection_ref(key):
            item.graph.add_to_collection(key, item)


class Layer(BaseLayer):
    """A layer whose weights come from `get_variable`, in a scope chosen when it is first used."""

    _scope: VariableScope | None = None
    _reuse: Any = None
    _keras_style = False

    def __init__(
        self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        scope, self._reuse = kwargs.pop("_scope", None), kwargs.pop("_reuse", None)
        self._keras_style = _keras_style or self._keras_style
        if self._keras_style and (scope is not None or self._reuse is not None):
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

    def _naming_ops(self) -> contextlib.AbstractContextManager[Any]:
        return name_scope(self._set_scope().original_name_scope)

    def _in_scope(self) -> variable_scope:
        reuse = self.built or self._reuse
        return variable_scope(self._set_scope(), reuse=reuse, auxiliary_name_scope=False)

    def _variable(self, name: str, **options: Any) -> tuple[Any, bool]:
        if self._keras_style:
            return super()._variable(name, **options)
        older_ops = outermost_graph().version
        with self._in_scope(), self._naming_ops():
            variable = get_variable(name, **options)
        return variable, parts(variable)[0].op._id > older_ops

    def _add_penalty(self, penalty: Callable[[], Tensor | None]) -> None:
        super()._add_penalty(penalty)
        if not self._keras_style:
            with init_scope(), self._naming_ops():
                if (loss := penalty()) is not None:
                    _collect(GraphKeys.REGULARIZATION_LOSSES, [loss])

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Add losses, to the `REGULARIZATION_LOSSES` collection too."""
        count = len(self._effects)
        super().add_loss(losses, inputs)
        if not self._keras_style:
            _collect(GraphKeys.REGULARIZATION_LOSSES, list(self._effects)[count:])

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Call the layer. At the first call, `scope=` may name its variable scope."""
        scope = kwargs.pop("scope", None)
        if self._keras_style:
            if scope is not None:
                raise ValueError("A Keras-style layer takes no `scope`.")
            return super().__call__(inputs, *args, **kwargs)
        with graph_of(nest.flatten(inputs)).as_default():
            self._set_scope(scope)
            with self._in_scope() as scope, self._naming_ops():
                if "scope" in inspect.signature(self.call).parameters:
                    kwargs["scope"] = scope
                outputs = self._build_and_call(inputs, *args, **kwargs)
        _collect(GraphKeys.UPDATE_OPS, self.updates)
        return outputs


def as_function(layer_class: type[Layer]) -> Callable[..., Any]:
    """The function that makes a layer and calls it: `dense(inputs, ...)` for `Dense(...)`.

    A layer with weights takes `reuse` too, and its `name` is then its scope.
    """
    *options, _ = inspect.signature(layer_class).parameters.values()
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    if any(option.name == "trainable" for option in options):
        options.append(inspect.Parameter("reuse", kind, default=None))
    signature = inspect.Signature([inspect.Parameter("inputs", kind), *options])
    name = snake_case(layer_class.__name__)

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        inputs = given.pop("inputs")
        if "reuse" in signature.parameters:
            given.update(_reuse=given.pop("reuse", None), _scope=given.get("name"))
        with graph_of([inputs]).as_default():
            return layer_class(**given)(inputs)

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = layer_class.__module__, layer_class.__doc__
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
