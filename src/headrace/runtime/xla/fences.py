"""Makes XLA compute the arithmetic that was traced, each operation rounded, as NumPy does.

Left alone it regroups `1 - p + 1e-8`, divides by multiplying, selects where it was to multiply by
a mask, cancels `log(exp(x))`, and fuses `a * a - b * b` into a multiply-add. Each of those needs to
see a constant, or two operations at once. So zero, which changes no number, is subtracted from what
it must not see, and a barrier hides from it that this is zero. Fusion into loops goes on as before.

For a GPU it also approximates quotients and square roots, unless they are of float64.
"""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from headrace.graph.kernels import Array
from headrace.runtime.xla.namespace import is_concrete

#: XLA regroups these only to bring constants together, so it is enough to hide the constants.
SUMS = {"add", "add_any", "sub"}
#: The results of these are hidden.
ROUNDING = {
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bessel_i0e", "bessel_i1e", "cbrt",
    "cos", "cosh", "custom_jvp_call", "digamma", "div", "erf", "erf_inv", "erfc", "exp", "exp2",
    "expm1", "igamma", "igammac", "integer_pow", "lgamma", "log", "log1p", "logistic", "mul",
    "polygamma", "pow", "rsqrt", "sin", "sinh", "sqrt", "square", "tan", "tanh", "zeta",
}  # fmt: skip
#: Worked out in float64 on a GPU. Rounding that once more gives the narrow type's exact result.
_APPROXIMATED = {"div", "sqrt"}
#: XLA fuses none of these into what follows.
_UNFUSED = {
    "cond", "conv_general_dilated", "dot_general", "ffi_call", "optimization_barrier", "scan",
    "scatter", "scatter-add", "sort", "while",
}  # fmt: skip
#: XLA repeats a chain of cheap operations in each kernel that uses its result. Along the cell state
#: of an unrolled LSTM that takes quadratic time to compile, so a longer chain's result is stored.
_LONGEST_SHARED = 40
_NO_SCOPE = contextlib.nullcontext()


def hidden_zero(is_exported: bool = False) -> Array:
    """A zero that the compiler cannot know. XLA may refuse to make one inside a loop.

    Code that `is_exported` is compiled by someone else, without Headrace's options. XLA may then
    drop a barrier, but only after it has folded constants.
    """
    if is_exported:
        return lax.sort(lax.optimization_barrier(np.zeros(2, np.int32)))[0]
    return lax.optimization_barrier(np.zeros((), np.int32))


def fenced(function: Callable[..., Any], zero: Array, platform: str) -> Callable[..., Any]:
    """`function`, with fences everywhere but in the conds and loops that it makes."""

    def traced_twice(*arguments: Any) -> Any:
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = evaluate(closed, jax.tree.leaves(arguments), zero, platform)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return traced_twice


def evaluate(closed: Any, arguments: Sequence[Array], zero: Array, platform: str) -> list[Array]:
    """`jax.core.eval_jaxpr` of a closed jaxpr, with fences."""
    operands = [_Operand(argument, is_concrete(argument)) for argument in arguments]
    return [result.array for result in _Fences(zero, platform).evaluate(closed, operands)]


class _Operand(NamedTuple):
    array: Array
    may_be_constant: bool
    #: How many operations XLA may fuse into whatever uses it.
    chain: int = 0


