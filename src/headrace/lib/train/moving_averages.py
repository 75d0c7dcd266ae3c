"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from headrace.base import dtypes
from headrace.graph import (
    GraphKeys,
    Operation,
    Tensor,
    colocate_with,
    convert_to_tensor,
    get_default_graph,
    init_scope,
    name_scope,
    scopes,
)
from headrace.lib import variables
from headrace.lib.train import slots
from headrace.ops import basics, math, state


def assign_moving_average(
    variable: Any, value: Any, decay: Any, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    """Move `variable` a fraction `1 - decay` of the way to `value`, and give the result.

    `zero_debias` corrects for having started at zero, as Adam does, with two more variables.
    """
    with name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        rate = math.cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype.base_dtype)
        with colocate_with(variable):
            if zero_debias:
                return _assign_debiased(variable, value, rate)
            return state.assign_sub(variable, (variable - value) * rate, name=scope)


def _assign_debiased(variable: Any, value: Any, rate: Tensor) -> Tensor:
    with variables.variable_scope(variable.op.name, values=[variable, value, rate]):
        biased = _zeros(_unused_name("biased"), variable.shape, variable.dtype)
        steps = _zeros(_unused_name("local_step"), [], variable.dtype)
        average = state.assign_sub(biased, (biased - value) * rate)
        weight = 1 - (1 - rate) ** state.assign_add(steps, 1)
        return state.assign(variable, average / weight, name=get_default_graph().scopes.name + "/")


def _zeros(name: str, shape: Any, dtype: Any, collections: Any = None) -> Any:
    return variables.get_variable(
        name,
        shape,
        dtype.base_dtype,
        variables.initializers.Zeros(),
        trainable=False,
        collections=collections,
    )


def _unused_name(name: str) -> str:
    """`name`, numbered if the variable scope has it and is not reusing."""
    scope = variables.get_variable_scope()
    if scope.reuse:
        return name
    taken = {variable.op.name for variable in scope.global_variables()}
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(free for free in candidates if f"{scope.name}/{free}" not in taken)


def weighted_moving_average(
    value: Any,
    decay: Any,
    weight: Any,
    truediv: bool = True,
    collections: Any = None,
    name: str | None = None,
) -> Tensor:
    """The moving average of `value * weight` over that of `weight`. Running it updates both."""
    with variables.variable_scope(name, "WeightedMovingAvg", [value, weight, decay]) as scope:
        products = _zeros("value_x_weight", value.shape, value.dtype, collections)
        weights = _zeros("weight", weight.shape, weight.dtype, collections)
        return (math.truediv if truediv else math.div)(
            assign_moving_average(products, value * weight, decay, zero_debias=False),
            assign_moving_average(weights, weight, decay, zero_debias=False),
            name=scope.name,
        )


class ExponentialMovingAverage:
    """Keeps a shadow of each variable or tensor that follows it slowly.

    With `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`.
    `zero_debias` applies to the averages of tensors, which start at zero.
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self._name = name
        self._averages: dict[Any, Any] = {}

    @property
    def name(self) -> str:
        return self._name

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """An op that updates the averages of `var_list`, by default the trainable variables."""
        followed = list(variables.trainable_variables() if var_list is None else var_list)
        for var in followed:
            if not var.dtype.is_floating:
                raise TypeError(f"The variables must be half, float, or double: {var.name}")
            if var not in self._averages:
                with init_scope():
                    self._averages[var] = self._shadow(var)
        with name_scope(self.name) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                count = math.cast(self._num_updates, dtypes.float32, name="num_updates")
                decay = math.minimum(decay, math.cast((1 + count) / (10 + count), decay.dtype))
            steps = [
                assign_moving_average(
                    self._averages[var],
                    var,
                    decay,
                    zero_debias=self._zero_debias and not isinstance(var, variables.Variable),
                )
                for var in followed
            ]
            return basics.group(*steps, name=scope)

    def _shadow(self, var: Any) -> Any:
        if not isinstance(var, variables.Variable):
            return slots.create_zeros_slot(var, self.name, colocate_with_primary=var.dtype.is_ref)
        scopes.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
        return slots.create_slot(var, var.initialized_value(), self.name)

    def average(self, var: Any) -> Any:
        """The variable that holds the average of `var`, or None."""
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        """The name that the average of `var` has, or would have, in a checkpoint."""
        if var in self._averages:
            return self._averages[var].op.name
        return get_default_graph().unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Any] | None = None
    ) -> dict[str, Any]:
        """A map for `Saver` that loads these variables from their averages, and others as usual."""
        if moving_avg_variables is None:
            moving_avg_variables = variables.trainable_variables()
            moving_avg_variables += scopes.get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES)
        averaged = dict.fromkeys(moving_avg_variables)
        names = {self.average_name(var): var for var in averaged}
        for var in variables.global_variables():
            if var not in averaged:
                names.setdefault(var.op.name, var)
        return names
