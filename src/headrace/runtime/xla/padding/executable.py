"""A segment compiled once for all the sizes up to a bucket's."""

from __future__ import annotations

import contextvars
import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from headrace.base import errors
from headrace.native.lazy import nodes
from headrace.native.lazy.sizes import Size
from headrace.ops.control.history import SteadyHistory
from headrace.runtime.planning.ir import Node, Untraceable, walk
from headrace.runtime.planning.stages import Stage
from headrace.runtime.xla import timing
from headrace.runtime.xla.accelerated import DeviceExecutable
from headrace.runtime.xla.padding import moves, rules  # noqa: F401
from headrace.runtime.xla.padding.rewriting import Rewriter, Unpaddable
from headrace.runtime.xla.padding.sizing import Sample, Sizing, deciding, numbers_of
from headrace.runtime.xla.padding.symbolic import JaxSymbols
from headrace.runtime.xla.padding.tracer import (
    PaddedNamespace,
    PaddedTracer,
    has_symbols,
    is_symbolic,
)
from headrace.runtime.xla.stored import Slot

_KEPT_BINDINGS = 1024


class _Formulas(NamedTuple):
    """Python expressions of the symbols."""

    conditions: list[str]
    #: A list of the shapes of the results.
    shapes: str
    #: By their places, the outputs that follow from sizes alone, and their types.
    known: dict[int, tuple[str, np.dtype]]


class _Binding(NamedTuple):
    symbols: Any
    known: list[Any]
    shapes: list[tuple[int, ...]]


