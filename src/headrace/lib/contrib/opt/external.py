"""Minimizing a graph's loss with an optimizer that runs outside the graph, such as SciPy's."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import logging
from headrace.graph import Tensor, convert_to_tensor
from headrace.graph.defaults import get_default_session
from headrace.lib.variables import trainable_variables
from headrace.ops import array, basics, gradients


class ExternalOptimizerInterface:
    """Shows the variables as one vector. A subclass's `_minimize` finds its best value.

    `equalities` are scalars to hold at zero, and `inequalities` scalars to keep non-negative.
    """

    def __init__(
        self,
        loss: Tensor,
        var_list: Sequence[Any] | None = None,
        equalities: Sequence[Tensor] | None = None,
        inequalities: Sequence[Tensor] | None = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = trainable_variables() if var_list is None else list(var_list)
        if not self._vars:
            raise ValueError("No variables to optimize.")
        self._loss = self._with_gradient(loss)
        self._equalities = [self._with_gradient(x) for x in equalities or ()]
        self._inequalities = [self._with_gradient(x) for x in inequalities or ()]
        self._packed_bounds = None if var_to_bounds is None else self._bounds(var_to_bounds)
        self._packed_var = self._pack(self._vars)
        self._slots = [basics.placeholder(var.dtype.base_dtype, var.shape) for var in self._vars]
        pairs = zip(self._vars, self._slots, strict=True)
        self._store = basics.group(*(var.assign(slot) for var, slot in pairs))

    @staticmethod
    def _pack(tensors: Sequence[Any]) -> Tensor:
        return array.concat([array.reshape(convert_to_tensor(x), [-1]) for x in tensors], 0)

    def _unpack(self, vector: Any) -> list[Any]:
        ends = list(itertools.accumulate(var.shape.num_elements() for var in self._vars))
        parts = zip(np.split(np.asarray(vector), ends[:-1]), self._vars, strict=True)
        return [part.reshape(var.shape.as_list()) for part, var in parts]

    def _with_gradient(self, scalar: Tensor) -> tuple[Tensor, Tensor]:
        grads = gradients.gradients(scalar, self._vars, unconnected_gradients="zero")
        return scalar, self._pack(grads)

    def _bounds(self, var_to_bounds: Any) -> list[tuple[float, float]]:
        sides: tuple[list[float], list[float]] = [], []
        for var in self._vars:
            for side, bound in zip(sides, var_to_bounds.get(var, (-np.inf, np.inf)), strict=True):
                side.extend(np.broadcast_to(bound, var.shape.as_list()).ravel().tolist())
        return list(zip(*sides, strict=True))

    def minimize(
        self,
        session: Any = None,
        feed_dict: Any = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[..., Any] | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Optimize, and leave the result in the variables.

        `loss_callback` gets the values of `fetches` at each evaluation of the loss, and
        `step_callback` the vector at each step.
        """
        session = session or get_default_session()
        if session is None:
            raise ValueError("minimize needs a session: pass one, or call it inside `with`.")

        def evaluate(vector: Any, tensors: Any) -> Any:
            trial = dict(zip(self._vars, self._unpack(vector), strict=True))
            return session.run(tensors, {**trial, **(feed_dict or {})})

        def loss_and_gradient(vector: Any) -> Any:
            values, fetched = evaluate(vector, [self._loss, list(fetches or ())])
            if loss_callback:
                loss_callback(*fetched)
            return values

        def functions(pairs: list[tuple[Tensor, Tensor]], side: int) -> list[Any]:
            return [lambda vector, pair=pair: [evaluate(vector, pair[side])] for pair in pairs]

        best = self._minimize(
            initial_val=session.run(self._packed_var),
            loss_grad_func=loss_and_gradient,
            equality_funcs=functions(self._equalities, 0),
            equality_grad_funcs=functions(self._equalities, 1),
            inequality_funcs=functions(self._inequalities, 0),
            inequality_grad_funcs=functions(self._inequalities, 1),
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda vector: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        values = dict(zip(self._slots, self._unpack(best), strict=True))
        session.run(self._store, values, **run_kwargs)

    def _minimize(self, **problem: Any) -> Any:
        raise NotImplementedError("Subclass ExternalOptimizerInterface, and define _minimize().")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """Other keywords, such as `method` and `options`, go to `scipy.optimize.minimize`."""

    def _minimize(self, **problem: Any) -> Any:
        import scipy.optimize

        def objective(vector: Any) -> tuple[float, Any]:
            loss, gradient = problem["loss_grad_func"](vector)
            return np.asarray(loss).item(), gradient.astype(np.float64)

        def wide(function: Any, shape: Any) -> Any:
            return lambda vector: np.asarray(function(vector), np.float64).reshape(shape)

        ours = {
            "jac": True,
            "callback": problem["step_callback"],
            "bounds": problem["packed_bounds"],
            "constraints": [
                {"type": kind, "fun": wide(value, -1), "jac": wide(gradient, (1, -1))}
                for kind, name in (("eq", "equality"), ("ineq", "inequality"))
                for value, gradient in zip(
                    problem[f"{name}_funcs"], problem[f"{name}_grad_funcs"], strict=True
                )
            ],
        }
        if taken := sorted(set(ours) & set(problem["optimizer_kwargs"])):
            raise ValueError(
                f"Optimizer keyword arg {taken[0]!r} is set automatically and cannot be given. "
                "Use var_to_bounds, equalities, inequalities or step_callback."
            )
        options = {"method": "L-BFGS-B", **problem["optimizer_kwargs"], **ours}
        result = scipy.optimize.minimize(objective, np.float64(problem["initial_val"]), **options)
        logging.info(
            "Optimization terminated with:\n  Message: %s\n  Objective function value: %f\n"
            "  Number of iterations: %s\n  Number of functions evaluations: %s",
            *(result.get(key) for key in ("message", "fun", "nit", "nfev")),
        )
        return result.x
