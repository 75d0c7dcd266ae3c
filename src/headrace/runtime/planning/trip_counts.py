"""Recognises the counters in a loop's test, from which its number of passes follows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from headrace.runtime.planning.ir import Call, Constants, Limit, Value, While

_MIRRORED = {
    "Less": "Greater",
    "LessEqual": "GreaterEqual",
    "Greater": "Less",
    "GreaterEqual": "LessEqual",
}
_SIGNS = {"Add": 1, "AddV2": 1, "Sub": -1}


def find_limits(loop: While, constants: Constants) -> None:
    """Fill in `loop.steps`, `loop.limits` and `loop.counted`."""
    makers = {
        node.outputs[0]: node
        for node in loop.test.nodes + loop.body.nodes
        if isinstance(node, Call) and node.outputs
    }
    for index, (counter, following) in enumerate(
        zip(loop.current, loop.body.results, strict=False)
    ):
        if counter.dtype.is_integer and (step := _step(counter, makers.get(following), constants)):
            loop.steps[index] = step
    loop.counted = True
    conditions = [loop.test.results[0]]
    while conditions:
        maker = makers.get(conditions.pop())
        if maker and maker.op.type == "LogicalAnd":
            conditions += maker.inputs
        elif maker and (limit := _limit(loop, maker)):
            loop.limits.append(limit)
        else:
            loop.counted = False


def _limit(loop: While, comparison: Call) -> Limit | None:
    kind = comparison.op.type
    if kind not in _MIRRORED:
        return None
    left, right = comparison.inputs
    for counter, bound, name in ((left, right, kind), (right, left, _MIRRORED[kind])):
        if counter in loop.current:
            index = loop.current.index(counter)
            step = loop.steps.get(index)
            if step and (step > 0) == name.startswith("Less"):
                return Limit(index, name, bound, step)
    return None


def _step(counter: Value, update: Call | None, constants: Constants) -> int | None:
    if update is None or update.op.type not in _SIGNS:
        return None
    sign, (first, second) = _SIGNS[update.op.type], update.inputs
    if second is counter and sign > 0:
        first, second = second, first
    if first is counter and second in constants and not constants[second].shape:
        return sign * int(constants[second])
    return None


def passes(limit: Limit, start: Any, bound: Any) -> int | None:
    """How many passes the limit allows, if the counter's start and its bound are known."""
    if not all(_is_known(value) and not value.shape for value in (start, bound)):
        return None
    distance = (bound.item() - start.item()) * (1 if limit.step > 0 else -1)
    return max(0, -(-(distance + int(limit.comparison.endswith("Equal"))) // abs(limit.step)))


def _is_known(value: Any) -> bool:
    """It may follow from sizes that are symbols, and the count is then a symbol too."""
    return isinstance(value, np.ndarray) or getattr(value, "is_known", False)


def most_passes(loop: While, current: Sequence[Any], values: Mapping[Value, Any]) -> int:
    """From those values of its variables on. Zero if there is no known bound."""
    counts = (passes(each, current[each.variable], values.get(each.bound)) for each in loop.limits)
    return min((count for count in counts if count is not None), default=0)
