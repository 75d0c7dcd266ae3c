"""Adding an op to a graph: converting its inputs, inferring and checking its attributes."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes, errors
from headrace.base.compat import as_text
from headrace.base.dtypes import DType
from headrace.base.shapes import as_shape
from headrace.graph import regions, registry, values
from headrace.graph.attrs import from_attr_value
from headrace.graph.convert import convert
from headrace.graph.defaults import get_default_graph
from headrace.graph.graph import Graph
from headrace.graph.operation import Operation
from headrace.graph.registry import Op
from headrace.graph.scopes import graph_of
from headrace.graph.signature import REQUIRED, Arg, Attr
from headrace.graph.tensor import Tensor

_AS_IT_IS = contextlib.nullcontext()


def _integer(value: Any) -> int:
    # Sizes worked out with `/` arrive as whole floats, and TensorFlow takes them.
    return int(value) if isinstance(value, float) else operator.index(value)


def _boolean(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError
    return bool(value)


_NORMALISE: dict[str, Callable[[Any], Any]] = {
    "int": _integer,
    "float": float,
    "bool": _boolean,
    "str": as_text,
    "type": lambda value: dtypes.as_dtype(value).base_dtype,
    "shape": lambda value: as_shape(value).as_tuple(),
    "tensor": values.to_array,
    "object": lambda value: value,
}


def apply(
    definition: Op, inputs: Sequence[Any], given: dict[str, Any], name: str | None
) -> Operation:
    """Add one op. `inputs` has an item for each input argument; attributes of None are unset."""
    args = definition.schema.inputs
    if len(inputs) != len(args):
        raise TypeError(f"{definition.name} takes {len(args)} inputs, not {len(inputs)}")
    items = [_items(definition, arg, value) for arg, value in zip(args, inputs, strict=True)]
    graph = graph_of(item for group in items for item in group)
    attrs = {
        key: _attr_value(definition, key, value)
        for key, value in given.items()
        if value is not None or definition.schema.attrs[key].kind == "shape"
    }
    for arg, group in zip(args, items, strict=True):
        _infer_from_tensors(definition, arg, group, attrs)
    full_name = graph.scope_name(name or definition.name)
    as_default = _AS_IT_IS if graph is get_default_graph() else graph.as_default()
    with as_default, graph.scopes.setting(name=full_name):
        tensors = []
        for arg, group in zip(args, items, strict=True):
            tensors += _tensors(definition, arg, group, attrs)
        _complete(definition, attrs)
        with _placed_with_inputs(graph, definition, tensors):
            return graph.add_op(definition, full_name, tensors, attrs)


def _placed_with_inputs(
    graph: Graph, definition: Op, tensors: list[Tensor]
) -> contextlib.AbstractContextManager[Any]:
    if definition.writes or definition.reads:
        pairs = zip(tensors, definition.schema.inputs, strict=False)
        if leaders := [tensor.op for tensor, arg in pairs if arg.is_ref and tensor.graph is graph]:
            return graph.scopes.setting(devices=(), colocation=(*graph.scopes.colocation, *leaders))
    elif definition.fold_rule and definition.shape_only and len(tensors) == 1:
        # A backward loop need not keep a whole forward tensor just to learn its shape.
        region = graph.scopes.region
        loop = regions.closed_loop(tensors[0], region)
        if loop and any(backward.forward is loop for backward in regions.loops(region)):
            return graph.scopes.setting(region=tensors[0].op.region, control=())
    return _AS_IT_IS


def _items(definition: Op, arg: Arg, value: Any) -> Sequence[Any]:
    if not arg.is_list:
        return (value,)
    if not isinstance(value, list | tuple):
        raise TypeError(
            f"Expected list for '{arg.name}' argument to '{definition.name}' Op, not {value!r}."
        )
    return value


def _infer_from_tensors(
    definition: Op, arg: Arg, group: Sequence[Any], attrs: dict[str, Any]
) -> None:
    """Tensors settle the type attributes first, so that Python values can follow them."""
    if arg.count_attr and attrs.setdefault(arg.count_attr, len(group)) != len(group):
        raise ValueError(
            f"List argument '{arg.name}' to '{definition.name}' Op with length {len(group)} must "
            f"match length {attrs[arg.count_attr]} of the other lists."
        )
    if arg.type_attr and arg.type_attr not in attrs:
        for item in group:
            if isinstance(getattr(item, "dtype", None), DType):
                attrs[arg.type_attr] = item.dtype.base_dtype
                return


def _tensors(definition: Op, arg: Arg, group: Sequence[Any], attrs: dict[str, Any]) -> list[Tensor]:
    tensors = []
    for index, item in enumerate(group):
        wanted = attrs.get(arg.type_attr) if arg.type_attr else arg.dtype
        if arg.types_attr in attrs:
            wanted = attrs[arg.types_attr][index]
        name = f"{arg.name}_{index}" if arg.is_list else arg.name
        tensor = _tensor(definition, arg, item, wanted, name)
        if arg.type_attr:
            attrs[arg.type_attr] = tensor.dtype.base_dtype
        tensors.append(tensor)
    if arg.types_attr:
        attrs[arg.types_attr] = [tensor.dtype.base_dtype for tensor in tensors]
    return tensors


def _mismatch(definition: Op, arg: Arg, found: DType, wanted: DType) -> str:
    where = f"'{arg.name}' of '{definition.name}' Op"
    if arg.is_list:
        types = f"[{wanted.name}, {found.name}]"
        return f"Tensors in list passed to {where} have types {types} that don't all match"
    opening = f"Input {where} has type {found.name} that does not match"
    if not arg.type_attr:
        return f"{opening} expected type of {wanted.name}"
    first = next(other for other in definition.schema.inputs if other.type_attr == arg.type_attr)
    return f"{opening} type {wanted.name} of argument '{first.name}'"


def _tensor(definition: Op, arg: Arg, item: Any, wanted: DType | None, name: str) -> Tensor:
    if type(item) is Tensor and item.dtype is wanted and not arg.is_ref:
        return item
    where = f"Input '{arg.name}' of '{definition.name}' Op"
    if item is None:
        raise ValueError(f"Tried to convert '{arg.name}' to a tensor: None values not supported.")
    found = getattr(item, "dtype", None)
    is_typed = isinstance(found, DType) and found.base_dtype is not dtypes.resource
    if is_typed and wanted and wanted not in (item.dtype.base_dtype, dtypes.resource):
        mismatch = _mismatch(definition, arg, item.dtype, wanted)
        raise TypeError(f"{mismatch}. Convert one of the inputs with tf.cast.")
    default = definition.schema.attrs[arg.type_attr].default if arg.type_attr else REQUIRED
    preferred = None if default is REQUIRED else default
    try:
        tensor = convert(item, wanted, name, preferred, arg.is_ref or wanted is dtypes.resource)
    except TypeError as error:
        raise TypeError(f"{error} ({where})") from None
    if arg.is_ref and not tensor.dtype.is_ref:
        raise TypeError(
            f"'{definition.name}' Op requires that input '{arg.name}' be a mutable tensor, such "
            "as a tf.Variable."
        )
    return tensor


def _attr_value(definition: Op, name: str, value: Any) -> Any:
    attr = definition.schema.attrs[name]
    normalise = _NORMALISE[attr.kind]
    try:
        if attr.is_list and isinstance(value, str | bytes):
            raise TypeError
        return [normalise(item) for item in value] if attr.is_list else normalise(value)
    except TypeError:
        kind = f"list of {attr.kind}" if attr.is_list else attr.kind
        raise TypeError(
            f"Expected {kind} for argument '{name}' of '{definition.name}' Op, not {value!r}."
        ) from None


def _complete(definition: Op, attrs: dict[str, Any]) -> None:
    """Fill in defaults, and check the attributes that are restricted."""
    for attr in definition.schema.attrs.values():
        if attr.name not in attrs:
            if attr.default is REQUIRED:
                raise TypeError(f"'{definition.name}' Op needs a value for '{attr.name}'.")
            attrs[attr.name] = attr.default
        if attr.allowed:
            for value in attrs[attr.name] if attr.is_list else [attrs[attr.name]]:
                if value not in attr.allowed:
                    raise _not_allowed(definition, attr, value)


def _not_allowed(definition: Op, attr: Attr, value: Any) -> Exception:
    assert attr.allowed is not None
    if attr.kind == "str":
        choices = ", ".join(f'"{choice}"' for choice in attr.allowed)
        return ValueError(
            f"Attr '{attr.name}' of '{definition.name}' Op passed string '{value}' not in: "
            f"{choices}."
        )
    users = [arg.name for arg in definition.schema.inputs if arg.type_attr == attr.name]
    return TypeError(
        f"Value passed to parameter '{users[0] if users else attr.name}' has DataType "
        f"{value.name} not in list of allowed values: "
        f"{', '.join(dtype.name for dtype in attr.allowed)} ('{definition.name}' Op)."
    )


def create(
    graph: Graph,
    op_type: str,
    inputs: Sequence[Tensor],
    output_types: Any,
    name: str | None,
    protos: dict[str, Any],
) -> Operation:
    """Add one op from flat inputs and `AttrValue` protos."""
    if op_type not in registry.OPS:
        raise errors.NotFoundError.of(f"Op type not registered '{op_type}' in Headrace.")
    definition = registry.OPS[op_type]
    attrs = {key: from_attr_value(proto) for key, proto in protos.items()}
    remaining = iter(inputs)
    for arg in definition.schema.inputs:
        count = len(attrs[arg.types_attr]) if arg.types_attr else attrs.get(arg.count_attr or "", 1)
        group = [next(remaining) for _ in range(count)]
        _infer_from_tensors(definition, arg, group, attrs)
        _tensors(definition, arg, group, attrs)
    _complete(definition, attrs)
    types = [dtype for arg in definition.schema.outputs for dtype in arg.dtypes(attrs)]
    if output_types is not None and list(output_types) != types:
        raise TypeError(f"'{op_type}' Op gives {types}, not dtypes={output_types}.")
    return graph.add_op(definition, graph.scope_name(name or op_type), inputs, attrs)


def copy_op(
    op: Operation,
    inputs: Sequence[Tensor],
    name: str | None = None,
    construct: regions.Construct | None = None,
) -> Operation:
    """Add an op like `op`, on other inputs, under the default graph's current scopes."""
    graph = get_default_graph()
    attrs = {key: value for key, value in op.attrs.items() if key != "_class"}
    with graph.device(op.device):
        name = graph.scope_name(name or op.name)
        copy = graph.add_op(op.definition, name, inputs, attrs, construct)
    copy.frames, copy.gradient_function = op.frames, op.gradient_function
    for new, old in zip(copy.outputs, op.outputs, strict=True):
        new.set_shape(old.dims)
        if not op.inputs:
            new.folded = old.folded
    return copy
