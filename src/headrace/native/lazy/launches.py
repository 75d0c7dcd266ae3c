"""Each group of nodes as one call of generated code."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from headrace.native import elementwise, functions, loops, pool, target, transposing, workers
from headrace.native.kernels import Later
from headrace.native.lazy import machine, views
from headrace.native.lazy.nodes import (
    Call,
    Check,
    Constant,
    Counting,
    Kernel,
    Map,
    Node,
    Reduce,
    Row,
    View,
)  # fmt: skip
from headrace.native.lazy.sizes import Unsupported, example, same
from headrace.native.loops import FIXED, PACKED, STRIDED, Form, Operand

#: Threads divide columns at a multiple of this, so that they share no cache line.
_GRAIN = 32
_addresses: dict[Later, int] = {}


def calls(groups: Sequence[Sequence[Node]], needed: Container[Node]) -> list[Call]:
    """Of a loop's results, only those that are `needed` are stored."""
    made = [_call(group, needed) for group in groups]
    _compile([word for each in made for word in (each.task, *each.words) if type(word) is Later])
    return [each._replace(task=_now(each.task), words=[*map(_now, each.words)]) for each in made]


def _compile(wanted: Sequence[Later]) -> None:
    """On all cores. Loops are the shortest, and come last, so that the cores finish together."""
    if new := [later for later in dict.fromkeys(wanted) if later not in _addresses]:
        new.sort(key=lambda later: Form in map(type, later.arguments))
        work: list[Any] = [functools.partial(later.compile, *later.arguments) for later in new]
        found = workers.results(list[Any]([pool.handle, machine.entry]) + work)[2:]
        _addresses.update(zip(new, found, strict=True))


def _now(word: Any) -> Any:
    return _addresses[word] if type(word) is Later else word


def _call(group: Sequence[Node], needed: Container[Node]) -> Call:
    node, size = group[0], math.prod(group[0].shape)
    if isinstance(node, Check):
        return Call(machine.CHECK, 0, 0, node.inputs)
    if isinstance(node, Row):
        words = [node, *node.inputs, node.inputs[0].shape[0], size * node.dtype.itemsize]
        return Call(machine.POINT, 0, 0, words)
    if isinstance(node, Kernel):
        planned = node.plan(node.whole)
        if len(group) > 1:
            planned = _with_sequel(planned, node, _Loop(group[1:], needed))
        return planned if size else planned._replace(count=0)
    return (len(group) == 1 and _transposing_call(node)) or _loop_call(group, needed)


def _transposing_call(node: Node) -> Call | None:
    """For a copy that reads along one axis and writes along another."""
    if not isinstance(node, Map) or node.operation != "cast" or node.dtype.itemsize < 4:
        return None
    (source,) = node.inputs
    if source.node.dtype != node.dtype or isinstance(source.node, Counting):
        return None
    sizes, steps = views.runs(node.shape, [source.steps, node.target.steps])
    axes = [(size, *each) for size, each in zip(sizes, steps, strict=True)]
    read = next((axis for axis in axes[:-1] if same(axis[1], 1)), None)
    lanes = functions.lanes(node.dtype)
    if not read or not same(axes[-1][2], 1) or example(read[0]) < lanes // 2 or sizes[-1] < lanes:
        return None
    axes.remove(read)
    (rows, _, down), (columns, across, _), block = read, axes.pop(), transposing.BLOCK
    blocks = (rows + (block - 1)) // block * max(columns // block, 1)
    words = [source, node.target, rows, columns, down, across, len(axes)]
    return Call(
        transposing.task(node.dtype.itemsize),
        blocks * math.prod(size for size, *_ in axes),
        math.prod(sizes),
        [*words, *(word for axis in axes[::-1] for word in axis)],
    )


