"""Weight decay applied beside the gradient, not through it (Loshchilov and Hutter, 2019)."""

from __future__ import annotations

import inspect
from typing import Any

from headrace.graph import IndexedSlices, control_dependencies, convert_to_tensor
from headrace.lib.signatures import parameter, taking, with_defaults
from headrace.lib.train.optimizers import AdamOptimizer, MomentumOptimizer
from headrace.ops import array, math, state


class DecoupledWeightDecayExtension:
    """Mixed in before an optimizer, shrinks each variable by `weight_decay` before its step."""

    def __init__(self, weight_decay: Any, **kwargs: Any) -> None:
        self._weight_decay, self._decay_var_list = weight_decay, None
        super().__init__(**kwargs)

    def minimize(self, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> Any:
        """As the optimizer's. Only `decay_var_list` decays, if it is given."""
        self._decay_var_list = decay_var_list
        try:
            return super().minimize(*args, **kwargs)  # type: ignore[misc]
        finally:
            self._decay_var_list = None

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Any = None,
        name: str | None = None,
        decay_var_list: Any = None,
    ) -> Any:
        self._decaying = set(decay_var_list or self._decay_var_list or ())
        return super().apply_gradients(grads_and_vars, global_step, name)  # type: ignore[misc]

    def _update_variable(self, grad: Any, var: Any) -> Any:
        with control_dependencies(self._decay(grad, var)):
            return super()._update_variable(grad, var)  # type: ignore[misc]

    def _decay(self, grad: Any, var: Any) -> list[Any]:
        if self._decaying and var not in self._decaying:
            return []
        rate = self._weight_decay() if callable(self._weight_decay) else self._weight_decay
        rate = convert_to_tensor(rate, preferred_dtype=var.dtype.base_dtype)
        rate = math.cast(rate, var.dtype.base_dtype)
        if not isinstance(grad, IndexedSlices):
            return [state.assign_sub(var, rate * var)]
        # A row that is named twice is given the same value twice, so it decays once.
        return [
            array.scatter_update(var, grad.indices, array.gather(var, grad.indices) * (1 - rate))
        ]


def _constructor(base_optimizer: Any, **defaults: Any) -> Any:
    """That of `base_optimizer`, with `weight_decay` as its first argument."""
    construct = with_defaults(base_optimizer.__init__, **defaults)
    self, *others = inspect.signature(construct).parameters.values()
    parameters = [self, parameter("weight_decay"), *others]
    return taking(parameters, DecoupledWeightDecayExtension.__init__, "__init__")


def extend_with_decoupled_weight_decay(base_optimizer: Any) -> type:
    """A subclass of an optimizer whose first argument is `weight_decay`."""

    class OptimizerWithDecoupledWeightDecay(DecoupledWeightDecayExtension, base_optimizer):
        def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
            base_optimizer.__init__(self, *args, **kwargs)
            self._weight_decay, self._decay_var_list = weight_decay, None

    return OptimizerWithDecoupledWeightDecay


class AdamWOptimizer(DecoupledWeightDecayExtension, AdamOptimizer):
    """Adam, with weight decay that is kept out of the gradient."""

    __init__ = _constructor(AdamOptimizer, name="AdamW")


class MomentumWOptimizer(DecoupledWeightDecayExtension, MomentumOptimizer):
    """Momentum, with weight decay that is kept out of the gradient."""

    __init__ = _constructor(MomentumOptimizer, name="MomentumW")
