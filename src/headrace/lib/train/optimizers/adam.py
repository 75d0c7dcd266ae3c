"""Adam (Kingma and Ba, 2015)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.graph import (
    Operation,
    Tensor,
    colocate_with,
    control_dependencies,
    get_default_graph,
    init_scope,
)
from headrace.lib.train.optimizers.base import Optimizer, cast_like
from headrace.ops import array, basics, math, state
from headrace.ops.updates import formulas


class AdamOptimizer(Optimizer):
    """Steps by the average gradient over the root of its average square, plus `epsilon`.

    A sparse gradient counts as zero for the rows that it lacks, so they keep moving.
    """

    _zero_slots = ("m", "v")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._beta1 = beta1
        self._beta2 = beta2
        self._epsilon = epsilon

    def _get_beta_accumulators(self) -> tuple[Any, Any]:
        with init_scope():
            graph = get_default_graph()
        find = self._get_non_slot_variable
        return find("beta1_power", graph), find("beta2_power", graph)

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        # Chosen by name, so that all workers put the powers on the same server.
        first = min(var_list, key=lambda var: var.name)
        self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._create_non_slot_variable(self._beta2, "beta2_power", first)
        super()._create_slots(var_list)

    def _prepare(self) -> None:
        self._lr_t = self._setting(self._lr, "learning_rate")
        self._beta1_t = self._setting(self._beta1, "beta1")
        self._beta2_t = self._setting(self._beta2, "beta2")
        self._epsilon_t = self._setting(self._epsilon, "epsilon")

    def _settings(self, var: Any) -> list[Tensor]:
        powers = self._get_beta_accumulators()
        return cast_like(var, *powers, self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t)

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        if indices is None:
            return self._apply_formula(
                formulas.adam, var, ["m", "v"], [*self._settings(var), grad], None
            )
        return self._apply_sparse_shared(grad, var, indices, self._resource_scatter_add)

    def _resource_scatter_add(self, x: Any, i: Tensor, v: Tensor) -> Any:
        return array.scatter_add(x, i, v, use_locking=self._use_locking)

    def _apply_sparse_shared(
        self, grad: Tensor, var: Any, indices: Tensor, scatter_add: Callable[..., Any]
    ) -> Operation:
        """Decay both moments in place and add the rows, so that no dense gradient is made."""
        beta1_power, beta2_power, rate, beta1, beta2, epsilon = self._settings(var)

        def moment(name: str, decay: Tensor, rows: Tensor) -> Any:
            slot = self.get_slot(var, name)
            with control_dependencies([state.assign(slot, slot * decay)]):
                return scatter_add(slot, indices, rows * (1 - decay))

        m, v = moment("m", beta1, grad), moment("v", beta2, grad * grad)
        rate = rate * math.sqrt(1 - beta2_power) / (1 - beta1_power)
        step = rate * m / (math.sqrt(v) + epsilon)
        return basics.group(state.assign_sub(var, step, use_locking=self._use_locking))

    def _finish(self, update_ops: list[Any], name_scope: str) -> Operation:
        powers = self._get_beta_accumulators()
        with control_dependencies(update_ops), colocate_with(powers[0]):
            advanced = [
                power.assign(power * beta, use_locking=self._use_locking)
                for power, beta in zip(powers, (self._beta1_t, self._beta2_t), strict=True)
            ]
        return basics.group(*update_ops, *advanced, name=name_scope)
