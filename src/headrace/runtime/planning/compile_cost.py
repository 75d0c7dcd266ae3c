"""About how long XLA takes to trace and compile a stage, judged from its ops' traits.

The figures are seconds for one node on one core, from compiling 40 of each kind.
"""

from __future__ import annotations

from headrace.graph import dims, registry
from headrace.graph.evaluation import SMALL
from headrace.runtime.planning.ir import Call, Constants, Node, Value
from headrace.runtime.planning.stages import Stage

_PROGRAM = 0.15
#: What is worked out while tracing, and what is fused into its neighbour or is a library's call.
_SHAPE_ARITHMETIC, _FUSED = 0.0003, 0.0015
_OWN_KERNEL, _CONTROL = 0.005, 0.01
#: Indices are checked by kernels of their own, and then a gather or a scatter is a loop.
_CHECK, _INDEXED, _SPARSE_UPDATE = 0.02, 0.03, 0.05
#: Ten rounds of Philox.
_RANDOM = 0.11


def seconds(stage: Stage) -> float:
    return _PROGRAM + sum(_of_node(node, stage.constants) for node in stage.working)


def _of_node(node: Node, constants: Constants) -> float:
    if not isinstance(node, Call):
        return _CONTROL if node.blocks else 0.0
    op, definition = node.op, node.op.definition
    if node.state:
        return _RANDOM
    if node.is_pure and all(map(_may_be_a_shape, node.outputs)):
        return _SHAPE_ARITHMETIC
    if definition.cost_rule or registry.holds(definition.elementwise, op):
        return _FUSED + _OWN_KERNEL * len(node.written)
    if _takes_indices(node, constants):
        return _SPARSE_UPDATE if node.written else _INDEXED
    if node.written:
        return _OWN_KERNEL * len(node.written)
    if not node.outputs:
        return _CHECK
    return _FUSED if definition.rearranges or node.cells else _OWN_KERNEL


def _may_be_a_shape(value: Value) -> bool:
    is_short = value.dims is None or (
        len(value.dims) < 2 and (dims.product(value.dims) or 0) <= SMALL
    )
    return value.dtype.is_integer and is_short


def _takes_indices(node: Call, constants: Constants) -> bool:
    op = node.op
    known = {*registry.static_positions(op), *registry.positions(op, op.definition.shape_only)}
    data = node.at(p for p in range(1, len(node.operands)) if p not in known)
    is_arithmetic = all(value.dtype.is_integer for value in (*node.inputs, *node.cells))
    first = node.inputs[:1] if not is_arithmetic and 0 not in known else []
    return any(value.dtype.is_integer and value not in constants for value in (*first, *data))
