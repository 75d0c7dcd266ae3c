"""The functions that ops hold, such as a dataset's `map`, as `FunctionDef`s."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base.shapes import TensorShape
from headrace.base.walking import reachable
from headrace.graph import registry
from headrace.graph.functions import FunctionGraph
from headrace.graph.operation import Operation
from headrace.graph.regions import Loop, needs, outward
from headrace.graph.tensor import Tensor

#: The names of the outputs of the ops that only an export has, or that TensorFlow gives more.
_OUTPUTS = {
    "Switch": ["output_false", "output_true"], "RefSwitch": ["output_false", "output_true"],
    "Merge": ["output", "value_index"], "NextIteration": ["data"],
    "TensorListResize": ["output_handle"], "TensorListSplit": ["output_handle"],
}  # fmt: skip

#: Writes ops into a `node` field.
NodeWriter = Callable[[Sequence[Operation], Any], None]


def captures_argument(key: str) -> tuple[str, ...]:
    """The inputs that may hold what the function in the attribute `key` captures."""
    return f"{key}_other_arguments", "other_arguments"


def functions_of(op: Operation) -> dict[str, Any]:
    declared = op.definition.schema.attrs
    return {k: v for k, v in op.attrs.items() if k in declared and hasattr(v, "captured_values")}


def _captured(body: Any) -> list[Tensor]:
    """A kernel finds the variables by itself, but in a file they are arguments too."""
    values = body.captured_values
    return values + [tensor for tensor in getattr(body, "captures", ()) if tensor not in values]


def inputs_with_variables(op: Operation, node: Any) -> list[Tensor]:
    """The inputs to write for an op that holds functions. The node's types are made to match."""
    args = op.definition.schema.inputs
    groups = dict(zip(args, registry.group(args, op.inputs, op.attrs), strict=True))
    for key, body in functions_of(op).items():
        for arg in (arg for arg in args if arg.name in captures_argument(key)):
            groups[arg] = _captured(body)
            types = [tensor.dtype.base_dtype.as_datatype_enum for tensor in groups[arg]]
            node.attr[arg.types_attr].list.type[:] = types
    return [t for arg, group in groups.items() for t in (group if arg.is_list else [group])]


def add_function(library: Any, op: Operation, key: str, write: NodeWriter) -> str:
    """Add the function in an attribute of `op`, and give its name."""
    body, taken = op.attrs[key], {function.signature.name for function in library.function}
    name = re.sub(r"\W", "_", f"{op.name}_{key}")
    while name in taken:
        name += "_"
    function = library.function.add(signature={"name": name})
    if isinstance(body, FunctionGraph):
        arguments = [*body.arguments, *(body.captures[tensor] for tensor in _captured(body))]
        ops = [o for o in body.get_operations() if not o.outputs or o.outputs[0] not in arguments]
    else:
        arguments, ops = [], _ancestors(body.results)
    names = {tensor.op.name: f"argument_{index}" for index, tensor in enumerate(arguments)}
    for index, tensor in enumerate(arguments):
        dtype = tensor.dtype.base_dtype.as_datatype_enum
        function.signature.input_arg.add(name=names[tensor.op.name], type=dtype)
        shapes = function.arg_attr[index].attr["_output_shapes"].list.shape
        shapes.append(TensorShape.of(tensor.dims).as_proto())
    write(ops, function.node_def)
    nodes = {node.name: node for node in function.node_def}

    def renamed(text: str) -> str:
        source, _, index = text.removeprefix("^").partition(":")
        if text.startswith("^") or source in names:
            return "^" * text.startswith("^") + names.get(source, source)
        return f"{source}:{_output_names(nodes[source])[int(index or 0)]}"

    for node in nodes.values():
        node.input[:] = [renamed(text) for text in node.input]
        node.attr.pop("_class", None)
    for index, tensor in enumerate(body.results):
        dtype = tensor.dtype.base_dtype.as_datatype_enum
        function.signature.output_arg.add(name=f"result_{index}", type=dtype)
        function.ret[f"result_{index}"] = renamed(tensor.name)
    function.signature.is_stateful = any(inner.definition.stateful for inner in ops)
    return name


def _output_names(node: Any) -> list[str]:
    """Each output as a function's nodes refer to it: `values:1`."""
    if node.op in _OUTPUTS or node.op not in registry.OPS:
        return [f"{name}:0" for name in _OUTPUTS.get(node.op, ["output"])]
    names = []
    for arg in registry.OPS[node.op].schema.outputs:
        count = len(node.attr[arg.types_attr].list.type) if arg.types_attr else 1
        count = node.attr[arg.count_attr].i if arg.count_attr else count
        names += [f"{arg.name}:{index}" for index in range(count)]
    return names


def _ancestors(tensors: Sequence[Tensor]) -> list[Operation]:
    def earlier(op: Operation) -> list[Operation]:
        needed = [*needs(op), *(t for f in functions_of(op).values() for t in _captured(f))]
        for construct in (op.construct, *(r.construct for r in outward(op.region))):
            if isinstance(construct, Loop):  # which is written whole
                needed += [variable.enter.outputs[0] for variable in construct.variables]
        return [tensor.op for tensor in needed] + op.control_inputs

    return sorted(reachable([tensor.op for tensor in tensors], earlier), key=lambda op: op._id)