class _Loop:
    def __init__(self, group: Sequence[Node], needed: Container[Node]) -> None:
        self.steps: list[tuple[Any, ...]] = []
        #: For each operand its role, its view or its address, and the value that it stores.
        self.operands: list[tuple[str, View, int]] = []
        self._values: dict[Any, int] = {}
        for node in group:
            assert isinstance(node, Map | Reduce)
            inputs = [self._value(view) for view in node.inputs]
            if isinstance(node, Reduce):
                self.operands.append((node.operation, node.target, inputs[0]))
                continue
            is_idle = node.operation == "cast" and node.dtype == node.inputs[0].node.dtype
            self._values[node] = (
                inputs[0] if is_idle else self._step(node.operation, node.dtype, *inputs)
            )
            if node in needed:
                self.operands.append(("store", node.target, self._values[node]))

    def _step(self, *step: Any) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _value(self, view: View) -> int:
        if view.node in self._values:
            return self._values[view.node]
        if view not in self._values:
            self._values[view] = self._loaded(view)
        return self._values[view]

    def _loaded(self, view: View) -> int:
        node, role = view.node, "count" if isinstance(view.node, Counting) else "load"
        if isinstance(node, Constant) and node.array.size == 1:
            if node.dtype.kind != "f":
                return self._step("constant", node.dtype, node.array.item())
            # LLVM would drop a product with 1, which flushes a denormal.
            role, view = (
                "bits",
                view._replace(offset=node.array.view(f"i{node.dtype.itemsize}").item()),
            )
        self.operands.append((role, view, -1))
        return self._step("operand", node.dtype, len(self.operands) - 1)

    def laid_out(
        self, columns: Any, steps: Sequence[Sequence[Any]], reduces: str = ""
    ) -> tuple[Form, list[Any]]:
        """Its form, and its operands' addresses followed by their `steps`, in bytes."""
        operands, addresses, scales = [], list[Any](), []
        for (role, view, source), step in zip(self.operands, steps[-1], strict=True):
            is_packed, is_value = same(step, 1) or same(columns, 1), role in ("count", "bits")
            motion = PACKED if is_packed else FIXED if same(step, 0) else STRIDED
            dtype = view.node.dtype
            operands.append(Operand(role, dtype, FIXED if role == "bits" else motion, source))
            addresses.append(view.offset if is_value else view)
            scales.append(1 if is_value else dtype.itemsize)
        in_bytes = [a * b for each in steps for a, b in zip(each, scales, strict=True)]
        return Form(tuple(operands), tuple(self.steps), reduces), [*addresses, *in_bytes]

    def heirs(self, others: Sequence[View] = ()) -> list[tuple[Node, Node]]:
        """Each result with each input that is read in step with it, and not among `others`."""
        loaded = [view for role, view, _ in self.operands if role == "load"]
        spared = {view.node.owner for view in loaded if not view.covers(view.node)}
        spared.update(view.node.owner for view in others)
        return [
            (target.node, view.node.owner)
            for role, target, _ in self.operands
            if role == "store" and isinstance(target.node, Map)
            for view in loaded
            if view.node.owner not in spared
            and view.node.dtype.itemsize == target.node.dtype.itemsize
        ]


def _with_sequel(call: Call, kernel: Kernel, loop: _Loop) -> Call:
    assert kernel.matrix
    matrices: list[Any] = [views.reshaped(view, kernel.matrix) for _, view, _ in loop.operands]
    steps = [[view.steps[axis] for view in matrices] for axis in (0, 1)]
    form, words = loop.laid_out(kernel.matrix[1], steps)
    work = call.work + math.prod(kernel.matrix) * _cost(form) // 8
    words = [*call.words[:-1], loops.body(form), len(matrices), *words]
    return Call(call.task, call.count, work, words, loop.heirs(kernel.inputs))


def _loop_call(group: Sequence[Node], needed: Container[Node]) -> Call:
    loop, shape = _Loop(group, needed), group[0].inputs[0].shape
    reduced = next((node.axes for node in group if isinstance(node, Reduce)), ())
    # An imagined operand that stands still along the reduced axes keeps them from the others.
    kept = [1 if axis in reduced or same(size, 0) else size for axis, size in enumerate(shape)]
    marker = [0 if axis in reduced else math.prod(kept[axis + 1 :]) for axis in range(len(shape))]
    sizes, steps = views.runs(shape, [*(view.steps for _, view, _ in loop.operands), tuple(marker)])
    while len(sizes) < 2:
        sizes, steps = [1, *sizes], [[0] * len(loop.operands) + [1], *steps]
    if len(sizes) > loops.MOST_AXES:
        raise Unsupported("there are too many axes")
    if _is_narrow(*sizes[-2:]):
        sizes[-2:], steps[-2:] = sizes[:-3:-1], steps[:-3:-1]
    is_kept = [not same(each.pop(), 0) for each in steps]
    reduces = "columns" if not is_kept[-1] else "" if is_kept[-2] else "rows"

    form, places = loop.laid_out(sizes[-1], steps, reduces)
    split, grain = _division(sizes, is_kept)
    count = (sizes[split] + (grain - 1)) // grain if is_kept[split] else 1
    grain = grain if is_kept[split] else sizes[split]
    words = [loops.body(form), len(form.operands), len(sizes), split, grain, *sizes, *places]
    return Call(loops.DRIVER, count, math.prod(sizes) * _cost(form) // 8, words, loop.heirs())


def _is_narrow(rows: Any, columns: Any) -> bool:
    """Whether vectors had better run down the columns, as for corners of boxes and for colours."""
    most = 2 if target.current().has_avx512 else 4  # only there is a part of a vector cheap
    return type(columns) is int and columns <= most and example(rows) >= _GRAIN


def _division(sizes: Sequence[Any], is_kept: Sequence[bool]) -> tuple[int, int]:
    """The axis that threads divide: the first that is long enough to share evenly."""
    grains = [1] * (len(sizes) - 1) + [_GRAIN]
    enough = 8 * pool.thread_count()
    counts = [
        min(example(size) // grain, enough) if kept else -1
        for size, grain, kept in zip(sizes, grains, is_kept, strict=True)
    ]
    split = int(np.argmax(counts))
    return split, grains[split]


def _cost(form: Form) -> int:
    """For eight elements."""
    moved = sum({FIXED: 0, PACKED: 3, STRIDED: 16}[operand.motion] for operand in form.operands)
    return moved + sum(
        12 if name in elementwise.COSTLY else name != "operand" for name, *_ in form.steps
    )
