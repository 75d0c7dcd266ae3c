"""Rewriting a `GraphDef`: cutting out a part, and freezing its variables."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from headrace.base import dtypes, logging
from headrace.base.shapes import TensorShape
from headrace.base.walking import reachable
from headrace.formats import protos, tensors
from headrace.graph import Graph

_HOLDERS = ("Variable", "VariableV2", "VarHandleOp")
#: The ops through which a variable's reference or handle passes.
_ROUTES = ("Identity", "Enter", "Switch", "RefEnter", "RefIdentity", "RefSwitch")


def _source(text: str) -> str:
    return text.removeprefix("^").partition(":")[0]


def _like(graph_def: Any, nodes: Iterable[Any]) -> protos.GraphDef:
    return protos.GraphDef(node=nodes, library=graph_def.library, versions=graph_def.versions)


def extract_sub_graph(graph_def: Any, dest_nodes: Iterable[str]) -> protos.GraphDef:
    """The nodes that `dest_nodes` need, themselves included."""
    if not isinstance(graph_def, protos.GraphDef):
        raise TypeError("graph_def must be a graph_pb2.GraphDef proto. Use graph.as_graph_def().")
    if isinstance(dest_nodes, str):
        raise TypeError(f"dest_nodes must be a list, such as [{dest_nodes!r}].")
    nodes, wanted = {node.name: node for node in graph_def.node}, list(dest_nodes)
    for name in wanted:
        if name not in nodes:
            hint = f" Name the node, {_source(name)}, not its tensor." * (_source(name) in nodes)
            raise AssertionError(f"{name} is not in graph{hint and '.' + hint}")

    def earlier(name: str) -> list[str]:
        node = nodes[name]
        groups = node.attr["_class"].list.s if "_class" in node.attr else ()
        names = [*map(_source, node.input), *(g.decode().removeprefix("loc:@") for g in groups)]
        return [name for name in names if name in nodes]

    needed = set(reachable(wanted, earlier))
    return _like(graph_def, (node for node in graph_def.node if node.name in needed))


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> protos.GraphDef:
    """What the outputs need, with each variable replaced by the value that it has in `sess`.

    An op that would change a frozen variable, as batch norm does while training, gives the
    result and changes nothing.
    """
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    chosen = [
        node
        for node in graph_def.node
        if node.op in _HOLDERS
        and (variable_names_whitelist is None or node.name in variable_names_whitelist)
        and node.name not in (variable_names_blacklist or ())
    ]
    values = sess.run([_reading(sess.graph, node) for node in chosen])
    #: The type of each node that gave a reference or a handle, and now gives a value.
    frozen = {node.name: node.attr["dtype"].type for node in chosen}
    for node, value in zip(chosen, values, strict=True):
        dtype = node.attr["dtype"].type
        _become(node, "Const", [], dtype=protos.AttrValue(type=dtype))
        node.attr["value"].tensor.CopyFrom(tensors.to_proto(value, dtypes.as_dtype(dtype)))
    remaining = [node for node in graph_def.node if node.input]
    while users := [node for node in remaining if _source(node.input[0]) in frozen]:
        remaining = [node for node in remaining if _source(node.input[0]) not in frozen]
        for node in users:
            if _take_value(node, dtype := frozen[_source(node.input[0])]):
                frozen[node.name] = dtype
    logging.info("Converted %d variables to const ops.", len(chosen))
    return graph_def


def _reading(graph: Graph, node: Any) -> Any:
    """A tensor of `graph` that reads the variable."""
    holder = graph.get_operation_by_name(node.name).outputs[0]
    if node.op != "VarHandleOp":
        return holder
    reads = [op for op in holder.consumers() if op.type == "ReadVariableOp"]
    plain = [op for op in reads if op.region is None and not op.control_inputs]
    if not plain:
        raise ValueError(f"Cannot freeze {node.name}: the session's graph has no read of it.")
    return plain[0].outputs[0]


def _become(node: Any, op_type: str, inputs: list[str], **attrs: Any) -> None:
    node.op = op_type
    node.input[:] = inputs + [text for text in node.input if text.startswith("^")]
    node.ClearField("attr")
    for key, value in attrs.items():
        node.attr[key].CopyFrom(value)


def _take_value(node: Any, dtype: int) -> bool:
    """Make the node take a value as its first input. Says whether it passed the variable on."""
    of_type, inputs = protos.AttrValue(type=dtype), [t for t in node.input if t[0] != "^"]
    if not inputs:
        return False
    if node.op in _ROUTES:
        node.op = node.op.removeprefix("Ref")
        node.attr["T"].type = dtype
        node.attr.pop("_output_shapes", None)
        return True
    if node.op == "ReadVariableOp":
        _become(node, "Identity", inputs, T=of_type)
    elif node.op == "VariableShape":
        node.op, node.attr["T"].type = "Shape", dtype
    elif node.op in ("ResourceGather", "ResourceGatherNd"):
        _gather(node, inputs, dtype)
    elif node.op in ("AssignAdd", "AssignSub"):
        _become(node, node.op.removeprefix("Assign"), inputs, T=of_type)
    elif node.op == "Assign":
        _become(node, "Identity", inputs[1:], T=of_type)
    elif node.op in ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"):
        _become(node, "NoOp", ["^" + _source(text) for text in inputs[1:]])
    return False


def _gather(node: Any, inputs: list[str], dtype: int) -> None:
    if "batch_dims" in node.attr and node.attr["batch_dims"].i:
        raise ValueError(f"Cannot freeze {node.name}: batch_dims != 0 is not supported.")
    types = {"Tparams": dtype, "Tindices": node.attr["Tindices"].type}
    attrs = {key: protos.AttrValue(type=value) for key, value in types.items()}
    _become(node, node.op.removeprefix("Resource"), inputs, **attrs)


def remove_training_nodes(
    input_graph: Any, protected_nodes: Collection[str] | None = None
) -> protos.GraphDef:
    """The graph without its CheckNumerics ops, and the Identity ops that order nothing."""
    nodes = {node.name: node for node in input_graph.node}
    waited_for = {text[1:] for node in nodes.values() for text in node.input if text[0] == "^"}
    for node in nodes.values():
        if "_class" in node.attr:
            waited_for.update(g.decode().removeprefix("loc:@") for g in node.attr["_class"].list.s)
    skipped = {
        name: node.input[0]
        for name, node in nodes.items()
        if name not in (protected_nodes or ())
        and (
            node.op == "CheckNumerics"
            or (node.op == "Identity" and len(node.input) == 1 and name not in waited_for)
        )
    }

    def bypassed(text: str) -> str:
        while _source(text) in skipped:
            target = skipped[_source(text)]
            text = "^" + _source(target) if text[0] == "^" else target
        return text

    result = _like(input_graph, (node for name, node in nodes.items() if name not in skipped))
    for node in result.node:
        node.input[:] = [bypassed(text) for text in node.input]
    return result


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """The shape of the tensor that a node's input names."""
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape


def must_run_on_cpu(node: Any, pin_variables_on_cpu: bool = False) -> bool:
    """Whether TensorFlow has only a CPU kernel for an op or a `NodeDef`."""
    node = getattr(node, "node_def", node)
    kind = {"Const": "dtype", "DynamicStitch": "T", "ParallelDynamicStitch": "T", "Cast": "SrcT"}
    if node.op in kind:
        dtype = dtypes.as_dtype(node.attr[kind[node.op]].type)
        return dtype is dtypes.int32 or (dtype is dtypes.string and node.op == "Const")
    changes = node.op in (
        "Assign",
        "AssignAdd",
        "AssignSub",
        "ScatterAdd",
        "ScatterSub",
        "ScatterUpdate",
    )
    return pin_variables_on_cpu and (
        changes or node.op in ("Variable", "VariableV2", "IsVariableInitialized")
    )
