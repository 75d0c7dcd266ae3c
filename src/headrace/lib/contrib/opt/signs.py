"""Steps that grow where the gradient agrees with its average (Bello and others, 2017)."""

from __future__ import annotations

import math
from typing import Any

from headrace.graph import Operation, Tensor, convert_to_tensor
from headrace.lib.train.optimizers.base import Optimizer, cast_like
from headrace.ops.updates import formulas


class AddSignOptimizer(Optimizer):
    """Scales the gradient by `alpha` plus the agreement, which is 1 or -1.

    `sign_decay_fn` takes the global step, and weighs the agreement.
    """

    _zero_slots = ("m",)

    def __init__(
        self,
        learning_rate: Any = 0.1,
        alpha: Any = 1.0,
        beta: Any = 0.9,
        sign_decay_fn: Any = None,
        use_locking: bool = False,
        name: str = "AddSignOptimizer",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta, self._sign_decay_fn = learning_rate, beta, sign_decay_fn
        self._rule, self._offset = formulas.add_sign, alpha

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None
    ) -> Operation:
        self._sign_decay = self._sign_decay_fn(global_step) if self._sign_decay_fn else 1.0
        return Optimizer.apply_gradients(self, grads_and_vars, global_step, name)

    def _update_variable(self, grad: Any, var: Any) -> Any:
        # The average of every row decays, so a sparse gradient saves nothing.
        return Optimizer._update_variable(self, convert_to_tensor(grad), var)

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        settings = cast_like(var, self._lr, self._offset, self._sign_decay, self._beta)
        return self._apply_formula(self._rule, var, ["m"], [*settings, grad], None)


class PowerSignOptimizer(Optimizer):
    """Scales the gradient by `base` to the power of the agreement, which is 1 or -1."""

    _zero_slots = ("m",)
    apply_gradients: Any = AddSignOptimizer.apply_gradients
    _update_variable: Any = AddSignOptimizer._update_variable
    _update: Any = AddSignOptimizer._update

    def __init__(
        self,
        learning_rate: Any = 0.1,
        base: float = math.e,
        beta: Any = 0.9,
        sign_decay_fn: Any = None,
        use_locking: bool = False,
        name: str = "PowerSignOptimizer",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta, self._sign_decay_fn = learning_rate, beta, sign_decay_fn
        self._rule, self._offset = formulas.power_sign, math.log(base)
