"""Traces a loop as one program, which makes many passes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native.lazy.arrays import view_of
from headrace.native.lazy.program import Program, Repetition
from headrace.native.lazy.sizes import Unsupported
from headrace.runtime.planning.ir import Constants, While
from headrace.runtime.tape.lists import LazyHistory, LazyList
from headrace.runtime.tape.loop_inputs import Form, starts
from headrace.runtime.tape.tracer import Tracer
from headrace.runtime.tape.variants import Part, Refused


def trace_loop(
    node: While,
    constants: Constants,
    forms: Sequence[Form],
    by_value: Sequence[int],
    parts: Sequence[Part],
) -> Program:
    """The forms are of the loop's inputs, its current values and its cells.

    After their arrays the program takes a `Repetition`'s two, and then the rows of each list that
    had none and is written. Its notes give those: the place of the list, a shape and a dtype.
    """
    try:
        return _Loop(node, constants).program(forms, by_value, parts)
    except Exception:  # the passes are then made one by one, and a fault is explained there
        raise Refused from None


class _Loop:
    def __init__(self, node: While, constants: Constants) -> None:
        self._node, self._tracer = node, Tracer(constants)
        self._fresh: dict[int, Any] = {}

    def program(self, forms: Sequence[Form], by_value: Sequence[int], parts: Any) -> Program:
        node, tracer, places = self._node, self._tracer, starts(forms)
        items = dict(zip(by_value, parts[places[-1] :], strict=True))
        values = [
            self._value(number, form, parts[place:], items.get(place))
            for number, (form, place) in enumerate(zip(forms, places, strict=False))
        ]
        goes_on, fuel = tracer.given(bool, ()), tracer.given(np.int64, ())
        names = [*node.inputs, *node.current]
        tracer.values = dict(zip(names, values, strict=False))
        tracer.xp.variables = dict(zip(node.cells, values[len(names) :], strict=True))

        tracer.run(node.test.nodes)
        shared = [tracer.get(value) for value in node.test.results[1:]]
        tracer.values.update(zip(node.shared, shared, strict=True))
        tracer.run(node.body.nodes)
        results = [tracer.get(value) for value in node.body.results]
        following, saved = results[: len(node.current)], results[len(node.current) :]
        tracer.values.update(zip(node.current, following, strict=True))
        tracer.run(node.test.nodes)

        pairs = [(goes_on, tracer.get(node.test.results[0]).reshape(()))]
        following += tracer.xp.variables.values()
        for number, new in enumerate(following, len(node.inputs)):
            if isinstance(old := values[number], LazyList) and new is not old:
                if new.first_rows is not old.first_rows:
                    raise Unsupported("a list takes the place of another")
                pairs += [(old.mask, new.mask), (self._fresh.get(number, old.rows), new.rows)]
            elif new is not old:
                pairs.append((old, new))
        if any(old.shape != new.shape for old, new in pairs):
            raise Unsupported("a loop variable changes its shape")
        replaced = {
            old.view_.node: view_of(tracer.xp.broadcast_to(new, old.shape)) for old, new in pairs
        }
        notes = [(number, rows.shape, rows.dtype.str) for number, rows in self._fresh.items()]
        repetition = Repetition(goes_on.view_.node, fuel.view_.node)
        return tracer.program(saved, replaced, repetition, notes)

    def _value(self, number: int, form: Form, shapes: Sequence[Part], items: Part | None) -> Any:
        given = self._tracer.given
        if form.kind != "list":
            array = given(form.dtype, shapes[0], items)
            return array if form.kind == "array" else LazyHistory(array, form.kind == "stack")
        mask = given(bool, shapes[0]) if form.changes else None
        rows = None if form.dtype is None else given(form.dtype, shapes[form.changes])

        def first_rows(like: Any) -> Any:
            if number not in self._fresh:
                self._fresh[number] = given(like.dtype, (*shapes[0], *like.shape[1:]))
            return self._fresh[number]

        return LazyList(form.is_gradient, rows, mask, first_rows, (), form.grows)
