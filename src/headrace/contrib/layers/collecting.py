"""How contrib's layers name their variables, and which collections they fill."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from headrace.graph import GraphKeys
from headrace.graph.scopes import add_to_collection, add_to_collections, get_collection_ref
from headrace.layers.base import parts


def model_variable_getter(renames: Mapping[str, str]) -> Callable[..., Any]:
    """A custom getter that renames variables and puts them in `MODEL_VARIABLES`."""

    def get(getter: Callable[..., Any], name: str, collections: Any = None, **options: Any) -> Any:
        scope, slash, own_name = name.rpartition("/")
        keys = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
        return getter(scope + slash + renames.get(own_name, own_name), collections=keys, **options)

    return get


def collect_variable(variable: Any, collections: Any, role: str) -> None:
    """Add a variable to `collections`: a list, or a dict with a list for each role."""
    keys = collections.get(role) if isinstance(collections, dict) else collections
    for key in keys or ():
        for part in parts(variable):
            if part not in get_collection_ref(key):
                add_to_collection(key, part)


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    """Add `outputs` to `collections`, with `alias` among its `aliases`."""
    if collections:
        outputs.aliases = [*getattr(outputs, "aliases", ()), alias.removesuffix("/")]
        add_to_collections(collections, outputs)
    return outputs
