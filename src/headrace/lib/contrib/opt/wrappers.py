"""Optimizers that add something after another's step."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from headrace.graph import IndexedSlices, Operation, colocate_with, control_dependencies, name_scope
from headrace.lib.train.moving_averages import ExponentialMovingAverage
from headrace.lib.train.optimizers import Optimizer
from headrace.lib.train.saving.saveables import op_list_to_dict
from headrace.lib.train.saving.saver import Saver
from headrace.lib.variables import global_variables
from headrace.ops import array, basics, math


def _inner(method: str) -> Any:
    """A method that is left to the wrapped optimizer."""
    return lambda self, *args, **kwargs: getattr(self._opt, method)(*args, **kwargs)


class MovingAverageOptimizer(Optimizer):
    """Keeps a moving average of each variable that `opt` trains."""

    compute_gradients = _inner("compute_gradients")
    get_slot, get_slot_names = _inner("get_slot"), _inner("get_slot_names")

    def __init__(
        self,
        opt: Optimizer,
        average_decay: Any = 0.9999,
        num_updates: Any = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(False, "MovingAverageOptimizer")
        self._opt, self._ema = opt, ExponentialMovingAverage(average_decay, num_updates)
        self._sequential_update = sequential_update
        self._partners: dict[str, str] = {}

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        step = self._opt.apply_gradients(pairs, global_step, name)
        trained = [var for grad, var in pairs if grad is not None]
        with control_dependencies([step] if self._sequential_update else []):
            averaging = self._ema.apply(trained)
        for var in trained:
            own, shadow = var.op.name, self._ema.average(var).op.name
            self._partners.update({own: shadow, shadow: own})
        return basics.group(step, averaging, name="train_with_avg")

    def swapping_saver(
        self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any
    ) -> Saver:
        """A saver that stores each average under its variable's name, and the reverse."""
        if not self._partners:
            raise RuntimeError("Must call apply_gradients or minimize before swapping_saver")
        named = global_variables() if var_list is None else var_list
        named = named if isinstance(named, dict) else op_list_to_dict(named)
        groups = {k: list(v) if isinstance(v, list) else [v] for k, v in named.items()}
        listed = {x.op.name for group in groups.values() for x in group if hasattr(x, "op")}
        everything = {var.op.name: var for var in global_variables()}

        def swapped(var: Any) -> Any:
            if not hasattr(var, "op") or (partner := self._partners.get(var.op.name)) is None:
                return var
            if partner not in listed:
                raise ValueError(f"Variable to swap {partner} is not part of variables to save.")
            return everything[partner]

        saved = {
            key: [*map(swapped, group)] if isinstance(named[key], list) else swapped(group[0])
            for key, group in groups.items()
        }
        return Saver(saved, name=name, **kwargs)


class VariableClippingOptimizer(Optimizer):
    """After each step, clips the norms of chosen variables along their listed axes."""

    compute_gradients = _inner("compute_gradients")
    get_slot, get_slot_names = _inner("get_slot"), _inner("get_slot_names")

    def __init__(
        self,
        opt: Optimizer,
        vars_to_clip_dims: Mapping[Any, Sequence[int]],
        max_norm: Any,
        use_locking: bool = False,
        colocate_clip_ops_with_vars: bool = False,
        name: str = "VariableClipping",
    ) -> None:
        super().__init__(use_locking, name)
        self._opt, self._axes, self._max_norm = opt, dict(vars_to_clip_dims), max_norm
        self._colocate = colocate_clip_ops_with_vars

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None
    ) -> Operation:
        pairs = list(grads_and_vars)
        with name_scope(name, self._name) as scope:
            step = self._opt.apply_gradients(pairs, global_step)
            with control_dependencies([step]):
                clips = [self._clip(g, v) for g, v in pairs if g is not None and v in self._axes]
            return basics.group(step, *clips, name=scope)

    def _clip(self, grad: Any, var: Any) -> Any:
        axes = self._axes[var]
        with colocate_with(var) if self._colocate else contextlib.nullcontext():
            if isinstance(grad, IndexedSlices) and 0 not in axes:
                rows = math.clip_by_norm(array.gather(var, grad.indices), self._max_norm, axes)
                return array.scatter_update(var, grad.indices, rows)
            return var.assign(math.clip_by_norm(var.read_value(), self._max_norm, axes))