class PaddedExecutable(DeviceExecutable):
    """After the inputs, its program takes the values of the symbols."""

    def __init__(
        self,
        stage: Stage,
        arguments: list[Any],
        is_timed: bool,
        samples: Sequence[Sample],
        rooms: Sample,
    ) -> None:
        self._symbols, self._describing = JaxSymbols(), threading.Lock()
        self.sizing = sizing = Sizing(samples, self._symbols, rooms)
        self._context = contextvars.copy_context()
        self._context.run(nodes.trace.set, nodes.Trace(sizing.symbols))
        self._symbolic = self._context.run(_like, stage, arguments, rooms.parts(sizing.pattern))
        roomy = self._context.run(_like, stage, arguments, rooms.parts(sizing.rooms))
        super().__init__(stage, roomy, is_timed)
        self._bound = functools.lru_cache(_KEPT_BINDINGS)(self._bind)

    def _extras(self) -> list[Any]:
        return [jax.ShapeDtypeStruct((len(self.sizing.limits),), np.int64)]

    def _stored(self, details: Any) -> tuple[Slot, Any]:
        """Programs that differ only in their conditions have places one after another."""
        for attempt in itertools.count():
            slot, stored = super()._stored((details, str(self.sizing.pattern), attempt))
            self.sizing.require(stored[1].sizes.conditions if stored else [])
            if self.sizing.takes(self.sizing.sample):
                break
        return slot, stored

    def _tracer(self, zero: Any) -> PaddedTracer:
        return PaddedTracer(self._stage.constants, self._platform, zero, self.sizing)

    def _compile(self) -> Any:
        try:
            return super()._compile()
        except errors.InternalError as error:
            raise self._obstacle(error.message, None) from None

    def _traced(self) -> Any:
        try:
            return self._context.copy().run(self._rewritten)
        except Unpaddable as error:
            raise self._obstacle(str(error), self._node_in(error.scope)) from None
        except errors.OpError as error:
            culprit = next((n for n in self._stage.working if n.op is error.op), None)
            raise self._obstacle(error.message, culprit) from None
        except Untraceable:
            raise
        except Exception as error:  # JAX is not written for these symbols, and exact shapes work
            raise self._obstacle(f"{type(error).__name__}: {error}", None) from None

    def _rewritten(self) -> Any:
        stage, cells = self._stage, len(self._cells)
        self._built_in = [x if i in stage.by_value else None for i, x in enumerate(self._symbolic)]
        abstract = self._abstract()
        inputs = [self._symbolic[index] for index in self._passed]
        place = cells + len(inputs)  # of the symbols
        closed = jax.make_jaxpr(self._step)(*abstract[:cells], *inputs, *abstract[place + 1 :])
        count = len(self._outline.written)
        if any(has_symbols(aval.shape) for aval in closed.out_avals[:count]):
            raise Unpaddable("a variable takes a shape that varies")

        def step(*values: Any) -> list[Any]:
            given = jax.tree.leaves([values[:place], values[place + 1 :]])
            return Rewriter(self.sizing, values[place]).evaluate(closed, given)

        traced = self._jitted(step).trace(*abstract)
        self._note_formulas([aval.shape for aval in closed.out_avals[count:]])
        return traced

    def _note_formulas(self, shapes: list[Any]) -> None:
        symbols, leaves = self.sizing.symbols, self._outline.known
        if Size in map(type, _statics(self._outline.structure)):
            raise Unpaddable("a list holds a list whose size varies")
        known = {
            place: (str(leaf.tolist()), leaf.dtype)
            for place, leaf in enumerate(leaves)
            if is_symbolic(leaf)
        }
        formulas = _Formulas([*symbols.conditions], str(shapes), known)
        plain = [None if place in known else leaf for place, leaf in enumerate(leaves)]
        self._outline = self._outline._replace(known=plain, sizes=formulas)
        self.sizing.require(formulas.conditions)

    def _node_in(self, scope: str) -> Node | None:
        number = timing.innermost(scope)
        return None if number is None else self._stage.working[number]

    def _obstacle(self, reason: str, culprit: Node | None) -> Untraceable:
        obstacle = Untraceable(f"has a size that varies, and {reason}")
        obstacle.culprit = culprit
        obstacle.node = next((n for n in self._stage.nodes if culprit in set(walk([n]))), None)
        return obstacle

    def _free(self, arguments: list[Any]) -> tuple[int, ...]:
        return self.sizing.free(list(itertools.chain(*numbers_of(self._stage, arguments))))

    def _bind(self, free: tuple[int, ...]) -> _Binding:
        formulas, known = self._outline.sizes, self._outline.known.copy()
        for place, (text, dtype) in formulas.known.items():
            known[place] = np.array(self.sizing.function(text)(*free), dtype)
        shapes = self.sizing.function(formulas.shapes)(*free)
        return _Binding(np.array(free, np.int64), known, shapes)

    def _given(self, arguments: list[Any]) -> list[Any]:
        return [*super()._given(arguments), self._bound(self._free(arguments)).symbols]

    def _foreseen(self, arguments: list[Any]) -> tuple[list[Any], Sequence[tuple[int, ...]]]:
        _, known, shapes = self._bound(self._free(arguments))
        return known.copy(), shapes

    def _failure(self, report: np.ndarray, arguments: list[Any]) -> errors.OpError:
        free = self._free(arguments)
        with self._describing:
            self._trace_checks()
            self._symbols.become(lambda text: self.sizing.function(text)(*free))
            return self._context.copy().run(super()._failure, report, arguments)


def _like(stage: Stage, arguments: list[Any], parts: list[tuple[Any, ...]]) -> list[Any]:
    """Stand-ins for the arguments, with those shapes and deciding elements."""
    each, xp = iter(parts), PaddedNamespace("")

    def stand_in(index: int, argument: Any) -> Any:
        if (elements := deciding(stage, index, argument)) is not None:
            if isinstance(argument, SteadyHistory):
                return SteadyHistory((*argument.shape[:2], next(each)), argument.length)
            return xp.known(next(each), argument.dtype).reshape(elements.shape)
        if index not in stage.by_value:
            return jax.tree.map(lambda x: jax.ShapeDtypeStruct(next(each), x.dtype), argument)
        return None if argument is None else np.array(argument)

    return list(itertools.starmap(stand_in, enumerate(arguments)))


def _statics(structure: Any) -> list[Any]:
    own = jax.tree.leaves((structure.node_data() or [None, None])[1])
    return own + [each for child in structure.children() for each in _statics(child)]
