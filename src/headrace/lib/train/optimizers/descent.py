"""Optimizers that give every weight the same learning rate."""

from __future__ import annotations

from typing import Any

from headrace.graph import IndexedSlices, Operation, Tensor
from headrace.lib.train.optimizers.base import Optimizer, cast_like
from headrace.ops import array
from headrace.ops.updates import formulas


class GradientDescentOptimizer(Optimizer):
    """Subtracts the gradient, times the learning rate."""

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        [rate] = cast_like(var, self._learning_rate_tensor)
        if indices is None:
            return self._apply_formula(formulas.gradient_descent, var, [], [rate, grad], None)
        return array.scatter_sub(var, indices, grad * rate, use_locking=self._use_locking).op

    # The step is linear in the gradient, so repeated rows need no merging.

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        return self._update(grad.values, var, grad.indices)

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, handle: Any, indices: Tensor
    ) -> Any:
        return self._update(grad, handle, indices)


class ProximalGradientDescentOptimizer(Optimizer):
    """Gradient descent, each step followed by the shrinkage of L1 and L2 penalties."""

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._l1_regularization_strength = l1_regularization_strength
        self._l2_regularization_strength = l2_regularization_strength

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        l1, l2 = self._l1_regularization_strength, self._l2_regularization_strength
        settings = cast_like(var, self._learning_rate_tensor, l1, l2)
        return self._apply_formula(
            formulas.proximal_gradient_descent, var, [], [*settings, grad], indices
        )


class MomentumOptimizer(Optimizer):
    """Steps along a decaying sum of the gradients."""

    _zero_slots = ("momentum",)

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._use_nesterov = use_nesterov

    def _prepare(self) -> None:
        self._learning_rate_tensor = self._setting(self._learning_rate, "learning_rate")
        self._momentum_tensor = self._setting(self._momentum, "momentum")

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        rate, momentum = cast_like(var, self._learning_rate_tensor, self._momentum_tensor)
        inputs = [rate, grad, momentum]
        return self._apply_formula(
            formulas.momentum, var, ["momentum"], inputs, indices, use_nesterov=self._use_nesterov
        )
