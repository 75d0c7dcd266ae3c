"""Adding the op of a node that means here what it does in TensorFlow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.formats import protos, tensors
from headrace.graph import Dims, Op, Operation, Tensor, get_default_graph
from headrace.graph.attrs import from_attr_value
from headrace.graph.node_defs import OWN_PREFIX
from headrace.graph.signature import REQUIRED, Attr, Schema
from headrace.ops.importing import lists
from headrace.ops.importing.definitions import StandIn, Unsupported
from headrace.ops.importing.nodes import Node

#: Attributes that tune TensorFlow's speed, or only describe a node.
_HINTS = {
    "debug_name", "grad_a", "grad_b", "grad_x", "grad_y", "legacy_autotune", "metadata",
    "num_elements", "parallel_copy", "preserve_cardinality", "slack_period", "sloppy",
    "use_inter_op_parallelism",
}  # fmt: skip
#: Attributes that Headrace's op lacks, most from later releases, with the value that does nothing.
_NEUTRAL: dict[str, Any] = {
    "allowed_devices": [], "bad_indices_policy": "", "batch_dims": 0, "explicit_paddings": [],
    "exponential_avg_factor": 1.0, "multiply_linear_by_lr": False, "require_non_empty": False,
    "validate_shape": False,
}  # fmt: skip
#: What no file may set: these hold objects, or are the importer's to handle.
_RESERVED = {"_captures", "_class", "_output_shapes", "_state_of"}
_FIELDS = {"int": "i", "float": "f", "bool": "b", "str": "s"}


def add(
    definition: Op, node: Node, name: str, inputs: Sequence[Tensor], given: Mapping[str, Any]
) -> Operation:
    """`given` are attributes, as ops hold them, that take the place of the node's."""
    if definition.numpy_kernel is None and node.op not in ("VariableV2", "VarHandleOp"):
        raise Unsupported("only as Headrace builds it")
    schema = definition.schema
    attrs = _attrs(definition, node, given)
    if inputs and inputs[0].dtype is dtypes.variant and node.op in lists.PASSING:
        attrs["T"] = dtypes.variant
    wanted = [dtype for arg in schema.inputs for dtype in arg.dtypes(attrs)]
    if len(wanted) != len(inputs):
        names = ", ".join(dtype.name for dtype in wanted)
        raise node.error(f"NodeDef expected inputs '{names}' do not match {len(inputs)} inputs")
    fitted = [typed(node, i, *pair) for i, pair in enumerate(zip(inputs, wanted, strict=True))]
    op = get_default_graph().add_op(definition, name, fitted, attrs)
    if op.type == "Const":
        op.outputs[0].folded = attrs["value"]
    return op


def typed(node: Node, position: int, tensor: Tensor, dtype: DType) -> Tensor:
    """`tensor` as an input of that type."""
    source = tensor.op.definition
    if isinstance(source, StandIn) and tensor.value_index in source.guessed:
        tensor.dtype = dtype.base_dtype
    tensor = lists.as_type(tensor, dtype.base_dtype)
    if tensor.dtype.base_dtype is not dtype.base_dtype:
        raise ValueError(
            f"Input {position} of node {node.name} was passed {tensor.dtype.name} from "
            f"{tensor.name} incompatible with expected {dtype.name}."
        )
    return tensor


