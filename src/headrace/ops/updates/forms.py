"""From one update formula to its ops: dense and sparse, on ref and on resource variables."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, dims
from headrace.graph.registry import Rule
from headrace.ops.common import updated_rows
from headrace.ops.state import is_ref, variable_dims
from headrace.ops.updates.duplicates import PaddedUnique, spare_rows

Formula = Callable[..., Sequence[Array]]

DENSE = ("Apply", "ResourceApply")
ALL_FORMS = (*DENSE, "SparseApply", "ResourceSparseApply")
_SECONDS_PER_ELEMENT = 2e-9  # of each variable and slot, for NumPy
#: Every update op, by type.
UPDATE_OPS: dict[str, Op] = {}


class Update:
    """An optimizer's step on one variable and its slots.

    `formula(xp, *inputs, **flags)` names the dense op's inputs in order, and gives the new values
    of the first `tables` of them, which are variables. It must work element by element, since the
    sparse forms apply it to the rows that they touch.
    """

    def __init__(self, name: str, tables: int, forms: Sequence[str], formula: Formula) -> None:
        self._tables = tables
        self._formula = Rule(formula)
        self._inputs = inspect.getargs(formula.__code__).args[1 : formula.__code__.co_argcount]
        self._grad = self._inputs.index("grad" if "grad" in self._inputs else "delta")
        self._ops = {form: self._define(form, name) for form in forms}

    def __call__(self, *inputs: Any, indices: Any = None, **attrs: Any) -> Operation:
        """Add the op that suits the variables; with `indices`, the gradient is those rows'."""
        arguments = list(inputs)
        form = "Apply" if indices is None else "SparseApply"
        if indices is not None:
            arguments.insert(self._grad + 1, indices)
        if is_ref(inputs[0]):
            op = self._ops[form](*arguments, **attrs).op
        else:
            arguments[: self._tables] = [table.handle for table in inputs[: self._tables]]
            op = self._ops["Resource" + form](*arguments, **attrs)
        if indices is not None and getattr(indices, "op", op).definition is PaddedUnique:
            op.attrs["_padded"] = True
        return op

    def _define(self, form: str, name: str) -> Op:
        by_handle, sparse = "Resource" in form, "Sparse" in form
        tables = self._inputs[: self._tables]
        inputs = [f"{table}: {'resource' if by_handle else 'Ref[T]'}" for table in tables]
        inputs += [
            f"{other}: {'int64' if other == 'global_step' else 'T'}"
            for other in self._inputs[self._tables :]
        ]
        attrs = ["T: numbers", "use_locking: bool = False"]
        flags = self._formula.function.__kwdefaults__ or {}
        attrs += [f"{flag}: bool = {default}" for flag, default in flags.items()]
        if sparse:
            inputs[self._grad : self._grad + 1] = ["grad: T", "indices: Tindices"]
            attrs.insert(1, "Tindices: indices")
        result = "" if by_handle else " -> out: Ref[T]"
        op = Op(
            f"{form}{name}({', '.join([*inputs, '*', *attrs])}){result}",
            writes=tables,
            writes_again=_may_repeat_rows if sparse else False,
            host=_may_repeat_rows if sparse else False,
        ).no_gradient()
        op.shape(self._sparse_shape if sparse else self._dense_shape)
        op.kernel(self._sparse_kernel if sparse else self._dense_kernel)
        if not sparse:
            op.cost(lambda var, *rest: math.prod(var.shape) * len(tables) * _SECONDS_PER_ELEMENT)
        UPDATE_OPS[op.name] = op
        return op

    def _table_dims(self, inputs: Sequence[Fact]) -> Dims:
        for index in range(self._tables, len(inputs)):
            if index != self._grad:
                dims.with_rank(inputs[index].dims, 0, f"The shape of {self._inputs[index]}")
        return dims.merge(*map(variable_dims, inputs[: self._tables]))

    def _dense_shape(self, *inputs: Fact) -> Dims:
        return dims.merge(self._table_dims(inputs), inputs[self._grad].dims)

    def _sparse_shape(self, *facts: Fact) -> Dims:
        inputs = list(facts)
        count = dims.with_rank(inputs.pop(self._grad + 1).dims, 1, "indices")
        table = dims.with_rank_at_least(self._table_dims(inputs), 1, "var")
        grad = dims.with_rank_at_least(inputs[self._grad].dims, 1, "grad")
        if grad is None:
            return table
        dims.merge(count, grad[:1])
        return dims.merge(table, (None, *grad[1:]))

    def _dense_kernel(self, xp: Namespace, *inputs: Any, op: Operation) -> None:
        tables = inputs[: self._tables]
        old = [table.read() for table in tables]
        if xp.traced:
            old = [xp.asarray(value) for value in old]
            if xp.is_worth_ordering(old[0]):
                return self._one_at_a_time(xp, inputs, old, op)
        new = self._formula([xp, *old, *inputs[self._tables :]], op.attrs)
        for table, before, after in zip(tables, old, new, strict=True):
            table.write(xp.asarray(after, before.dtype))

    def _one_at_a_time(self, xp: Namespace, inputs: Any, old: list[Array], op: Operation) -> None:
        """The variable, and then its slots from the last, so that each can change in place."""
        waiting = [*range(1, self._tables), 0]
        while waiting:
            index = waiting.pop()
            new = self._formula([xp, *old, *inputs[self._tables :]], op.attrs)[index]
            inputs[index].write(xp.asarray(new, old[index].dtype))
            inputs[index].precede(inputs[later] for later in waiting)
            for later in waiting:
                old[later] = inputs[later].read()

    def _sparse_kernel(self, xp: Namespace, *arrays: Any, op: Operation) -> None:
        inputs = list(arrays)
        indices = inputs.pop(self._grad + 1)
        size = inputs[0].read().shape[0]
        indices = updated_rows(xp, indices, size)
        if not indices.size:
            return
        if not _may_repeat_rows(op):
            self._update_rows(xp, inputs, xp.where(spare_rows(xp, indices), size, indices), op)
            return
        grad, waiting = inputs[self._grad], np.arange(indices.size)
        while waiting.size:  # a row that is named twice takes two steps, in order
            rows, first = np.unique(indices[waiting], return_index=True)
            inputs[self._grad] = grad[waiting[first]]
            self._update_rows(xp, inputs, rows, op)
            waiting = np.delete(waiting, first)

    def _update_rows(self, xp: Namespace, inputs: list[Any], rows: Array, op: Operation) -> None:
        """Step the distinct `rows`, skipping those past the end."""
        tables = inputs[: self._tables]
        old = [xp.take(table.read(), rows, axis=0, mode="clip") for table in tables]
        new = self._formula([xp, *old, *inputs[self._tables :]], op.attrs)
        for table, before, after in zip(tables, old, new, strict=True):
            table.scatter(rows, xp.asarray(after, before.dtype))


def _may_repeat_rows(op: Operation) -> bool:
    return not op.attrs.get("_padded")


def update(name: str, tables: int, forms: Sequence[str] = ALL_FORMS) -> Callable[[Formula], Update]:
    """Decorates a formula, defining the op `form + name` for each of `forms`."""
    return lambda formula: Update(name, tables, forms, formula)
