"""Variants of Adam and of momentum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import Operation, Tensor, colocate_with, control_dependencies, convert_to_tensor
from headrace.lib.signatures import with_defaults
from headrace.lib.train.optimizers import AdamOptimizer, Optimizer
from headrace.lib.train.optimizers.base import cast_like
from headrace.ops import array, basics, linalg, math, state
from headrace.ops.updates import formulas


def _set_rows(indices: Tensor, *pairs: tuple[Any, Tensor]) -> Operation:
    return basics.group(*(array.scatter_update(table, indices, rows) for table, rows in pairs))


class LazyAdamOptimizer(AdamOptimizer):
    """Adam, except that a sparse gradient moves only its own rows and their moments."""

    _takes_padding = False  # it writes rows itself

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        if indices is None:
            return super()._update(grad, var, None)
        beta1_power, beta2_power, rate, beta1, beta2, epsilon = self._settings(var)
        first, second = self.get_slot(var, "m"), self.get_slot(var, "v")
        m = beta1 * array.gather(first, indices) + (1 - beta1) * grad
        v = beta2 * array.gather(second, indices) + (1 - beta2) * grad * grad
        rate = rate * math.sqrt(1 - beta2_power) / (1 - beta1_power)
        step = array.scatter_sub(var, indices, rate * m / (math.sqrt(v) + epsilon))
        return basics.group(step, _set_rows(indices, (first, m), (second, v)))


class NadamOptimizer(AdamOptimizer):
    """Adam with Nesterov's momentum (Dozat, 2016)."""

    _takes_padding = False

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        settings = self._settings(var)
        if indices is None:
            inputs = [*settings, grad]
            return self._apply_formula(
                formulas.adam, var, ["m", "v"], inputs, None, use_nesterov=True
            )
        beta1_power, beta2_power, rate, beta1, beta2, epsilon = settings

        def moment(name: str, decay: Tensor, rows: Tensor) -> Tensor:
            slot = self.get_slot(var, name)
            with control_dependencies([state.assign(slot, slot * decay)]):
                return array.gather(array.scatter_add(slot, indices, rows * (1 - decay)), indices)

        ahead = grad * (1 - beta1) + beta1 * moment("m", beta1, grad)
        rate = rate * math.sqrt(1 - beta2_power) / (1 - beta1_power)
        step = rate * ahead / (math.sqrt(moment("v", beta2, grad * grad)) + epsilon)
        return basics.group(array.scatter_sub(var, indices, step))


class AdaMaxOptimizer(AdamOptimizer):
    """Adam with the largest recent gradient in place of the root mean square."""

    _takes_padding = False
    __init__ = with_defaults(AdamOptimizer.__init__, name="AdaMax")

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._power = self._create_non_slot_variable(self._beta1, "beta1_power", first)
        Optimizer._create_slots(self, var_list)

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        given = self._power, self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t
        power, rate, beta1, beta2, epsilon = settings = cast_like(var, *given)
        if indices is None:
            return self._apply_formula(formulas.ada_max, var, ["m", "v"], [*settings, grad], None)
        first, second = self.get_slot(var, "m"), self.get_slot(var, "v")
        m = beta1 * array.gather(first, indices) + (1 - beta1) * grad
        v = math.maximum(beta2 * array.gather(second, indices), math.abs(grad))
        step = array.scatter_sub(var, indices, rate / (1 - power) * m / (v + epsilon))
        return basics.group(step, _set_rows(indices, (first, m), (second, v)))

    def _finish(self, update_ops: list[Any], name_scope: str) -> Operation:
        with control_dependencies(update_ops), colocate_with(self._power):
            advanced = self._power.assign(self._power * self._beta1_t)
        return basics.group(*update_ops, advanced, name=name_scope)


class LARSOptimizer(Optimizer):
    """Momentum, with each variable's rate scaled to its norm (You and others, 2017).

    Variables whose names hold any text of `skip_list` are neither scaled nor decayed.
    """

    _zero_slots = ("momentum",)

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any = 0.9,
        weight_decay: Any = 0.0001,
        eeta: Any = 0.001,
        epsilon: Any = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Sequence[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(False, name)
        self._learning_rate, self._momentum = learning_rate, momentum
        self._weight_decay, self._eeta, self._epsilon = weight_decay, eeta, epsilon
        self._skip_list, self._use_nesterov = skip_list or (), use_nesterov

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        given = map(self._call_if_callable, (self._learning_rate, self._momentum))
        rate, momentum = cast_like(var, *map(convert_to_tensor, given))
        if indices is None:
            if not any(text in var.name for text in self._skip_list):
                size, slope = linalg.norm(var), linalg.norm(grad)
                trust = self._eeta * size / (slope + self._weight_decay * size + self._epsilon)
                rate *= array.where((size > 0) & (slope > 0), trust, array.ones_like(trust))
                grad += self._weight_decay * var
            grad, rate = grad * rate, array.ones_like(rate)
        inputs, nesterov = [rate, grad, momentum], self._use_nesterov
        return self._apply_formula(
            formulas.momentum, var, ["momentum"], inputs, indices, use_nesterov=nesterov
        )
