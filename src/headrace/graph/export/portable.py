"""Writing an op that TensorFlow cannot run as others that it can."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.formats import protos
from headrace.graph import registry
from headrace.graph.graph import Graph
from headrace.graph.operation import Operation

#: Stands before the name of an attribute that TensorFlow's op lacks, so that it passes over it.
OWN_PREFIX = "_own_"
_ELEMENT = ("output_types", "output_shapes")
OWN_ATTRS: dict[str, Sequence[str]] = {
    "BatchDatasetV2": ["sparse"],
    "CSVDataset": ["Toutput_types"],
    "FixedLengthRecordDatasetV2": _ELEMENT,
    "MatchingFilesDataset": _ELEMENT,
    "PaddedBatchDatasetV2": ["output_types"],
    "SlidingWindowDataset": ["sparse"],
    "TFRecordDataset": _ELEMENT,
    "TensorDataset": ["output_types"],
    "TensorSliceDataset": ["sparse", "output_types"],
    "TextLineDataset": _ELEMENT,
    "UnbatchDataset": ["sparse"],
    "WindowDataset": ["widths"],
}


def spelled_out(op: Operation, node: protos.NodeDef) -> list[Any]:
    """The nodes to write for `op`, which would otherwise be `node`. The last has its name."""
    if op.definition.portable_rule is None:
        return [node]
    with Graph().as_default() as scratch:
        placeholder = registry.lookup("Placeholder")
        inputs = [placeholder(dtype=tensor.dtype, shape=tensor.dims) for tensor in op.inputs]
        if (result := op.definition.portable_rule(op, *inputs)) is None:
            return [node]
    scope, controls = f"{op.name}/portable/", node.input[len(inputs) :]
    parts = list(scratch.as_graph_def().node)
    for index, part in enumerate(parts):
        part.name, part.device = scope + part.name, node.device
        part.input[:] = ["^" * (text[0] == "^") + scope + text.lstrip("^") for text in part.input]
        if "frame_name" in part.attr:
            part.attr["frame_name"].s = scope.encode() + part.attr["frame_name"].s
        part.attr.pop("_class", None)
        if index < len(inputs):
            part.op, part.attr["T"].type = "Identity", part.attr["dtype"].type
            del part.attr["dtype"], part.attr["shape"]
            part.input.extend([node.input[index], *controls])
        elif not part.input:  # or it would not be in the op's branch or loop
            part.input.extend(f"^{given.name}" for given in parts[: len(inputs)])
    last = protos.NodeDef(
        name=op.name, op="Identity", input=[scope + result.name], device=op.device
    )
    last.attr["T"].type = result.dtype.as_datatype_enum
    if "_output_shapes" in node.attr:
        last.attr["_output_shapes"].CopyFrom(node.attr["_output_shapes"])
    return [*parts, last]
