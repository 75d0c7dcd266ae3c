"""Variable scopes, and `get_variable`."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, convert_to_tensor, get_default_graph, name_scope
from headrace.graph.scopes import get_collection, graph_of
from headrace.lib.signatures import like
from headrace.lib.variables.sharing import AUTO_REUSE, accepts, find_or_create
from headrace.lib.variables.store import default_store
from headrace.lib.variables.variable import (
    VariableAggregation,
    VariableSynchronization,
    is_trainable,
)

Getter = Callable[..., Any]


class VariableScope:
    """A prefix for the names of variables, with defaults for `get_variable`."""

    def __init__(
        self,
        reuse: Any,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Getter | None = None,
        name_scope: str = "",
        dtype: Any = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        self._reuse, self._name, self.original_name_scope = reuse, name, name_scope
        self.initializer, self.regularizer, self.constraint = initializer, regularizer, constraint
        self.caching_device, self.partitioner = caching_device, partitioner
        self.custom_getter, self.dtype, self.use_resource = custom_getter, dtype, use_resource

    # Programs turn reuse off again by writing `scope._reuse`.
    @property
    def reuse(self) -> Any:
        return self._reuse

    @property
    def name(self) -> str:
        return self._name

    def reuse_variables(self) -> None:
        """From here on, `get_variable` finds variables and does not make them."""
        self._reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtype

    def set_use_resource(self, use_resource: bool | None) -> None:
        self.use_resource = use_resource

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def set_caching_device(self, caching_device: Any) -> None:
        self.caching_device = caching_device

    def set_partitioner(self, partitioner: Any) -> None:
        self.partitioner = partitioner

    def set_custom_getter(self, custom_getter: Getter | None) -> None:
        self.custom_getter = custom_getter

    def get_collection(self, name: str) -> list[Any]:
        """The items of a collection that are named under this scope."""
        return get_collection(name, self._full_name(""))

    def trainable_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def _full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


def get_variable_scope() -> VariableScope:
    """The innermost variable scope."""
    scopes = default_store().scopes
    if scopes.current is None:
        scopes.current = VariableScope(False)
    return scopes.current


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Getter | None = None,
    constraint: Any = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """The variable of this name in the current scope: a new one or, with reuse, the old one."""
    scope = get_variable_scope()
    if not isinstance(name, str):
        raise TypeError(f"The first argument of get_variable is the name, a string, not {name!r}.")
    if dtype is not None and initializer is not None and not callable(initializer):
        with name_scope(None):
            initializer = convert_to_tensor(initializer, preferred_dtype=dtype)
        if initializer.dtype.base_dtype is not dtypes.as_dtype(dtype).base_dtype:
            raise ValueError(
                f"Initializer type '{initializer.dtype.name}' and explicit dtype "
                f"'{dtypes.as_dtype(dtype).name}' don't match."
            )
    inheritable = {
        "dtype": dtype,
        "initializer": initializer,
        "regularizer": regularizer,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "use_resource": use_resource,
        "constraint": constraint,
        "custom_getter": custom_getter,
    }
    arguments = {key: getattr(scope, key) if v is None else v for key, v in inheritable.items()}
    arguments.update(
        name=scope._full_name(name),
        shape=shape,
        dtype=dtypes.as_dtype(arguments["dtype"]).base_dtype,
        reuse=scope.reuse,
        trainable=is_trainable(trainable, synchronization),
        collections=collections,
        validate_shape=validate_shape,
        synchronization=synchronization,
        aggregation=aggregation,
    )
    getter = arguments.pop("custom_getter")
    with name_scope(None):
        if getter is None:
            return find_or_create(**arguments)
        if not callable(getter):
            raise ValueError(f"Passed a custom_getter which is not callable: {getter}")
        if arguments["constraint"] is None and not accepts(getter, "constraint"):
            del arguments["constraint"]
        return getter(getter=find_or_create, **arguments)


@like(get_variable, trainable=False)
def get_local_variable(**given: Any) -> Any:
    """`get_variable` for a local variable, which is never trainable."""
    collections = [*(given["collections"] or ()), GraphKeys.LOCAL_VARIABLES]
    given.update(trainable=False, collections=collections)
    return get_variable(**given)


def no_regularizer(_: Any) -> None:
    """A regularizer that adds no loss, to override the scope's."""


def unique_scope_name(prefix: str) -> str:
    """`prefix`, numbered if a scope of that name was entered in the current one."""
    entered, name = default_store().scopes.entered, get_variable_scope()._full_name(prefix)
    if name not in entered:
        return prefix
    while f"{name}_{entered[name]}" in entered:
        entered[name] += 1
    return f"{prefix}_{entered[name]}"


def _chained(inner: Getter, outer: Getter | None) -> Getter:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


