"""Cuts a segment's nodes into the fewest pieces of generated code, and the nodes between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from headrace.base import dtypes
from headrace.graph import Tensor, registry
from headrace.graph.convert import Const
from headrace.runtime.planning.ir import Call, If, Node, Read, Value, free_values, walk
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state.cells import Cell

#: The types of the inputs whose elements may be built into a program.
DECIDING_TYPES = dtypes.int32, dtypes.int64, dtypes.bool
_TYPES = {
    dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.bool, dtypes.int8,
    dtypes.int16, dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64,
}  # fmt: skip
#: Conds that nest deeper are left outside, since each level of pieces takes Python's stack.
_DEEPEST = 8


@dataclass(eq=False)
class Piece(Node):
    nodes: list[Node] = field(default_factory=list)
    #: The positions of the inputs whose elements may decide a shape.
    by_value: list[int] = field(default_factory=list)
    #: The variables that nothing else in the segment writes.
    own: list[Cell] = field(default_factory=list)


def _is_free(node: Node) -> bool:
    return node.is_inert or isinstance(node, Read)


def _is_wording(node: Node, value: Value) -> bool:
    """Whether it is a constant in a check's message, which only NumPy ever words."""
    is_check = isinstance(node, Call) and not node.outputs and not node.cells
    return is_check and isinstance(value, Tensor) and value.op.definition is Const


def may_fuse(node: Node, with_lists: bool = False) -> bool:
    """Whether it is worth tracing, apart from what is inside it."""
    if isinstance(node, Call):
        definition = node.op.definition
        if definition.is_native or not definition.xla_kernel:
            return False
        if registry.holds(definition.host, node.op):
            return False
    elif not (isinstance(node, If) or _is_free(node)):
        return False
    inputs = (value for value in node.inputs if not _is_wording(node, value))
    found = {each.dtype.base_dtype for each in (*inputs, *node.outputs, *node.cells)}
    return node.is_inert or _TYPES.issuperset(found - {dtypes.variant} if with_lists else found)


def _fuses_whole(node: Node, depth: int = 0) -> bool:
    inner = (each for block in node.blocks for each in block.nodes)
    return depth < _DEEPEST and may_fuse(node) and all(_fuses_whole(n, depth + 1) for n in inner)


def deciding_values(nodes: Sequence[Node]) -> set[Value]:
    """Those whose elements may decide a shape, or a branch that had better be built in."""
    deciding: set[Value] = set()
    flags: set[Value] = set()
    for node in reversed(list(walk(nodes))):
        if isinstance(node, If):
            flags.add(node.predicate)
            for place in (i for i, merged in enumerate(node.merged) if merged in deciding):
                deciding.update([node.predicate, *(b.results[place] for b in node.blocks)])
        elif isinstance(node, Call):
            deciding.update(node.at(registry.static_positions(node.op)))
            for found in () if node.op.definition.shape_only else (deciding, flags):
                if not found.isdisjoint(node.outputs):
                    found.update(node.inputs)
    return deciding | {flag for flag in flags if flag.dtype is dtypes.bool and not flag.dims}


def cut(stage: Stage, refused: Collection[Node], writers: Counter[Cell]) -> list[Node]:
    """`writers` counts the nodes of the whole segment that write each variable."""
    working = (node for node in stage.nodes if not _is_free(node) and node not in refused)
    levels = _levels(stage.nodes, set(filter(_fuses_whole, working)))
    members: dict[int, list[Node]] = defaultdict(list)
    for node in stage.nodes:
        members[levels[node]].append(node)
    made: list[Node] = []
    needed = set(stage.outputs)
    for level, nodes in sorted(members.items(), reverse=True):
        inputs = free_values(nodes, (), stage.constants)
        if level % 2 and not all(map(_is_free, nodes)):
            outputs = [value for node in nodes for value in node.outputs if value in needed]
            made.append(_piece(nodes, inputs, outputs, writers))
        else:
            made += reversed(nodes)
        needed.update(inputs)
    return made[::-1]


def _levels(nodes: Sequence[Node], fused: Collection[Node]) -> dict[Node, int]:
    """Odd levels are pieces. A write still follows all that preceded it, any of which may fail."""

    def misplaced(node: Node, level: int) -> bool:
        if isinstance(node, Read) and node.outputs[0].dtype.base_dtype not in _TYPES:
            return bool(level % 2)
        return not _is_free(node) and level % 2 != (node in fused)

    levels: dict[Node, int] = {}
    top = 0
    for node in nodes:
        level = top if node.writes_variables else max([levels.get(n, 0) for n in node.after] or [0])
        levels[node] = level + misplaced(node, level)
        top = max(top, levels[node])

    # The rest waits until it is needed, so that it is fused with its users, and a table is read
    # beside them.
    latest: dict[Node, int] = {}
    limit = top
    for node in reversed(nodes):
        if node in fused or _is_free(node):
            level = min(latest.get(node, top), limit)
            levels[node] = level - misplaced(node, level)
        if node.writes_variables:
            limit = levels[node]
        for earlier in node.after:
            latest[earlier] = min(latest.get(earlier, top), levels[node])

    # But a size is taken as soon as can be, so that no array is kept for that alone.
    for node in nodes:
        if node in fused and node.op.definition.shape_only and node.op.definition.fold_rule:
            level = max([levels.get(earlier, 0) for earlier in node.after] or [0])
            levels[node] = level + misplaced(node, level)
    return levels


def _piece(
    nodes: list[Node], inputs: list[Value], outputs: list[Value], writers: Counter[Cell]
) -> Piece:
    deciding = deciding_values(nodes)
    written = Counter(cell for node in nodes for cell in node.written)
    return Piece(
        nodes[-1].op,
        inputs,
        outputs,
        cells={cell: None for node in nodes for cell in node.cells},
        written=dict.fromkeys(written),
        nodes=nodes,
        by_value=[
            i
            for i, value in enumerate(inputs)
            if value in deciding and value.dtype in DECIDING_TYPES
        ],
        own=[cell for cell, count in written.items() if count == writers[cell]],
    )