def _attrs(definition: Op, node: Node, given: Mapping[str, Any]) -> dict[str, Any]:
    declared, attrs = definition.schema.attrs, dict(given)
    for stored, proto in node.attrs.items():
        key = stored.removeprefix(OWN_PREFIX)
        if key in given or key in _RESERVED:
            continue
        if key in declared and declared[key].kind != "object":
            attrs[key] = _value(node, declared[key], proto)
        elif key.startswith("_"):
            is_plain = proto.WhichOneof("value") in _FIELDS.values() or proto.list.i or proto.list.s
            attrs[key] = from_attr_value(proto) if is_plain else proto
        elif key not in _HINTS and (key not in _NEUTRAL or node.attr(key) != _NEUTRAL[key]):
            raise Unsupported(f"with the attribute {key}")
    for attr in declared.values():
        if attr.name not in attrs:
            if attr.default is REQUIRED and attr.kind == "object":
                raise Unsupported("its Python function is not in the file")
            if attr.name in definition.own_attrs:
                attrs[attr.name] = _unstated(node, attr.name)
                continue
            if attr.default is REQUIRED:
                raise node.error(f"NodeDef missing attr '{attr.name}' from Op<name={node.op}>")
            attrs[attr.name] = attr.default
        elif attr.allowed and not attr.is_list and attrs[attr.name] not in attr.allowed:
            value = attrs[attr.name]
            raise Unsupported(f"with {attr.name}={getattr(value, 'name', value)}")
    return attrs


def _unstated(node: Node, name: str) -> list[Any]:
    """An attribute of Headrace's own, for a node that TensorFlow wrote."""
    if name == "widths":
        return [1] * len(node.attr("output_types"))
    return node.attr("output_types", []) if name == "Toutput_types" else []


def _value(node: Node, attr: Attr, proto: Any) -> Any:
    field = "list" if attr.is_list else _FIELDS.get(attr.kind, attr.kind)
    if proto.WhichOneof("value") != field and not (attr.is_list and not proto.ListFields()):
        raise node.error(f"AttrValue for '{attr.name}' is missing, or is not of type {attr.kind}")
    if field == "tensor":
        return _array(proto.tensor)
    value = from_attr_value(proto)
    if attr.kind == "type":
        return [dtype.base_dtype for dtype in value] if attr.is_list else value.base_dtype
    return value


def _array(proto: Any) -> np.ndarray:
    if (filling := tensors.filling(proto)) is not None:  # a large tf.zeros takes no memory
        return np.broadcast_to(filling, [dim.size for dim in proto.tensor_shape.dim])
    array = tensors.from_proto(proto)
    array.flags.writeable = False
    return array


def declared_shapes(node: Node) -> list[Dims]:
    return node.attr("_output_shapes", [])


def add_stand_in(
    node: Node, name: str, inputs: Sequence[Tensor], reason: str, outputs: Sequence[DType | None]
) -> Operation:
    attrs = {}
    for key, proto in node.attrs.items():
        if not key.startswith("_"):
            attrs[key] = protos.AttrValue.FromString(proto.SerializeToString())
    definition = StandIn(node.op, reason, len(inputs), outputs)
    return get_default_graph().add_op(definition, name, inputs, attrs)


def output_types(node: Node, known: Op | None, op_def: Any, used: int) -> list[DType | None]:
    """What the graph tells of the outputs of a node that cannot run; None for an unknown type."""
    types: list[DType | None] = []
    try:
        if op_def is not None:
            types = _types_by_op_def(node, op_def)
        elif known is not None:
            types = _types_by_schema(node, known.schema)
    except (KeyError, TypeError):
        types = []
    return types + [None] * (max(used, len(declared_shapes(node))) - len(types)) or [None]


def _types_by_op_def(node: Node, op_def: Any) -> list[DType | None]:
    values = {attr.name: attr.default_value for attr in op_def.attr} | dict(node.attrs)
    types: list[DType | None] = []
    for arg in op_def.output_arg:
        if arg.type_list_attr:
            types += from_attr_value(values[arg.type_list_attr])
        else:
            dtype = dtypes.as_dtype(arg.type or values[arg.type_attr].type)
            types += [dtype] * (values[arg.number_attr].i if arg.number_attr else 1)
    return types


def _types_by_schema(node: Node, schema: Schema) -> list[DType | None]:
    attrs = {
        name: attr.default for name, attr in schema.attrs.items() if attr.default is not REQUIRED
    }
    names = {n for arg in schema.outputs for n in (arg.type_attr, arg.types_attr, arg.count_attr)}
    attrs |= {name: node.attr(name) for name in node.attrs if name in names}
    return [dtype.base_dtype for arg in schema.outputs for dtype in arg.dtypes(attrs)]
