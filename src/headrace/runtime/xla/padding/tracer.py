"""Tracing with symbols for sizes, which JAX takes as dimensions."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from headrace.base import dtypes
from headrace.graph import dims, registry
from headrace.graph.evaluation import Evaluator, Known, infer_shapes
from headrace.graph.kernels import NUMPY, Namespace
from headrace.native.lazy import arrays, nodes, sizes, views
from headrace.native.lazy.sizes import Size
from headrace.ops.control.history import TracedHistory
from headrace.ops.control.list_values import TracedList
from headrace.runtime.planning.ir import Call, Constants, Value
from headrace.runtime.tape.namespace import LazyNamespace
from headrace.runtime.xla.namespace import TracingNamespace, is_concrete
from headrace.runtime.xla.padding.sizing import Rooms, Sizing
from headrace.runtime.xla.padding.symbolic import Symbolic, computed, lazily, told, traced
from headrace.runtime.xla.tracer import Tracer


def has_symbols(shape: Sequence[Any]) -> bool:
    return Size in map(type, shape)


def is_symbolic(value: Any) -> bool:
    return type(value) is Symbolic


class PaddedNamespace(TracingNamespace):
    def __init__(self, platform: str) -> None:
        super().__init__(platform, is_exported=False)
        self.lazy = LazyNamespace()
        self._ranges: dict[int, Any] = {}

    def __getattr__(self, name: str) -> Any:
        found = getattr(jnp, name)
        if isinstance(found, type) or not callable(found):
            return found
        return lambda *given, **options: found(*map(traced, given), **options)

    def known(self, sizes: Any, dtype: Any) -> Any:
        return told(self.lazy.known(sizes, dtype), dtype)

    def is_known(self, array: Any) -> bool:
        return is_symbolic(array) or super().is_known(array)

    def is_settled(self, value: Any) -> bool:
        return is_symbolic(value) or is_concrete(value)

    def settled(self, result: Any, dtype: Any) -> Any:
        if type(result) is Size:
            return self.known(result, dtype)
        return result.astype(dtype) if is_symbolic(result) else super().settled(result, dtype)

    def computed(self, value: Any) -> Any:
        return jax.tree.map(computed, value)

    def for_sizes(self, *sizes: Any) -> Namespace:
        return self if has_symbols(sizes) else NUMPY

    def stack(self, parts: Sequence[Any], axis: int = 0) -> Any:
        """JAX's own takes sizes for unequal unless they are written alike."""
        return jnp.concatenate([jnp.expand_dims(part, axis) for part in parts], axis)

    def arange(self, *bounds: Any, **options: Any) -> Any:
        result = jnp.arange(*(b.item() if is_symbolic(b) else b for b in bounds), **options)
        if len(bounds) == 1:
            self._ranges[id(result)] = result
        return result

    def counts_up(self, indices: Any) -> bool:
        return id(indices) in self._ranges or super().counts_up(indices)

    def check(self, ok: Any, describe: Any, *details: Any) -> None:
        super().check(self.computed(ok), describe, *map(self.computed, details))


class PaddedTracer(Tracer):
    xp: PaddedNamespace

    def __init__(self, constants: Constants, platform: str, zero: Any, sizing: Sizing) -> None:
        super().__init__(constants, platform, zero)
        self.xp, self._sizing = PaddedNamespace(platform), sizing

    def output(self, value: Value) -> Any:
        """The form of a list or a history must be the same for all sizes."""
        output = self.get(value)
        if isinstance(output, TracedList) and type(output.size) is Size:
            output = output.settled(self.xp)
            return dataclasses.replace(output, size=0, count=output.counted(self.xp))
        if isinstance(output, TracedHistory) and type(length := output.length) is Size:
            room = Rooms(self._sizing)(length)
            pairs = zip(output.leaves, output.stacked, strict=True)
            leaves = [_lengthened(leaf, room) if is_stack else leaf for leaf, is_stack in pairs]
            filled = self.xp.known(length, np.int64) if output.filled is None else output.filled
            return dataclasses.replace(output, leaves=leaves, length=room, filled=filled)
        return output

    def _shapes(self, evaluator: Evaluator, operands: list[Any]) -> list[Any]:
        if not any(map(is_symbolic, operands)):
            return super()._shapes(evaluator, operands)
        return infer_shapes(evaluator.op, list(map(self._fact, operands, evaluator.op.inputs)))

    def _fact(self, operand: Any, tensor: Any) -> Known:
        if tensor.dtype is dtypes.variant:
            return Known((), tensor.dtype)
        dtype = operand.dtype if isinstance(operand.dtype, dtypes.DType) else tensor.dtype
        return Known(
            operand.shape, dtype.base_dtype, operand if self.xp.is_known(operand) else None
        )

    def _folded(self, node: Call, operands: list[Any], shapes: list[Any]) -> list[Any] | None:
        if any(value.dtype is dtypes.variant for value in [*node.inputs, *node.outputs]):
            return None
        unread = registry.positions(node.op, node.op.definition.shape_only)
        if not any(map(is_symbolic, operands)) and not any(
            has_symbols(operands[position].shape or ()) for position in unread
        ):
            return super()._folded(node, operands, shapes)
        is_told = all(self.xp.is_settled(o) or p in unread for p, o in enumerate(operands))
        if not (node.is_pure and is_told and all(map(_may_be_few, shapes))):
            return None
        given = [lazily(o) if self.xp.is_settled(o) else _stand_in(o) for o in operands]
        try:
            results = Evaluator(node.op, self.xp.lazy).call(given)
            return [
                told(r, value.dtype.numpy) for r, value in zip(results, node.outputs, strict=True)
            ]
        except sizes.Unsupported:
            return None

    def _estimate(self, node: Call, operands: Sequence[Any], elements: Any) -> float:
        return super()._estimate(node, list(map(_example, operands)), elements)

    def _count(self, shape: Any) -> int:
        return super()._count(shape and tuple(map(sizes.example, shape)))


def _may_be_few(shape: Any) -> bool:
    return not dims.is_full(shape) or (not has_symbols(shape) and math.prod(shape) <= views.FEW)


def _stand_in(array: Any) -> arrays.Array:
    return arrays.Array(nodes.Given(np.dtype(np.float32), array.shape).whole)


def _example(operand: Any) -> Any:
    """As it would be for the sizes of this trace's example."""
    if is_symbolic(operand):
        examples = np.vectorize(sizes.example, [operand.dtype])
        return examples(operand.items)
    if not isinstance(operand, jax.Array):
        return operand
    return np.broadcast_to(np.zeros((), operand.dtype), list(map(sizes.example, operand.shape)))


def _lengthened(stack: Any, room: int) -> Any:
    widths = [(0, room - stack.shape[0], 0)] + [(0, 0, 0)] * (stack.ndim - 1)
    return jax.lax.pad(stack, np.zeros((), stack.dtype), widths)
