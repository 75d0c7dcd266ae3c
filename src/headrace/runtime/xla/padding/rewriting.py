"""Evaluates a jaxpr whose shapes have symbols, on arrays that are padded to their rooms.

What the padding holds is never defined. It may be NaN, so whatever would see it masks it first.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Literal

from headrace.graph.kernels import Array
from headrace.graph.registry import Rule
from headrace.native.lazy.sizes import Size
from headrace.runtime.xla.padding.sizing import Rooms, Sizing
from headrace.runtime.xla.transfers import fitted

#: `rule(step, *operands)`, by the name of its primitive. It gets the parameters that it names.
RULES: dict[str, Rule] = {}


class Unpaddable(Exception):
    #: The scopes in which the primitive was traced.
    scope = ""


class Padded(NamedTuple):
    array: Array
    shape: tuple[Any, ...]


def rule(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(names, Rule(function)))
        return function

    return register


def resized(array: Array, axis: int, size: int) -> Array:
    return fitted(array, (*array.shape[:axis], size, *array.shape[axis + 1 :]))


class Rewriter:
    def __init__(self, sizing: Sizing, symbols: Array) -> None:
        """`symbols` has their values, when the program runs."""
        self.room, self._sizing = Rooms(sizing), sizing
        self._symbols = [symbols[index] for index in range(len(symbols))]

    def rooms(self, shape: Sequence[Any]) -> tuple[int, ...]:
        return tuple(map(self.room, shape))

    def value(self, size: Any) -> Any:
        if type(size) is not Size:
            return size
        return self._sizing.function(size.text, max=_largest)(*self._symbols)

    def evaluate(self, jaxpr: Any, arguments: Sequence[Array]) -> list[Array]:
        constants = jaxpr.consts if isinstance(jaxpr, ClosedJaxpr) else ()
        jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
        values: dict[Any, Array] = {}

        def write(variables: Sequence[Any], arrays: Sequence[Array]) -> None:
            for variable, array in zip(variables, arrays, strict=True):
                values[variable] = fitted(array, self.rooms(variable.aval.shape))

        def read(atom: Any) -> Array:
            return atom.val if isinstance(atom, Literal) else values[atom]

        write([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments])
        for equation in jaxpr.eqns:
            scope = str(equation.source_info.name_stack)  # which says whose work it is
            operands = [Padded(read(atom), atom.aval.shape) for atom in equation.invars]
            try:
                with equation.ctx.manager, jax.named_scope(scope or "padded"):
                    write(equation.outvars, Step(self, equation).results(operands))
            except Unpaddable as error:
                error.scope = f"{scope}/{error.scope}"
                raise
        return list(map(read, jaxpr.outvars))


def _largest(*values: Any) -> Any:
    return functools.reduce(jnp.maximum, values)


class Step:
    """One equation, with what its rule needs."""

    def __init__(self, rewriter: Rewriter, equation: Any) -> None:
        self.room, self.rooms, self.value = rewriter.room, rewriter.rooms, rewriter.value
        self.is_padded, self.evaluate = rewriter.room.is_padded, rewriter.evaluate
        self._equation, self.name = equation, equation.primitive.name
        self.parameters = equation.params
        self.shapes = [variable.aval.shape for variable in equation.outvars]
        self.shape = self.shapes[0] if self.shapes else ()

    def results(self, operands: list[Padded]) -> Sequence[Array]:
        shapes = [*self.shapes, *(operand.shape for operand in operands)]
        parts = jax.tree.leaves([shapes, list(self.parameters.values())])
        if self.name in _HOLDING_OTHERS or Size in map(type, parts):
            if self.name not in RULES:
                raise self.refusal()
            results = RULES[self.name]([self, *operands], self.parameters)
        else:
            results = self.bind(*(operand.array for operand in operands))
        return results if self._equation.primitive.multiple_results else [results]

    def refusal(self) -> Unpaddable:
        return Unpaddable(f"its {self.name} cannot be padded")

    def bind(self, *arrays: Array, **changes: Any) -> Any:
        """The equation's own primitive."""
        primitive = self._equation.primitive
        return primitive.bind(*arrays, **primitive.get_bind_params(self.parameters | changes))

    def typed(self, size: Any, dtype: Any = np.int32) -> Array:
        return jnp.asarray(self.value(size)).astype(dtype)

    def is_inside(self, rooms: Sequence[int], shape: Sequence[Any], axes: Sequence[int]) -> Any:
        """Which elements are not padding along those axes. None if all are."""
        masks = [
            lax.broadcasted_iota(np.int32, rooms, axis) < self.typed(shape[axis])
            for axis in axes
            if self.is_padded(shape[axis])
        ]
        return functools.reduce(lax.bitwise_and, masks) if masks else None

    def masked(self, x: Padded, axes: Sequence[int], fill: Any = 0) -> Array:
        mask = self.is_inside(np.shape(x.array), x.shape, axes)
        if mask is None:
            return x.array
        return jnp.where(mask, x.array, jnp.asarray(fill, x.array.dtype))

    def moved(self, array: Array, axis: int, start: Any, count: int, step: int = 1) -> Array:
        """`count` elements from `start` on. Those from outside the array may be anything."""
        if type(start) is int and start >= 0 and step > 0:
            stop = start + max((count - 1) * step + 1, 0)
            array = resized(array, axis, max(stop, array.shape[axis]))
            return lax.slice_in_dim(array, start, stop, step, axis)
        places = self.typed(start) + step * jnp.arange(count, dtype=np.int32)
        return jnp.take(resized(array, axis, max(array.shape[axis], 1)), places, axis, mode="clip")

    def shifted(self, array: Array, axis: int, size: Any, by: Any, count: int, fill: Any) -> Array:
        """The first `size` elements, put `by` places later among `count` that hold `fill`."""
        shape = (*array.shape[:axis], count, *array.shape[axis + 1 :])
        places = lax.broadcasted_iota(np.int32, shape, axis) - self.typed(by)
        if type(by) is int and by > 0:
            widths = [(by * (each == axis), 0, 0) for each in range(array.ndim)]
            array, by = lax.pad(array, np.zeros((), array.dtype), widths), 0
        is_own = (places >= 0) & (places < self.typed(size))
        return jnp.where(
            is_own, self.moved(array, axis, -by, count), jnp.asarray(fill, array.dtype)
        )


