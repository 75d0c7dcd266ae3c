"""One op as a `NodeDef`, and its kind as an `OpDef`."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

from headrace.base.dtypes import DType
from headrace.formats import protos
from headrace.graph.attrs import stored_attr, to_attr_value
from headrace.graph.signature import REQUIRED, Arg, Attr

if TYPE_CHECKING:
    from headrace.graph.operation import Operation
    from headrace.graph.registry import Op
    from headrace.graph.tensor import Tensor

#: Stands before the name of an attribute that TensorFlow's op lacks, so that it passes over it.
OWN_PREFIX = "_own_"


def input_name(tensor: Tensor) -> str:
    return tensor.name if tensor.value_index else tensor.op.name


def bare_node(op: Operation) -> protos.NodeDef:
    """The op's message without its inputs."""
    node = protos.NodeDef(name=op.name, op=op.type, device=op.device)
    for name, given in op.attrs.items():
        is_common = type(given) in (DType, bool, int) and name in op.definition.schema.attrs
        value = _common(op.definition, name, given) if is_common else stored_attr(op, name)
        if value is not None:
            node.attr[OWN_PREFIX * (name in op.definition.own_attrs) + name].CopyFrom(value)
    return node


@functools.lru_cache(4096)
def _common(definition: Op, name: str, value: DType | int) -> protos.AttrValue | None:
    """A Saver exports the graph with each checkpoint, and most attributes repeat."""
    attr = definition.schema.attrs[name]
    return None if attr.kind == "object" else to_attr_value(attr, value)


def node_def(op: Operation) -> protos.NodeDef:
    """The op with its own inputs. In a `GraphDef`, those from outside a branch or loop differ."""
    node = bare_node(op)
    node.input.extend(map(input_name, op.inputs))
    node.input.extend(f"^{control.name}" for control in op.control_inputs)
    return node


def op_def(definition: Op) -> protos.OpDef:
    schema = definition.schema
    # A reference shows in the types of an op, and a placeholder only waits to be fed.
    by_reference = any(arg.is_ref for arg in schema.inputs)
    return protos.OpDef(
        name=definition.name,
        input_arg=map(_arg_def, schema.inputs),
        output_arg=map(_arg_def, schema.outputs),
        attr=[_attr_def(attr) for attr in schema.attrs.values() if attr.kind != "object"],
        is_stateful=definition.stateful and not by_reference and not definition.is_placeholder,
    )


def _arg_def(arg: Arg) -> dict[str, Any]:
    return {
        "name": arg.name,
        "type": None if arg.dtype is None else arg.dtype.as_datatype_enum,
        "type_attr": arg.type_attr,
        "number_attr": arg.count_attr,
        "type_list_attr": arg.types_attr,
        "is_ref": arg.is_ref,
    }


def _attr_def(attr: Attr) -> dict[str, Any]:
    kind = "string" if attr.kind == "str" else attr.kind
    fields: dict[str, Any] = {"name": attr.name, "type": f"list({kind})" if attr.is_list else kind}
    if attr.default is not REQUIRED and (attr.default is not None or attr.kind == "shape"):
        fields["default_value"] = to_attr_value(attr, attr.default)
    if attr.allowed:
        as_list = dataclasses.replace(attr, is_list=True)
        fields["allowed_values"] = to_attr_value(as_list, attr.allowed)
    return fields