@contextlib.contextmanager
def entered_scope(
    target: str | VariableScope, op_prefix: str = "", reuse: Any = None, **defaults: Any
) -> Iterator[VariableScope]:
    """Enters a variable scope, by name or again, and leaves the name scope alone."""
    scopes, outer = default_store().scopes, get_variable_scope()
    if isinstance(target, str):
        scope = copy.copy(outer)
        scope._name, scope.original_name_scope = outer._full_name(target), op_prefix
    else:
        scope = copy.copy(target)
    scope._reuse = reuse or scope.reuse
    if (getter := defaults.pop("custom_getter", None)) is not None:
        scope.custom_getter = _chained(getter, scope.custom_getter)
    vars(scope).update({key: value for key, value in defaults.items() if value is not None})
    if scope.name not in scopes.entered:
        scopes.entered[scope.name], around = 1, scope.name
        while "/" in around:
            around = around.rpartition("/")[0]
            scopes.inside[around].add(scope.name)
    before = None if isinstance(target, str) else scopes.entered.copy()
    scopes.current = scope
    try:
        yield scope
    finally:
        # Default names start again at the next visit, so that it can reuse this one's variables.
        scopes.current = outer
        if before is not None:
            scopes.entered = before
        else:
            for name in scopes.inside.get(scope.name, ()):
                scopes.entered.pop(name, None)


class variable_scope:
    """Prefixes the names of variables and ops, and sets defaults for `get_variable`.

    A string opens a scope inside the current one, whose defaults and reuse it inherits. A
    `VariableScope` is entered again as it was. With None, `default_name` is made unique.
    """

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Getter | None = None,
        reuse: Any = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        if name_or_scope is None and default_name is None:
            raise TypeError("If default_name is None then name_or_scope is required")
        if not isinstance(name_or_scope, str | VariableScope | None):
            raise TypeError("VariableScope: name_or_scope must be a string or VariableScope.")
        if not (reuse is None or reuse is AUTO_REUSE or isinstance(reuse, bool)):
            raise ValueError("The reuse parameter must be True, False, None or tf.AUTO_REUSE.")
        if not isinstance(auxiliary_name_scope, bool):
            raise TypeError(f"auxiliary_name_scope must be a bool, not {auxiliary_name_scope!r}")
        self._target, self._default_name, self._values = name_or_scope, default_name, values
        self._names_ops, self._reuse = auxiliary_name_scope, reuse
        self._defaults = {
            "initializer": initializer,
            "regularizer": regularizer,
            "caching_device": caching_device,
            "partitioner": partitioner,
            "custom_getter": custom_getter,
            "dtype": dtype,
            "use_resource": use_resource,
            "constraint": constraint,
        }
        self._exits: list[tuple[VariableScope, contextlib.ExitStack]] = []

    def __enter__(self) -> VariableScope:
        target = self._target
        with contextlib.ExitStack() as stack:
            graph = graph_of(self._values or ())
            if graph is not get_default_graph():
                stack.enter_context(graph.as_default())
            op_name = (
                target.name.rpartition("/")[2] if isinstance(target, VariableScope) else target
            )
            if target is None:
                if self._reuse:
                    raise ValueError("reuse=True cannot be used without a name_or_scope")
                op_name = self._default_name or ""
                target = unique_scope_name(op_name)
            if op_name and self._names_ops:
                op_prefix = stack.enter_context(graph.name_scope(op_name))
            elif not op_name and self._names_ops:
                op_prefix = ""
            else:
                op_prefix = graph.scopes.name and graph.scopes.name + "/"
            scope = stack.enter_context(
                entered_scope(target, op_prefix, self._reuse, **self._defaults)
            )
            self._exits.append((scope, stack.pop_all()))
        return scope

    def __exit__(self, kind: object, *exception: object) -> None:
        scope, exits = self._exits[-1]
        if kind is None and get_variable_scope() is not scope:
            raise RuntimeError(
                f"Improper nesting of variable_scope: {scope.name!r} is left while "
                f"{get_variable_scope().name!r} is still open."
            )
        self._exits.pop()
        exits.close()


def variable_op_scope(
    values: Any,
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: Getter | None = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
) -> variable_scope:
    """`variable_scope`, with its earlier argument order."""
    return variable_scope(**locals())


def create_partitioned_variables(
    shape: Sequence[int],
    slicing: Sequence[int],
    initializer: Any,
    dtype: Any = dtypes.float32,
    trainable: bool = True,
    collections: Any = None,
    name: str | None = None,
    reuse: Any = None,
) -> list[Any]:
    """The parts of a variable of `shape`, of which `slicing` gives the number along each axis."""
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope:
        variable = find_or_create(
            scope.name,
            shape,
            dtype,
            initializer,
            scope.regularizer,
            scope.reuse,
            trainable,
            collections,
            scope.caching_device,
            partitioner=lambda **unused: slicing,
        )
    return list(variable)
