"""Small helpers for tensors, graphs and names."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import nest
from headrace.base.shapes import TensorShape
from headrace.graph import (
    Graph,
    SparseTensor,
    Tensor,
    constant_value,
    convert_to_tensor,
    get_default_graph,
    is_tensor,
    name_scope,
)
from headrace.graph.scopes import graph_of
from headrace.lib.losses.weights import aligned
from headrace.ops import array, basics, control, debugging, math, python_call


def get_name_scope() -> str:
    """The name scope that new ops go into."""
    return get_default_graph().get_name_scope()


def get_graph_from_inputs(op_input_list: Sequence[Any], graph: Graph | None = None) -> Graph:
    """The one graph that all the inputs belong to."""
    return graph or graph_of(op_input_list)


def get_placeholders(graph: Graph) -> list[Tensor]:
    """The tensors of all the placeholders in a graph."""
    if not isinstance(graph, Graph):
        raise TypeError(f"Input graph needs to be a Graph: {graph}")
    return [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]


# A name may be marked as a control input or a colocation; the scope goes after the mark.
_MARK = r"^(\^|loc:@|)"


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """The name, inside `import_scope`."""
    if not import_scope:
        return name
    return re.sub(_MARK, lambda mark: f"{mark[1]}{import_scope.removesuffix('/')}/", name)


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """The name, without `export_scope` in front."""
    if not export_scope:
        return name
    return re.sub(f"{_MARK}{re.escape(export_scope.removesuffix('/'))}/+", r"\1", name)


def reduce_sum_n(tensors: Sequence[Any], name: str | None = None) -> Tensor:
    """The sum of all the elements of all the tensors."""
    if not tensors:
        raise ValueError("No tensors provided.")
    with name_scope(name, "reduce_sum_n", tensors) as scope:
        return math.add_n([math.reduce_sum(tensor) for tensor in tensors], name=scope)


def remove_squeezable_dimensions(
    predictions: Any, labels: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The two, without the spare last axis that one of them may have."""
    with name_scope(name, "remove_squeezable_dimensions", [predictions, labels]):
        labels, predictions = aligned(labels, predictions)
        return predictions, labels


def assert_scalar_int(tensor: Any, name: str | None = None) -> Tensor:
    """The tensor, which must be an integer scalar."""
    tensor = convert_to_tensor(tensor)
    if not tensor.dtype.is_integer:
        raise ValueError(f"Expected integer type for {tensor.name}, received {tensor.dtype}.")
    return debugging.assert_scalar(tensor, name=name)


def with_shape(expected_shape: Any, tensor: Any) -> Tensor:
    """`tensor`, checked to have a shape: now if both are known, and otherwise when it runs."""
    if isinstance(tensor, SparseTensor):
        raise ValueError("SparseTensor not supported.")
    known = constant_value(expected_shape) if is_tensor(expected_shape) else expected_shape
    if known is None:
        check = debugging.assert_equal(array.shape(tensor), expected_shape, message="Wrong shape")
        return basics.with_dependencies([check], tensor)
    if not tensor.shape.is_compatible_with(shape := TensorShape(list(known))):
        raise ValueError(f"Invalid shape for tensor {tensor.name}: {tensor.shape}, not {shape}.")
    return tensor if tensor.shape.is_fully_defined() else array.ensure_shape(tensor, shape)


def with_same_shape(expected_tensor: Tensor, tensor: Tensor) -> Tensor:
    """`tensor`, checked to have the shape of `expected_tensor`."""
    return with_shape(array.shape(expected_tensor), tensor)


def smart_case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    name: str = "smart_case",
) -> Any:
    """`case`, which builds no branch that a known predicate rules out."""
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, dict) else pred_fn_pairs)
    undecided = []
    for predicate, branch in pairs:
        if (known := control.smart_constant_value(predicate)) is None or (known and exclusive):
            undecided.append((convert_to_tensor(predicate), branch))
        elif known:
            default = branch
            break
    if not undecided and default is not None:
        return default()
    return control.case(undecided, default, exclusive, name=name)


def py_func(
    func: Callable[..., Any],
    args: Any = (),
    kwargs: Any = None,
    output_types: Any = None,
    output_shapes: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """`tf.py_func` with keyword arguments, nested values and the shapes of the results."""
    kwargs = kwargs or {}
    if not isinstance(args, list | tuple) or not isinstance(kwargs, dict):
        raise TypeError(f"args must be a list and kwargs a dict, not {args!r} and {kwargs!r}.")
    if callable(output_types):
        output_types = output_types(*args, **kwargs)
    if callable(output_shapes):
        output_shapes = output_shapes(*args, **kwargs)
    layout = nest.map_structure(lambda _: None, (args, kwargs))

    def call(*values: Any) -> list[Any]:
        positional, named = nest.pack_sequence_as(layout, values)
        return nest.flatten_up_to(output_types, func(*positional, **named))

    inputs = nest.flatten((args, kwargs))
    results = python_call.py_func(call, inputs, nest.flatten(output_types), stateful, name)
    if output_shapes is not None:
        shapes = nest.flatten_up_to(output_types, output_shapes)
        for result, shape in zip(results, shapes, strict=True):
            result.set_shape(shape)
    return nest.pack_sequence_as(output_types, results)
