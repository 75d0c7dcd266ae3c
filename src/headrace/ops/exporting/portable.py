"""Writing an op that TensorFlow cannot run as others that it can."""

from __future__ import annotations

from typing import Any

from headrace.formats import protos
from headrace.graph import registry
from headrace.graph.graph import Graph
from headrace.graph.node_defs import OWN_PREFIX
from headrace.graph.operation import Operation

#: What TensorFlow calls the function that these ops hold as `f`.
FUNCTION_ATTRS = {"FilterDataset": "predicate", "TakeWhileDataset": "predicate"}


def disguise(node: Any, op: Operation) -> None:
    """Make the node of an op that `is_own` a PyFunc, which TensorFlow loads and refuses to run.

    An unknown op would stop it from loading even the rest of the graph, to serve it.
    """
    for key in [key for key in node.attr if not key.startswith("_")]:
        node.attr[OWN_PREFIX + key].CopyFrom(node.attr[key])
        del node.attr[key]
    node.attr[OWN_PREFIX + "op"].s = node.op.encode()
    node.op, node.attr["token"].s = "PyFunc", f"'{node.op}, an op of Headrace'".encode()
    for key, tensors in (("Tin", op.inputs), ("Tout", op.outputs)):
        types = [tensor.dtype.base_dtype.as_datatype_enum for tensor in tensors]
        node.attr[key].CopyFrom(protos.AttrValue(list={"type": types}))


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
    last = protos.NodeDef(name=op.name, op="Identity", device=op.device)
    if isinstance(result, list):
        last.op = "IdentityN"
        last.input.extend(scope + tensor.name for tensor in result)
        last.attr["T"].list.type.extend(tensor.dtype.as_datatype_enum for tensor in result)
    else:
        last.input.append(scope + result.name)
        last.attr["T"].type = result.dtype.as_datatype_enum
    if "_output_shapes" in node.attr:
        last.attr["_output_shapes"].CopyFrom(node.attr["_output_shapes"])
    return [*parts, last]
