"""Calling an op's kernel, and reporting its failure: the part that both executors share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.base.shapes import Dims
from headrace.graph import Operation, facts, registry
from headrace.graph.registry import Rule
from headrace.runtime.planning.ir import Call
from headrace.runtime.state.cells import Cell

#: Ops that leave out their dead inputs. Any other is dead itself if an input is.
SKIP_DEAD_INPUTS = {"MergeSummary"}


def check_shapes(node: Call, operands: Sequence[Any]) -> list[Dims]:
    """Run the op's shape rule on real operands, and give the shapes of all its outputs."""
    known = []
    for source, operand, tensor in zip(node.operands, operands, node.op.inputs, strict=True):
        if isinstance(source, Cell):
            shape = tensor.dims if tensor.dtype.is_ref and operand.shape is None else operand.shape
            known.append(facts.Known(shape, source.dtype, None))
        elif operand is None or source.dtype is dtypes.variant:
            known.append(facts.Known((), source.dtype, None))
        else:
            value = operand if isinstance(operand, np.ndarray) else None
            known.append(facts.Known(operand.shape, source.dtype, value))
    try:
        return facts.infer_shapes(node.op, known)
    except ValueError as error:
        raise errors.InvalidArgumentError.of(str(error)).attach(node.op) from None


class Invocation:
    """A kernel, bound to the attributes of one op."""

    def __init__(self, op: Operation, kernel: Rule | None) -> None:
        if kernel is None:
            raise errors.UnimplementedError.of(f"Headrace cannot run {op.type} ops.").attach(op)
        self.op, self.function = op, kernel.function
        self.keywords = kernel.select({**op.attrs, "op": op})
        self.wants_context = "context" in kernel.keywords
        schema = op.definition.schema
        self._grouped = any(arg.is_list for arg in schema.inputs)
        self._single = len(schema.outputs) == 1 and not schema.outputs[0].is_list
        self._values = [i for i, tensor in enumerate(op.outputs) if not tensor.dtype.is_ref]

    @property
    def is_simple(self) -> bool:
        """Whether the kernel takes one array for each operand, and gives one result."""
        return self._single and bool(self._values) and not (self._grouped or self.wants_context)

    def arguments(self, operands: Sequence[Any]) -> Sequence[Any]:
        if self._grouped:
            return registry.group(self.op.definition.schema.inputs, operands, self.op.attrs)
        return operands

    def __call__(self, xp: Any, operands: Sequence[Any], **extras: Any) -> list[Any]:
        """One result for each output that is not a reference."""
        result = self.function(xp, *self.arguments(operands), **self.keywords, **extras)
        if not self._values:
            return []
        if self._single:
            return [result]
        results = registry.ungroup(self.op.definition.schema.outputs, result)
        return [results[index] for index in self._values]


def out_of_memory(error: BaseException) -> errors.OpError:
    from headrace.base import hardware

    detail = str(error).removeprefix("RESOURCE_EXHAUSTED: ").rstrip(".")
    detail = re.sub(r"(\d{4,}) bytes", lambda match: hardware.size(int(match[1])), detail)
    return errors.ResourceExhaustedError.of(
        f"OOM when allocating tensor: {detail}. Now {hardware.free_memory()}. Use a smaller batch "
        "or model; `headrace devices` shows who else holds memory."
    )