_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr"}
#: Sizes may be used inside these, whatever their own shapes are.
_HOLDING_OTHERS = {*_CALLS, "cond", "while", "scan"}


def arrays_of(operands: Sequence[Padded]) -> list[Array]:
    return [operand.array for operand in operands]


@rule("size")
def _size(step: Step, *, size: Size) -> Array:
    return lax.convert_element_type(step.value(size), int)


@rule(*_CALLS)
def _call(step: Step, *operands: Padded) -> list[Array]:
    return step.evaluate(step.parameters[_CALLS[step.name]], arrays_of(operands))


@rule("cond")
def _cond(step: Step, index: Padded, *operands: Padded, branches: Any) -> list[Array]:
    def branch(jaxpr: Any) -> list[Array]:
        results = step.evaluate(jaxpr, arrays_of(operands))
        return [fitted(x, step.rooms(shape)) for x, shape in zip(results, step.shapes, strict=True)]

    return lax.switch(index.array, [functools.partial(branch, jaxpr) for jaxpr in branches])


def _like(arrays: Sequence[Array], others: Sequence[Array]) -> list[Array]:
    return [fitted(array, np.shape(other)) for array, other in zip(arrays, others, strict=True)]


@rule("while")
def _while(
    step: Step,
    *operands: Padded,
    cond_jaxpr: Any,
    cond_nconsts: int,
    body_jaxpr: Any,
    body_nconsts: int,
) -> list[Array]:
    arrays, first = arrays_of(operands), cond_nconsts + body_nconsts
    if cond_jaxpr.out_avals[0].shape:  # it was mapped over a batch, whose padding might never end
        raise step.refusal()
    return lax.while_loop(
        lambda state: step.evaluate(cond_jaxpr, arrays[:cond_nconsts] + state)[0],
        lambda state: _like(step.evaluate(body_jaxpr, arrays[cond_nconsts:first] + state), state),
        arrays[first:],
    )


@rule("scan")
def _scan(step: Step, *operands: Padded, jaxpr: Any, length: Any, reverse: bool) -> list[Array]:
    """It makes only the passes that are due."""
    # JAX's versions count these in different ways. A sequence has one more axis than its rows.
    carried = sum(len(s) == a.ndim for s, a in zip(step.shapes, jaxpr.out_avals, strict=True))
    whole = sum(len(x.shape) == a.ndim for x, a in zip(operands, jaxpr.in_avals, strict=True))
    arrays, fixed = arrays_of(operands), whole - carried
    start, rows = arrays[fixed : fixed + carried], arrays[fixed + carried :]
    made = [(step.rooms(s), a.dtype) for s, a in zip(step.shapes, jaxpr.out_avals, strict=True)]

    def one_pass(number: Array, carry: Any) -> Any:
        state, stacks = carry
        index = step.value(length) - 1 - number if reverse else number
        own = [lax.dynamic_index_in_dim(each, index, keepdims=False) for each in rows]
        results = step.evaluate(jaxpr, arrays[:fixed] + state + own)
        stacks = [
            lax.dynamic_update_index_in_dim(stack, fitted(row, stack.shape[1:]), index, 0)
            for stack, row in zip(stacks, results[carried:], strict=True)
        ]
        return _like(results[:carried], state), stacks

    stacks = [jnp.zeros(*each) for each in made[carried:]]
    state, stacks = lax.fori_loop(0, step.value(length), one_pass, (start, stacks))
    return state + stacks
