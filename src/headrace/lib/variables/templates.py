"""Templates: functions that make their variables once, and share them in later calls."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from headrace.graph import GraphKeys
from headrace.graph.scopes import get_collection
from headrace.lib.variables import scopes
from headrace.lib.variables.collections import trainable_variables


class Template:
    """What `make_template` gives."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: scopes.Getter | None = None,
    ) -> None:
        if name is None:
            raise ValueError("name cannot be None.")
        self.name, self.func = name, func
        self.variable_scope: scopes.VariableScope | None = None
        self._unique_name, self._custom_getter = unique_name, custom_getter
        self._was_called = False
        if create_scope_now:
            scope_name = unique_name or scopes.unique_scope_name(name)
            with scopes.entered_scope(scope_name, scope_name, custom_getter=custom_getter) as scope:
                self.variable_scope = scope

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        reuse = self._was_called
        if self.variable_scope is None:
            context = scopes.variable_scope(
                self._unique_name, self.name, custom_getter=self._custom_getter
            )
        else:
            context = scopes.variable_scope(self.variable_scope, reuse=reuse)
        with context as scope:
            self.variable_scope = self.variable_scope or scope
            count = len(trainable_variables())
            result = self.func(*args, **kwargs)
            self._was_called = True
            if reuse and (new := trainable_variables()[count:]):
                raise ValueError(
                    "Trainable variable created when calling a template after the first time: "
                    f"{new}. Make it with tf.get_variable, which shares, not with tf.Variable."
                )
        return result

    @property
    def var_scope(self) -> scopes.VariableScope | None:
        return self.variable_scope

    @property
    def variable_scope_name(self) -> str | None:
        """The scope's name with its closing slash, once there is a scope."""
        if self.variable_scope is None:
            return None
        name = self.variable_scope.name
        return name and name.removesuffix("/") + "/"

    def _collection(self, key: str) -> list[Any]:
        return get_collection(key, self.variable_scope_name) if self._was_called else []

    @property
    def global_variables(self) -> list[Any]:
        return self._collection(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Any]:
        return self._collection(GraphKeys.LOCAL_VARIABLES)

    @property
    def trainable_variables(self) -> list[Any]:
        return self._collection(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Any]:
        trainable = set(self.trainable_variables)
        return [variable for variable in self.global_variables if variable not in trainable]

    @property
    def variables(self) -> list[Any]:
        return self.global_variables + self.local_variables

    weights, trainable_weights = variables, trainable_variables
    non_trainable_weights = non_trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: scopes.Getter | None = None,
    **kwargs: Any,
) -> Template:
    """`func_` with `kwargs` bound, whose `get_variable` calls share across all of its calls."""
    function = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, function, create_scope_now_, unique_name_, custom_getter_)
