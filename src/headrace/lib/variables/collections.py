"""The standard collections of variables, and the ops that initialize and check them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, Operation, Tensor, constant, name_scope
from headrace.graph.scopes import get_collection
from headrace.ops import array, math, state
from headrace.ops.basics import group, no_op


def global_variables(scope: str | None = None) -> list[Any]:
    """The variables that a `Saver` stores. `scope` is a pattern for the start of their names."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    """The variables that belong to one process and are not saved, such as those of metrics."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    """The variables that optimizers update by default."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    """The variables that were marked as parts of the model."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Any]:
    """The variables of which moving averages are kept."""
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def all_variables() -> list[Any]:
    """The earlier name of `global_variables`."""
    return global_variables()


def variables_initializer(var_list: Iterable[Any], name: str = "init") -> Operation:
    """An op that gives each of the variables its initial value."""
    initializers = [variable.initializer for variable in var_list or ()]
    return group(initializers, name=name) if initializers else no_op(name)


def global_variables_initializer() -> Operation:
    """An op that initializes the global variables that exist now."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """An op that initializes the local variables that exist now."""
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """An op that runs the `TABLE_INITIALIZERS` collection."""
    initializers = get_collection(GraphKeys.TABLE_INITIALIZERS)
    return group(initializers, name=name) if initializers else no_op(name)


def is_variable_initialized(variable: Any) -> Tensor:
    """Whether the variable has a value."""
    if state.is_ref(variable):
        return state.IsVariableInitialized(variable)
    return variable.is_initialized()


def _or_all(var_list: Iterable[Any] | None) -> list[Any]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


def report_uninitialized_variables(
    var_list: Iterable[Any] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of the variables that have no value; by default, of the global and local ones."""
    variables = _or_all(var_list)
    with name_scope(name, values=variables):
        if not variables:
            return constant([], dtypes.string)
        unset = math.logical_not(array.stack([is_variable_initialized(v) for v in variables]))
        return array.boolean_mask(constant([v.op.name for v in variables]), unset)


def assert_variables_initialized(var_list: Iterable[Any] | None = None) -> Tensor | None:
    """A tensor that raises FailedPreconditionError if a variable has no value."""
    ranks = [array.Rank(variable) for variable in _or_all(var_list)]
    if len(ranks) > 1:
        return array.stack(ranks)
    return ranks[0] if ranks else None