class _Fences:
    def __init__(self, zero: Array, platform: str) -> None:
        self._zero = functools.cache(zero.astype)
        self._approximated = _APPROXIMATED if platform == "gpu" else set()

    def evaluate(self, closed: Any, arguments: Sequence[_Operand]) -> list[_Operand]:
        jaxpr = closed.jaxpr
        constants = [_Operand(constant, True) for constant in closed.consts]
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

        def read(atom: Any) -> _Operand:
            return _Operand(atom.val, True) if isinstance(atom, Literal) else values[atom]

        uses = collections.Counter(
            atom for e in jaxpr.eqns for atom in e.invars if not isinstance(atom, Literal)
        )
        for equation in jaxpr.eqns:
            scope = str(equation.source_info.name_stack)  # which says whose work it is
            with equation.ctx.manager, jax.named_scope(scope) if scope else _NO_SCOPE:
                operands = [read(atom) for atom in equation.invars]
                results = self._results(equation, operands)
                for variable, result in zip(equation.outvars, results, strict=True):
                    values[variable] = _bounded(result, equation, operands, uses[variable])
        return [read(atom) for atom in jaxpr.outvars]

    def _results(self, equation: Any, operands: list[_Operand]) -> list[_Operand]:
        primitive, arrays = equation.primitive, [operand.array for operand in operands]
        is_fenced, avals = _needs_a_fence(equation), [v.aval for v in equation.outvars]
        if is_fenced and primitive.name == "jit":
            return self.evaluate(equation.params["jaxpr"], operands)
        if is_fenced and primitive.name in SUMS:
            arrays = [
                self._hidden(x, avals[0]) if is_constant else x for x, is_constant, _ in operands
            ]
        if is_fenced and primitive.name in self._approximated and _is_narrow(avals[0]):
            return [_Operand(self._through_float64(primitive.name, arrays, avals[0]), False)]
        if is_fenced and primitive.name == "div":
            arrays[1] = self._unshared(arrays[1], avals[0])
        results = primitive.bind(*arrays, **primitive.get_bind_params(equation.params))
        results = results if primitive.multiple_results else [results]
        if not is_fenced:
            pairs = zip(operands, equation.invars, strict=True)
            sources = [operand.may_be_constant for operand, atom in pairs if _is_inexact(atom.aval)]
            return [_Operand(result, any(sources) or not sources) for result in results]
        if primitive.name not in SUMS:
            results = list(map(self._hidden, results, avals))
        return [_Operand(result, False) for result in results]

    def _through_float64(self, name: str, arrays: list[Array], like: Any) -> Array:
        wide = jax.ShapeDtypeStruct(like.shape, np.float64)
        x, *rest = [lax.convert_element_type(array, np.float64) for array in arrays]
        result = lax.div(x, self._unshared(rest[0], wide)) if name == "div" else lax.sqrt(x)
        # Were the widening and the narrowing both in sight, LLVM would cancel them.
        return self._hidden(lax.convert_element_type(self._hidden(result, wide), like.dtype), like)

    def _hidden(self, x: Array, like: Any) -> Array:
        return lax.sub(x, self._zero(like.dtype)) if _is_inexact(like) else x

    def _unshared(self, divisor: Array, like: Any) -> Array:
        """XLA inverts a divisor that is constant or repeated, and 41 * (1 / 41) is below 1."""
        axes = [axis for axis, size in enumerate(like.shape) if size > 1]
        if not axes:
            return self._hidden(divisor, like)
        # What varies along only one of several axes would still count as repeated.
        places = [lax.broadcasted_iota(np.int32, like.shape, axis) for axis in axes[-2:]]
        never = functools.reduce(lax.max, places) < self._zero(np.dtype(np.int32))
        return jnp.where(never, np.ones((), like.dtype), divisor)


def _bounded(result: _Operand, equation: Any, operands: list[_Operand], uses: int) -> _Operand:
    name = equation.primitive.name
    if name in _UNFUSED:
        return result
    chain = result.chain or 1 + sum(operand.chain for operand in operands)
    if chain > _LONGEST_SHARED and uses > 1 and name != "broadcast_in_dim":
        return _Operand(lax.optimization_barrier(result.array), result.may_be_constant)
    return _Operand(result.array, result.may_be_constant, min(chain, _LONGEST_SHARED + 1))


def _is_inexact(aval: Any) -> bool:
    return jnp.issubdtype(aval.dtype, np.inexact)


def _is_narrow(aval: Any) -> bool:
    return jnp.issubdtype(aval.dtype, np.floating) and aval.dtype != np.float64


def _needs_a_fence(equation: Any) -> bool:
    name, parameters = equation.primitive.name, equation.params
    if name == "jit":
        return any(map(_needs_a_fence, parameters["jaxpr"].jaxpr.eqns))
    if name == "dot_general":  # with nothing to add up, it becomes a multiplication
        (axes, _), _ = parameters["dimension_numbers"]
        is_exposed = all(equation.invars[0].aval.shape[axis] == 1 for axis in axes)
    elif name == "convert_element_type":  # it may make a mask
        (source,) = equation.invars
        is_exposed = not _is_inexact(source.aval) and not isinstance(source, Literal)
    else:
        is_exposed = name in ROUNDING or name in SUMS
    return is_exposed and any(_is_inexact(variable.aval) for variable in equation.outvars)
