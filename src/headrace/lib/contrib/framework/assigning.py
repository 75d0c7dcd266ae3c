"""Giving variables values from arrays or from a checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from headrace.base import logging
from headrace.graph import GraphKeys, Operation, scopes
from headrace.lib.contrib.framework.variables import get_variable_full_name
from headrace.lib.train.saving import reading
from headrace.lib.train.saving.initializing import init_from_checkpoint as _init_from_checkpoint
from headrace.lib.train.saving.saver import Saver
from headrace.ops import basics

#: An op, and the feeds to run it with.
Assignment = tuple[Operation, dict[Any, Any]]


def _assignment(pairs: list[tuple[Any, Any]]) -> Assignment:
    feeds, assigns = {}, []
    for var, value in pairs:
        slot = basics.placeholder(var.dtype.base_dtype, var.shape, f"placeholder/{var.op.name}")
        feeds[slot] = np.reshape(value, var.shape.as_list())
        assigns.append(var.assign(slot))
    return basics.group(*assigns), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> Assignment:
    """An op and its feeds, which give each named variable its array."""
    pairs = []
    for name, value in var_names_to_values.items():
        found = scopes.get_collection(GraphKeys.GLOBAL_VARIABLES, name)
        found = [var for var in found if name in (var.name, var.op.name)] or found
        if not found:
            raise ValueError(f"Variable {name} wasn't found")
        if len(found) > 1:
            raise ValueError(f"Variable {name} doesn't uniquely identify a variable: {found}")
        pairs.append((found[0], value))
    return _assignment(pairs)


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    """A function of a session, which gives these values to the named variables."""
    op, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feeds)


def _by_saved_name(var_list: Any) -> dict[str, list[Any]]:
    if isinstance(var_list, Mapping):
        return {k: list(v) if isinstance(v, list | tuple) else [v] for k, v in var_list.items()}
    grouped: dict[str, list[Any]] = {}
    for var in var_list:
        grouped.setdefault(get_variable_full_name(var), []).append(var)
    return grouped


def _is_saved(reader: reading.CheckpointReader, name: str, model_path: str) -> bool:
    if not (is_saved := reader.has_tensor(name)):
        logging.warning("Variable %s missing in checkpoint %s", name, model_path)
    return is_saved


def assign_from_checkpoint(
    model_path: str, var_list: Any, ignore_missing_vars: bool = False
) -> Assignment:
    """An op and its feeds, which restore a list of variables or a dict from saved names to them."""
    reader, pairs = reading.CheckpointReader(model_path), []
    for name, variables in _by_saved_name(var_list).items():
        if not ignore_missing_vars and not reader.has_tensor(name):
            raise ValueError(
                f"Checkpoint is missing variable [{name}]. Leave it out of var_list, or pass "
                "ignore_missing_vars=True."
            )
        if not _is_saved(reader, name, model_path):
            continue
        whole = reader.get_tensor(name)
        for var in variables:
            value = whole
            if part := getattr(var, "_save_slice_info", None):
                spans = zip(part.var_offset, part.var_shape, strict=True)
                value = whole[tuple(slice(start, start + size) for start, size in spans)]
            if var.shape != np.shape(value):
                raise ValueError(
                    f"Total size of new array must be unchanged for {name}: the checkpoint has "
                    f"shape {np.shape(value)}, and the variable {var.shape}."
                )
            pairs.append((var, value))
    return _assignment(pairs)


def assign_from_checkpoint_fn(
    model_path: str,
    var_list: Any,
    ignore_missing_vars: bool = False,
    reshape_variables: bool = False,
) -> Callable[[Any], None] | None:
    """A function of a session that restores the variables, or None if none of them is saved."""
    if not var_list:
        raise ValueError("var_list cannot be empty")
    if ignore_missing_vars:
        reader = reading.CheckpointReader(model_path)
        var_list = {
            name: group[0] if len(group) == 1 else group
            for name, group in _by_saved_name(var_list).items()
            if _is_saved(reader, name, model_path)
        }
        if not var_list:
            logging.warning("No Variables to restore")
            return None
    saver = Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)


# The core's functions, with contrib's names for their arguments


def load_checkpoint(filepattern: Any) -> reading.CheckpointReader:
    """A reader of a checkpoint, or of the latest one in a directory."""
    return reading.load_checkpoint(filepattern)


def load_variable(checkpoint_dir: Any, name: str) -> Any:
    """The value of one variable in a checkpoint."""
    return reading.load_variable(checkpoint_dir, name)


def list_variables(checkpoint_dir: Any) -> Any:
    """The `(name, shape)` of each variable in a checkpoint."""
    return reading.list_variables(checkpoint_dir)


def init_from_checkpoint(checkpoint_dir: Any, assignment_map: Any) -> None:
    """Makes variables take their initial values from a checkpoint."""
    _init_from_checkpoint(checkpoint_dir, assignment_map)
