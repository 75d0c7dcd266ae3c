"""Making variables under an `arg_scope`, and finding them by name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.device_spec import DeviceSpec
from headrace.graph import GraphKeys, scopes
from headrace.lib.contrib.framework.arg_scopes import add_arg_scope
from headrace.lib.signatures import like
from headrace.lib.train.step_counter import assert_global_step, get_global_step
from headrace.lib.variables import (
    Variable,
    VariableAggregation,
    VariableScope,
    VariableSynchronization,
    get_variable,
    get_variable_scope,
)


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = True,
    collections: Any = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: bool | None = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """`get_variable` on `device`. A `custom_getter` is called in its place."""
    options = dict(locals())
    del options["name"], options["device"], options["custom_getter"]
    keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else collections
    options["collections"] = list(dict.fromkeys(keys))
    with scopes.device(device or ""):
        if custom_getter is None:
            return get_variable(name, **options)
        return custom_getter(name, reuse=get_variable_scope().reuse, **options)


@add_arg_scope
@like(variable, dtype=dtypes.float32)
def model_variable(collections: Any, **given: Any) -> Any:
    """A global variable that is in `MODEL_VARIABLES` too."""
    collections = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return variable(collections=collections, **given)


def local_variable(
    initial_value: Any,
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Any:
    """An untrained variable that checkpoints leave out."""
    return Variable(**locals(), trainable=False, collections=[GraphKeys.LOCAL_VARIABLES])


@like(local_variable)
def global_variable(**given: Any) -> Any:
    """An untrained variable that checkpoints keep."""
    return Variable(**given, trainable=False)


def add_model_variable(var: Any) -> None:
    """Counts a variable among the model's."""
    if var not in scopes.get_collection_ref(GraphKeys.MODEL_VARIABLES):
        scopes.add_to_collection(GraphKeys.MODEL_VARIABLES, var)


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Any]:
    """The variables whose names start with `scope` and end with `suffix`, both patterns."""
    if isinstance(scope, VariableScope):
        scope = scope.name
    if suffix is not None:
        scope = f"{scope or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return scopes.get_collection(collection, scope)


def get_model_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    """The model's variables, filtered by scope and suffix."""
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    """The local variables, filtered by scope and suffix."""
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    """The trainable variables, filtered by scope and suffix."""
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    """The variables whose names end like this."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    """The variables that were given this name, in any scope below `scope`."""
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_unique_variable(var_op_name: str) -> Any:
    """The variable whose op has just this name."""
    if not (candidates := get_variables(var_op_name)):
        raise ValueError(f"Couldn't find variable {var_op_name}")
    for candidate in candidates:
        if candidate.op.name == var_op_name:
            return candidate
    names = [candidate.op.name for candidate in candidates]
    raise ValueError(f"Variable {var_op_name} does not uniquely identify a variable of {names}")


def get_variables_to_restore(include: Any = None, exclude: Any = None) -> list[Any]:
    """The variables of the scopes in `include`, or all, less those of the scopes in `exclude`."""

    def within(name: str, patterns: Any) -> list[Any]:
        if not isinstance(patterns, list | tuple):
            raise TypeError(f"{name} is provided but is not a list or a tuple: {patterns!r}.")
        return [var for pattern in patterns for var in get_variables(pattern)]

    chosen = get_variables() if include is None else within("include", include)
    left_out = set() if exclude is None else set(within("exclude", exclude))
    return [var for var in chosen if var not in left_out]


def get_variable_full_name(var: Any) -> str:
    """The name in a checkpoint: for a part of a partitioned variable, that of the whole."""
    part = getattr(var, "_save_slice_info", None)
    return part.full_name if part else var.op.name


def filter_variables(
    var_list: Iterable[Any],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Any]:
    """Those whose names match a pattern to include, and none to exclude."""
    find = re.search if reg_search else re.match
    return [
        var
        for var in var_list
        if (include_patterns is None or any(find(p, var.name) for p in include_patterns))
        and not any(find(p, var.name) for p in exclude_patterns or ())
    ]


def assert_or_get_global_step(graph: Any = None, global_step_tensor: Any = None) -> Any:
    """The given step counter after a check, or else the graph's."""
    if global_step_tensor is None:
        return get_global_step(graph)
    assert_global_step(global_step_tensor)
    return global_step_tensor


class VariableDeviceChooser:
    """A device function that deals variables out to `num_tasks` tasks in turn."""

    def __init__(
        self,
        num_tasks: int = 0,
        job_name: str = "ps",
        device_type: str = "CPU",
        device_index: int = 0,
        replica: int | None = None,
    ) -> None:
        self._num_tasks, self._job_name, self._dealt = num_tasks, job_name, 0
        self._device: Any = {
            "replica": replica,
            "device_type": device_type,
            "device_index": device_index,
        }

    def __call__(self, op: Any) -> str:
        if not self._num_tasks:
            return DeviceSpec(**self._device).to_string()
        task, self._dealt = self._dealt % self._num_tasks, self._dealt + 1
        return DeviceSpec(job=self._job_name, task=task, **self._device).to_string()
