"""What the optimizers of `tf.train` share: one `_update` serves every kind of step."""

from __future__ import annotations

from typing import Any

from headrace.graph import IndexedSlices, Operation, Tensor, convert_to_tensor
from headrace.lib.train import slots
from headrace.lib.train.optimizers.base import Optimizer
from headrace.ops import math, updates

_SPARSE_HOOKS = ("_apply_sparse", "_resource_apply_sparse", "_apply_sparse_shared")


class BuiltinOptimizer(Optimizer):
    """Attributes keep TensorFlow's private names: programs read `_lr`, and subclasses `_lr_t`."""

    def _update(self, grad: Tensor, var: Any, indices: Tensor | None) -> Operation:
        """Step `var`: all of it, or the rows `indices`."""
        raise NotImplementedError

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        return self._update(grad, var, None)

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        return self._update(grad, handle, None)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._update(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._update(grad, handle, indices)

    def _sum_duplicates(self, values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        # Padding lets the step compile, but a subclass's own sparse code must not see it.
        hooks = [getattr(self, name) for name in _SPARSE_HOOKS if hasattr(self, name)]
        ours = all(getattr(hook, "__module__", "").startswith(__package__) for hook in hooks)
        return updates.sum_duplicates(values, indices, padded=ours)

    def _tensor(self, value: Any, name: str) -> Tensor:
        return convert_to_tensor(self._call_if_callable(value), name=name)

    def _filled_slot(self, var: Any, value: float, slot_name: str, op_name: str) -> Any:
        dtype = var.dtype.base_dtype
        return self._get_or_make_slot_with_initializer(
            var, slots.filler(var, value, dtype), var.shape, dtype, slot_name, op_name
        )

    def _step(
        self,
        update: updates.Update,
        var: Any,
        slot_names: list[str],
        inputs: list[Any],
        indices: Tensor | None,
        **flags: bool,
    ) -> Operation:
        tables = [var, *(self.get_slot(var, name) for name in slot_names)]
        return update(*tables, *inputs, indices=indices, use_locking=self._use_locking, **flags)


def cast_like(var: Any, *values: Any) -> list[Tensor]:
    """Hyperparameters in the dtype of `var`."""
    return [math.cast(value, var.dtype.base_dtype) for value in values]
