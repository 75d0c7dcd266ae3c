"""Makes XLA compute the arithmetic that was traced, each operation rounded, as NumPy does.

Left alone it regroups `1 - p + 1e-8`, divides by multiplying, selects where it was to multiply by
a mask, cancels `log(exp(x))`, and fuses `a * a - b * b` into a multiply-add. Each of those needs to
see two operations at once. So a negative zero, which changes no number, is added to every result,
and a barrier hides from the compiler that it is zero. Fusion into loops goes on as before.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

from headrace.graph.kernels import Array

_ROUNDING = {
    "acos", "acosh", "add", "add_any", "asin", "asinh", "atan", "atan2", "atanh", "bessel_i0e",
    "bessel_i1e", "cbrt", "convert_element_type", "cos", "cosh", "custom_jvp_call", "digamma",
    "div", "erf", "erf_inv", "erfc", "exp", "exp2", "expm1", "igamma", "igammac", "integer_pow",
    "lgamma", "log", "log1p", "logistic", "mul", "polygamma", "pow", "rsqrt", "sin", "sinh", "sqrt",
    "square", "sub", "tan", "tanh", "zeta",
}  # fmt: skip


def fenced(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with fences everywhere but in the conds and loops that it makes."""

    def traced_twice(*arguments: Any) -> Any:
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = evaluate(closed, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return traced_twice


def evaluate(closed: Any, arguments: Sequence[Array]) -> list[Array]:
    """`jax.core.eval_jaxpr` of a closed jaxpr, with fences."""
    return _Fences().evaluate(closed, arguments)


class _Fences:
    def __init__(self) -> None:
        self._zeros: dict[Any, Array] = {}
        self._spread: dict[Any, Array] = {}

    def evaluate(self, closed: Any, arguments: Sequence[Array]) -> list[Array]:
        jaxpr = closed.jaxpr
        values = dict(zip(jaxpr.constvars, closed.consts, strict=True))
        values.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> Array:
            return atom.val if isinstance(atom, Literal) else values[atom]

        for equation in jaxpr.eqns:
            with equation.ctx.manager:
                results = self._results(equation, [read(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def _results(self, equation: Any, operands: list[Array]) -> Sequence[Array]:
        primitive = equation.primitive
        rounds = _rounds(equation)
        if rounds and primitive.name == "jit":
            return self.evaluate(equation.params["jaxpr"], operands)
        if rounds and primitive.name == "div":
            operands[1] = self._unshared(operands[1], equation.outvars[0].aval)
        results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
        results = results if primitive.multiple_results else [results]
        if not rounds:
            return results
        pairs = zip(results, equation.outvars, strict=True)
        return [self._hidden(x, var.aval) if _is_inexact(var) else x for x, var in pairs]

    def _zero(self, dtype: np.dtype) -> Array:
        if dtype not in self._zeros:
            self._zeros[dtype] = lax.optimization_barrier(np.negative(np.zeros((), dtype)))
        return self._zeros[dtype]

    def _hidden(self, x: Array, like: Any) -> Array:
        return lax.add(x, self._zero(like.dtype))

    def _unshared(self, divisor: Array, like: Any) -> Array:
        """XLA inverts a divisor that is constant or repeated, and 41 * (1 / 41) is below 1."""
        divisor = lax.convert_element_type(divisor, like.dtype)
        if math.prod(like.shape) < 2:
            return self._hidden(divisor, like)
        axis = like.shape.index(max(like.shape))
        never = lax.broadcasted_iota(np.int32, like.shape, axis) < self._zero(np.dtype(np.int32))
        return jax.numpy.where(never, 1, divisor)


def _is_inexact(variable: Any) -> bool:
    return jax.numpy.issubdtype(variable.aval.dtype, np.inexact)


def _rounds(equation: Any) -> bool:
    name = equation.primitive.name
    if name == "jit":
        return any(map(_rounds, equation.params["jaxpr"].jaxpr.eqns))
    if name == "dot_general":  # with nothing to add up, it becomes a multiplication
        (axes, _), _ = equation.params["dimension_numbers"]
        is_rounding = all(equation.invars[0].aval.shape[axis] == 1 for axis in axes)
    else:
        is_rounding = name in _ROUNDING
    return is_rounding and any(map(_is_inexact, equation.outvars))
