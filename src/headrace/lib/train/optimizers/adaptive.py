"""Optimizers that scale each weight's step by the size of its past gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import Operation, Tensor
from headrace.lib.train.optimizers.base import Optimizer, cast_like
from headrace.ops import math
from headrace.ops.updates import formulas


def _positive(name: str, value: float) -> float:
    if value <= 0:
        raise ValueError(f"{name} must be positive: {value}")
    return value


def _not_negative(name: str, value: float) -> float:
    if value < 0:
        raise ValueError(f"{name} {value:f} needs to be positive or zero")
    return value


class AdagradOptimizer(Optimizer):
    """Divides the gradient by the root of the sum of its squares so far."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = _positive(
            "initial_accumulator_value", initial_accumulator_value
        )

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        for var in var_list:
            self._filled_slot(var, self._initial_accumulator_value, "accumulator", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        inputs = [*cast_like(var, self._learning_rate_tensor), grad]
        return self._apply_formula(formulas.adagrad, var, ["accumulator"], inputs, indices)


class ProximalAdagradOptimizer(Optimizer):
    """Adagrad, each step followed by the shrinkage of L1 and L2 penalties."""

    _create_slots: Any = AdagradOptimizer._create_slots
    _prepare: Any = AdagradOptimizer._prepare
    _learning_rate_tensor: Tensor

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = _positive(
            "initial_accumulator_value", initial_accumulator_value
        )
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        l1, l2 = self._l1_regularization_strength, self._l2_regularization_strength
        inputs = [*cast_like(var, self._learning_rate_tensor, l1, l2), grad]
        return self._apply_formula(formulas.proximal_adagrad, var, ["accumulator"], inputs, indices)


class AdagradDAOptimizer(Optimizer):
    """Adagrad by dual averaging, which makes linear models sparse."""

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._global_step = global_step
        self._initial_gradient_squared_accumulator_value = _positive(
            "initial_gradient_squared_accumulator_value", initial_gradient_squared_accumulator_value
        )
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        squares = self._initial_gradient_squared_accumulator_value
        for var in var_list:
            self._zeros_slot(var, "gradient_accumulator", self._name)
            self._filled_slot(var, squares, "gradient_squared_accumulator", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._global_step_on_worker = math.cast(self._global_step, dtypes.int64) + 1

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        l1, l2 = self._l1_regularization_strength, self._l2_regularization_strength
        settings = cast_like(var, self._learning_rate_tensor, l1, l2)
        names = ["gradient_accumulator", "gradient_squared_accumulator"]
        inputs = [grad, *settings, self._global_step_on_worker]
        return self._apply_formula(formulas.adagrad_da, var, names, inputs, indices)


class AdadeltaOptimizer(Optimizer):
    """Scales the gradient by the ratio of recent steps to recent gradients (Zeiler, 2012)."""

    _zero_slots = ("accum", "accum_update")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._rho = rho
        self._epsilon = epsilon

    def _prepare(self) -> None:
        self._lr_t = self._setting(self._lr, "lr")
        self._rho_t = self._setting(self._rho, "rho")
        self._epsilon_t = self._setting(self._epsilon, "epsilon")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        inputs = [*cast_like(var, self._lr_t, self._rho_t, self._epsilon_t), grad]
        return self._apply_formula(
            formulas.adadelta, var, ["accum", "accum_update"], inputs, indices
        )


class RMSPropOptimizer(Optimizer):
    """Divides the gradient by the root of its average square or, if `centered`, its variance."""

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._decay = decay
        self._momentum = momentum
        self._epsilon = epsilon
        self._centered = centered

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        for var in var_list:
            self._filled_slot(var, 1, "rms", self._name)
            if self._centered:
                self._zeros_slot(var, "mg", self._name)
            self._zeros_slot(var, "momentum", self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._decay_tensor = self._setting(self._decay, "decay")
        self._momentum_tensor = self._setting(self._momentum, "momentum")
        self._epsilon_tensor = self._setting(self._epsilon, "epsilon")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        rates = self._learning_rate_tensor, self._decay_tensor, self._momentum_tensor
        inputs = [*cast_like(var, *rates, self._epsilon_tensor), grad]
        if self._centered:
            names = ["mg", "rms", "momentum"]
            return self._apply_formula(formulas.centered_rms_prop, var, names, inputs, indices)
        return self._apply_formula(formulas.rms_prop, var, ["rms", "momentum"], inputs, indices)


class FtrlOptimizer(Optimizer):
    """Follow the regularized leader (McMahan and others, 2013)."""

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        super().__init__(use_locking, name)
        if learning_rate_power > 0:
            raise ValueError(
                f"learning_rate_power {learning_rate_power:f} needs to be negative or zero"
            )
        self._learning_rate = learning_rate
        self._learning_rate_power = learning_rate_power
        self._initial_accumulator_value = _not_negative(
            "initial_accumulator_value", initial_accumulator_value
        )
        self._l1_regularization_strength = _not_negative(
            "l1_regularization_strength", l1_regularization_strength
        )
        self._l2_regularization_strength = _not_negative(
            "l2_regularization_strength", l2_regularization_strength
        )
        self._l2_shrinkage_regularization_strength = _not_negative(
            "l2_shrinkage_regularization_strength", l2_shrinkage_regularization_strength
        )
        self._accum_name = accum_name
        self._linear_name = linear_name

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        start = self._initial_accumulator_value
        for var in var_list:
            self._filled_slot(var, start, "accum", self._accum_name or self._name)
            self._zeros_slot(var, "linear", self._linear_name or self._name)

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        update = formulas.ftrl
        penalties = [self._l1_regularization_strength, self._l2_regularization_strength]
        if self._l2_shrinkage_regularization_strength > 0:
            update = formulas.ftrl_v2
            penalties.append(self._l2_shrinkage_regularization_strength)
        settings = cast_like(var, self._learning_rate_tensor, *penalties, self._learning_rate_power)
        return self._apply_formula(update, var, ["accum", "linear"], [grad, *settings], indices)
