"""Op types of earlier releases, and others that are a thin layer over ours."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.formats import protos
from headrace.graph import Operation, Tensor, registry, value_of
from headrace.graph.node_defs import OWN_PREFIX
from headrace.ops import array, basics, checkpoints, math, state
from headrace.ops.exporting.portable import FUNCTION_ATTRS
from headrace.ops.importing import definitions
from headrace.ops.importing.converters import converts
from headrace.ops.importing.nodes import Node, Port

#: These differ from their successors only in the type of a handle, or in passing a reference.
_SUCCEEDED = """
    FIFOQueue FixedLengthRecordReader HashTable IdentityReader InitializeTable
    InitializeTableFromTextFile LookupTableExport LookupTableFind LookupTableImport
    LookupTableInsert LookupTableSize MutableDenseHashTable MutableHashTable
    MutableHashTableOfTensors PaddingFIFOQueue PriorityQueue QueueClose QueueDequeue
    QueueDequeueMany QueueDequeueUpTo QueueEnqueue QueueEnqueueMany QueueIsClosed QueueSize
    RandomShuffleQueue ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted ReaderRead
    ReaderReadUpTo ReaderReset Stack StackClose StackPop StackPush TFRecordReader
    TextLineReader Variable WholeFileReader
"""
_RENAMED = {
    **{old: old + "V2" for old in _SUCCEEDED.split()},
    **{f"Ref{op}": op for op in ("Enter", "Exit", "Identity", "Merge", "NextIteration", "Switch")},
    **dict.fromkeys(["DebugGradientIdentity", "DeepCopy"], "Identity"),
    "Iterator": "IteratorV2",
    "IteratorFromStringHandle": "IteratorFromStringHandleV2",
    "IteratorGetNextSync": "IteratorGetNext",
    "PlaceholderV2": "Placeholder",
}
#: Until this version a placeholder's empty shape meant that nothing was known of it.
_LAST_WITHOUT_SCALARS = 21


def upgrade(node: Node, producer: int) -> Iterator[Node]:
    """The node in the form, or as the several nodes, that the importer knows."""
    if own := node.attr(OWN_PREFIX + "op"):
        node.op, node.attrs = own, {k: v for k, v in node.attrs.items() if k.startswith("_")}
        del node.attrs[OWN_PREFIX + "op"]
    is_old_placeholder = node.op == "Placeholder" and producer <= _LAST_WITHOUT_SCALARS
    if (is_old_placeholder or node.op == "Variable") and node.attr("shape") == ():
        node.attrs = {**node.attrs, "shape": protos.AttrValue(shape={"unknown_rank": True})}
    node.op = _RENAMED.get(node.op, node.op)
    if node.op.endswith("Dataset"):
        yield from _simplify_dataset(node)
    yield node


def _simplify_dataset(node: Node) -> Iterator[Node]:
    """Takes out what only tunes speed. Gives any nodes that must come before."""
    node.op = node.op.removeprefix("Experimental")
    if (key := FUNCTION_ATTRS.get(node.op)) is not None:
        node.attrs = {"f" if name == key else name: value for name, value in node.attrs.items()}
    elif node.op == "ParallelInterleaveDataset":
        node.op, node.inputs = "InterleaveDataset", node.inputs[:-3]
    elif node.op == "MapAndBatchDataset" and len(node.inputs) > 3:
        *mapped, size, _, drop = node.inputs
        shapes = [shape and shape[1:] for shape in node.attr("output_shapes")]
        rows = protos.AttrValue(list={"shape": [TensorShape(s).as_proto() for s in shapes]})
        attrs = {**node.attrs, "output_shapes": rows}
        yield Node(f"{node.name}/map", "MapDataset", mapped, attrs=attrs, device=node.device)
        node.op, node.inputs = "BatchDatasetV2", [Port(f"{node.name}/map"), size, drop]
        node.attrs = {key: node.attrs[key] for key in ("output_types", "output_shapes")}


@converts("ControlTrigger")
def _trigger(node: Node, name: str) -> Operation:
    return basics.no_op(name)


@converts(
    "MaxIntraOpParallelismDataset", "ModelDataset", "OptimizeDataset", "PrivateThreadPoolDataset"
)
def _tuning(node: Node, name: str, dataset: Tensor, *settings: Tensor) -> Tensor:
    return basics.Identity(dataset, name=name)


@converts("BatchDataset")
def _batch(node: Node, name: str, dataset: Tensor, size: Tensor) -> Tensor:
    element = {key: node.attr(key) for key in ("output_types", "output_shapes")}
    return definitions.find("BatchDatasetV2")(dataset, size, False, name=name, **element)  # type: ignore[misc]


@converts("Concat")
def _concat(node: Node, name: str, axis: Tensor, *values: Tensor) -> Tensor:
    return array.concat(list(values), axis, name=name)


@converts("Reverse")
def _reverse(node: Node, name: str, tensor: Tensor, flags: Tensor) -> Tensor:
    known = value_of(flags)
    axes = array.reshape(array.where(flags), [-1]) if known is None else known.nonzero()[0]
    return array.reverse(tensor, axes, name=name)


@converts("BatchNormWithGlobalNormalization")
def _batch_norm(node: Node, name: str, x: Tensor, *statistics: Tensor) -> Tensor:
    mean, variance, offset, scale = statistics
    factor = math.rsqrt(variance + node.attr("variance_epsilon"))
    if node.attr("scale_after_normalization"):
        factor *= scale
    return math.add((x - mean) * factor, offset, name=name)


@converts("Empty")
def _empty(node: Node, name: str, shape: Tensor) -> Tensor:
    return basics.Identity(array.zeros(shape, node.attr("dtype")), name=name)


@converts("InplaceAdd", "InplaceSub", "InplaceUpdate")
def _with_rows(node: Node, name: str, x: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    scatter = registry.lookup("TensorScatter" + node.op.removeprefix("Inplace"))
    return scatter(x, indices[:, None], rows, name=name)


@converts("VariableShape")
def _variable_shape(node: Node, name: str, handle: Tensor) -> Tensor:
    value = state.read_handle(handle)
    return array.shape(value, name=name, out_type=node.attr("out_type", dtypes.int32))


@converts("Restore", "RestoreSlice")
def _restore(node: Node, name: str, pattern: Tensor, key: Tensor, part: Any = "") -> Any:
    listing = array.stack([key]), array.stack([part])
    return checkpoints.RestoreV2(pattern, *listing, dtypes=[node.attr("dt")], name=name)


@converts("Save")
def _save(node: Node, name: str, path: Tensor, keys: Tensor, *values: Tensor) -> Operation:
    return checkpoints.SaveSlices(path, keys, [""] * len(values), list(values), name=name)
