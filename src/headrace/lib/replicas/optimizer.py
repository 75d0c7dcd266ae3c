"""`CrossShardOptimizer`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace.graph import Operation, colocate_with
from headrace.lib.losses.functions import Reduction
from headrace.lib.train.optimizers import Optimizer
from headrace.ops.control import replicas


class CrossShardOptimizer(Optimizer):
    """Applies `opt` to the mean, or the sum, of the gradients of all replicas."""

    def __init__(
        self,
        opt: Optimizer,
        reduction: str = Reduction.MEAN,
        name: str = "CrossShardOptimizer",
        group_assignment: Any = None,
    ) -> None:
        if reduction not in (Reduction.SUM, Reduction.MEAN):
            raise ValueError(f"Unsupported reduction: {reduction}. Use Reduction.MEAN or SUM.")
        super().__init__(False, name)
        self._opt, self._reduction, self._group_assignment = opt, reduction, group_assignment

    def compute_gradients(self, loss: Any, var_list: Any = None, *args: Any, **kwargs: Any) -> Any:
        """This replica's share of the gradients."""
        replicated = replicas.current()
        count = replicated.count if replicated else 1
        if self._group_assignment is not None:
            count = np.shape(self._group_assignment)[-1]
        if count > 1 and self._reduction == Reduction.MEAN:
            loss = loss * (1.0 / count)
        return self._opt.compute_gradients(loss, var_list, *args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """Add up the shares of all replicas, and apply them."""
        summed = [(self._summed(gradient), variable) for gradient, variable in grads_and_vars]
        return self._opt.apply_gradients(summed, global_step, name)

    def _summed(self, gradient: Any) -> Any:
        if gradient is None:
            return None
        with colocate_with(gradient):
            return replicas.cross_replica_sum(gradient, self._group_assignment)

    def get_slot(self, var: Any, name: str) -> Any:
        return self._opt.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._opt.get_slot_names()

    def variables(self) -> list[Any]:
        return self._opt.variables()
