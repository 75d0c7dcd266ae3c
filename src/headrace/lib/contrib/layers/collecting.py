"""How contrib's layers name their variables, and which collections they fill."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from headrace.graph import Tensor
from headrace.graph.scopes import add_to_collection, add_to_collections, get_collection_ref
from headrace.lib.contrib.framework.variables import model_variable
from headrace.lib.variables.partitioned import parts

_MODEL_VARIABLE_OPTIONS = (
    "shape", "dtype", "initializer", "regularizer", "trainable", "collections", "caching_device",
    "partitioner", "use_resource", "synchronization", "aggregation",
)  # fmt: skip


def model_variable_getter(renames: Mapping[str, str]) -> Callable[..., Any]:
    """A custom getter that renames variables and makes them by `model_variable`.

    An `arg_scope` on that function, such as a device, then reaches the layer's weights.
    """

    def get(getter: Callable[..., Any], name: str, **options: Any) -> Any:
        scope, slash, own_name = name.rpartition("/")
        shared = {key: options.pop(key) for key in _MODEL_VARIABLE_OPTIONS if key in options}
        return model_variable(
            scope + slash + renames.get(own_name, own_name),
            custom_getter=lambda name, **changed: getter(name, **{**changed, **options}),
            **shared,
        )

    return get


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    """The collections for one role, from a list for all roles or a dict with a list for each."""
    is_by_role = isinstance(variables_collections, dict)
    return variables_collections.get(name) if is_by_role else variables_collections


def collect_variable(variable: Any, collections: Any, role: str) -> None:
    for key in get_variable_collections(collections, role) or ():
        for part in () if variable is None else parts(variable):
            if part not in get_collection_ref(key):
                add_to_collection(key, part)


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    """Gives a tensor one more name to be collected under."""
    tensor.aliases = [*getattr(tensor, "aliases", ()), alias.removesuffix("/")]
    return tensor


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    """Add `outputs` to `collections`, with `alias` among its `aliases`."""
    if collections:
        add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def finish(
    outputs: Tensor,
    alias: str,
    collections: Any,
    activation_fn: Any,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
) -> Tensor:
    """How every layer with weights ends: normalize, activate, collect."""
    if normalizer_fn is not None:
        outputs = normalizer_fn(outputs, **normalizer_params or {})
    if activation_fn is not None:
        outputs = activation_fn(outputs)
    return collect_named_outputs(collections, alias, outputs)
