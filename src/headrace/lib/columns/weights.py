"""The variables of columns."""

from __future__ import annotations

import re
from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, get_default_graph
from headrace.lib.train.saving.initializing import init_from_checkpoint
from headrace.lib.variables import get_variable, variable_scope


def column_scope(name: str) -> variable_scope:
    """A new scope for a column. A feature's name may hold characters that a scope's cannot."""
    return variable_scope(None, re.sub(r"[^A-Za-z0-9_.\-/]", "_", name))


def model_collections(weight_collections: Any) -> list[str]:
    keys = [*(weight_collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return list(dict.fromkeys(keys))


def check_source(ckpt_to_load_from: Any, tensor_name_in_ckpt: str | None) -> None:
    if (ckpt_to_load_from is None) != (tensor_name_in_ckpt is None):
        raise ValueError("Must specify both `ckpt_to_load_from` and `tensor_name_in_ckpt` or none.")


def table(
    column: Any,
    name: str,
    shape: tuple[int, ...],
    initializer: Any,
    collections: Any,
    trainable: Any,
    shared_as: str | None = None,
) -> Any:
    """A column's variable. The graph's collection `shared_as` keeps it for other columns."""
    known = get_default_graph().get_collection_ref(shared_as) if shared_as else []
    if known:
        if len(known) > 1 or known[0].get_shape() != shape:
            raise ValueError(
                f"Shared embedding collection {shared_as} contains {known}, not one variable of "
                f"shape {shape}. Choose another name for the shared embedding."
            )
        return known[0]
    variable = get_variable(
        name,
        shape,
        dtypes.float32,
        initializer,
        trainable=trainable is not False and getattr(column, "trainable", True),
        collections=collections,
    )
    if getattr(column, "ckpt_to_load_from", None) is not None:
        init_from_checkpoint(column.ckpt_to_load_from, {column.tensor_name_in_ckpt: variable})
    known.append(variable)
    return variable
