"""`gradients`, `hessians` and `custom_gradient`."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from headrace.base import allocator, dtypes, nest
from headrace.base.walking import reachable
from headrace.graph import (
    GraphKeys,
    IndexedSlices,
    Operation,
    Tensor,
    convert_to_tensor,
    get_default_graph,
    name_scope,
)
from headrace.graph.convert import convert
from headrace.graph.sparse import convert_to_tensor_or_indexed_slices
from headrace.ops import array, basics
from headrace.ops.gradients import sums
from headrace.ops.gradients.backprop import Backprop


class AggregationMethod:
    """How gradients are added up. Only a hint: XLA chooses."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for an x on which no y depends."""

    NONE = "none"
    ZERO = "zero"


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _source(x: Any) -> Tensor:
    """For a variable, the tensor that all its reads come from."""
    tensor = convert(x, as_ref=True)
    graph = get_default_graph()
    return tensor if tensor.graph is graph else graph.capture(tensor)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """For each x, the derivative of the sum of `ys`, weighted by `grad_ys`."""
    ys, xs = _listed(ys), _listed(xs)
    weights = [None] * len(ys) if grad_ys is None else _listed(grad_ys)
    if len(weights) != len(ys):
        raise ValueError(f"Passed {len(weights)} grad_ys for {len(ys)} ys")
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"Invalid aggregation_method specified {aggregation_method}.")
    try:
        wants_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    except ValueError:
        raise ValueError(
            f"Unknown value for unconnected_gradients: {unconnected_gradients!r}"
        ) from None
    with name_scope(name, "gradients", ys + xs), allocator.collection_paused():
        ys = [convert_to_tensor(y) for y in ys]
        xs = [_source(x) for x in xs]
        stops = [] if stop_gradients is None else [_source(t) for t in _listed(stop_gradients)]
        backprop = Backprop(ys, xs, stops, colocate_gradients_with_ops, gate_gradients)
        for index, (y, weight) in enumerate(zip(ys, weights, strict=True)):
            if sums.carries_gradient(y):
                backprop.add(y, _seed(y, weight, f"grad_ys_{index}"))
        backprop.visit(backprop.ops)
        results = [backprop.gradient(x) for x in xs]
        if wants_zeros:
            return [sums.zeros_for(x) if g is None else g for x, g in zip(xs, results, strict=True)]
        return results


def _seed(y: Tensor, weight: Any, name: str) -> Any:
    dtype = y.dtype.base_dtype
    if weight is None:
        if dtype.is_complex:
            raise TypeError(f"Gradients of complex tensors must set grad_ys (y.dtype = {dtype!r})")
        if dtype is dtypes.variant:
            return None
        return array.ones_like(y, name=name)
    if not isinstance(weight, IndexedSlices):
        weight = convert_to_tensor(weight, preferred_dtype=dtype)
    if weight.dtype.is_complex != dtype.is_complex:
        raise TypeError(f"Gradient type {weight.dtype.name} does not suit {y}.")
    return basics.identity(weight, name=name)


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """For each x, the second derivatives of the sum of `ys`, shaped `x.shape + x.shape`."""
    from headrace.ops import control, math

    differentiate = functools.partial(
        gradients,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
    )

    def hessian(x: Any, gradient: Any) -> Tensor:
        flat, shape = array.reshape(gradient, [-1]), array.shape(x)
        rows = control.map_fn(
            lambda index: convert_to_tensor(differentiate(flat[index], x)[0]),
            math.range(array.size(x)),
            dtype=flat.dtype,
        )
        return array.reshape(rows, array.concat([shape, shape], 0))

    xs = _listed(xs)
    with name_scope(name, "hessians", xs):
        return [hessian(*pair) for pair in zip(xs, differentiate(ys, xs), strict=True)]


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function that returns `(result, grad_fn)`, so that `grad_fn` is its gradient.

    If it uses trainable variables, `grad_fn` takes `variables=` and returns their gradients too.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError("A function with a custom_gradient takes no keyword arguments.")
        inputs = [convert_to_tensor(arg) for arg in args]
        result, grad_fn = f(*inputs)
        outputs = [convert_to_tensor(output) for output in nest.flatten(result)]
        variables = _variables_between(inputs, outputs)
        parameters = inspect.signature(grad_fn).parameters.values()
        takes_variables = any(p.name == "variables" or p.kind is p.VAR_KEYWORD for p in parameters)
        if not takes_variables:
            if any(hasattr(variable, "handle") for variable in variables):
                raise TypeError(
                    "If using @custom_gradient with a function that uses variables, then grad_fn "
                    "must accept a keyword argument 'variables'."
                )
            variables = []

        def rule(op: Operation, *incoming: Any) -> list[Any]:
            incoming = incoming[: len(outputs)]
            if variables:
                for_inputs, for_variables = grad_fn(*incoming, variables=variables)
                if len(for_variables) != len(variables):
                    raise ValueError("Must return gradient for each variable from grad_fn.")
            else:
                for_inputs, for_variables = grad_fn(*incoming), []
            given = [*nest.flatten(for_inputs), *for_variables]
            given = [g if g is None else convert_to_tensor_or_indexed_slices(g) for g in given]
            return [None] * len(outputs) + given

        return nest.pack_sequence_as(result, with_gradient(outputs, [*inputs, *variables], rule))

    return decorated


def with_gradient(
    outputs: list[Tensor], inputs: list[Any], rule: Callable[..., Any]
) -> list[Tensor]:
    """`outputs`, through an op that also takes `inputs` and whose gradient is `rule`."""
    passed = basics.identity_n([*outputs, *inputs])
    passed[0].op.gradient_function = rule
    return passed[: len(outputs)]


def _variables_between(inputs: list[Tensor], outputs: list[Tensor]) -> list[Any]:
    given = set(inputs)
    reached = reachable(outputs, lambda tensor: () if tensor in given else tensor.op.inputs)
    ops = {tensor.op for tensor in reached if tensor not in given}
    trainable = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return [variable for variable in trainable if variable.op in ops]


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` in the forward pass, and the identity in the backward one."""

    def pass_through(*args: Any) -> tuple[Any, Callable[..., Any]]:
        def grad_fn(*incoming: Any, variables: Any = None) -> Any:
            return (incoming, [None] * len(variables)) if variables else incoming

        return f(*args), grad_fn

    return custom_gradient(pass_through)
