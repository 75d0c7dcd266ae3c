"""Ops that compute nothing: placeholders, identities, and ordering."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from headrace.base import errors, nest
from headrace.base.dtypes import DType
from headrace.graph import (
    Dims,
    Fact,
    IndexedSlices,
    Namespace,
    Op,
    Operation,
    Tensor,
    colocate_with,
    control_dependencies,
    dims,
    get_default_graph,
    name_scope,
)
from headrace.graph.batching import unchanged
from headrace.graph.sparse import convert_to_tensor_or_indexed_slices
from headrace.graph.specs import Composite
from headrace.ops.common import same_shape

Placeholder = Op(
    "Placeholder(*, dtype: type, shape: shape = None) -> output: dtype",
    stateful=True,
    is_placeholder=True,
)
Placeholder.shape(lambda *, shape: shape)


@Placeholder.numpy
def _missing_feed(xp: Namespace, *, op: Operation, dtype: DType, shape: Dims) -> NoReturn:
    kind = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    sized = "" if shape is None else f" and shape {dims.show(shape)}"
    raise errors.InvalidArgumentError.of(
        f"You must feed a value for placeholder tensor '{op.name}' with dtype {kind}{sized}. "
        "Pass it in feed_dict: what you fetched depends on it."
    )


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor whose value is fed to each run."""
    return Placeholder(dtype=dtype, shape=shape, name=name)


PlaceholderWithDefault = Op(
    "PlaceholderWithDefault(input: dtype, *, shape: shape) -> output: dtype",
    is_placeholder=True,
    passes_on=True,
)
PlaceholderWithDefault.kernel(lambda xp, input: input)
PlaceholderWithDefault.fold(lambda input: None)  # it may be fed
PlaceholderWithDefault.gradient(lambda op, grad: grad)


@PlaceholderWithDefault.shape
def _default_shape(input: Fact, *, shape: Dims) -> Dims:
    dims.merge(input.dims, shape)
    return shape


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A placeholder that is `input` when it is not fed."""
    return PlaceholderWithDefault(input, shape=shape, name=name)


def _pass_through(signature: str, defers_read: bool = False) -> Op:
    op = Op(
        signature, rearranges="input", passes_on=True, defers_read=defers_read, elementwise=True
    )
    op.shape(same_shape)
    op.kernel(lambda xp, input: input)
    return op


Identity = _pass_through("Identity(input: T) -> output: T", defers_read=True)
Identity.gradient(lambda op, grad: grad)
Snapshot = _pass_through("Snapshot(input: T) -> output: T")
Snapshot.gradient(lambda op, grad: grad)
StopGradient = _pass_through("StopGradient(input: T) -> output: T").no_gradient()
PreventGradient = _pass_through("PreventGradient(input: T, *, message: str = '') -> output: T")


@PreventGradient.gradient
def _refuse_gradient(op: Operation, grad: Tensor) -> NoReturn:
    raise LookupError(f"Gradient explicitly disabled. Reason: {op.attrs['message']}")


def identity(input: Any, name: str | None = None) -> Tensor:
    """A tensor with the same value, under a new name and the current control dependencies."""
    if isinstance(input, Composite):
        return input.with_parts([Identity(part, name=name) for part in input.parts()])
    return Identity(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """`input`, treated as a constant by gradients."""
    return StopGradient(input, name=name)


GuaranteeConst = _pass_through("GuaranteeConst(input: T) -> output: T")


def guarantee_const(input: Any, name: str | None = None) -> Tensor:
    """`input`, which the caller promises never changes. The promise is only a hint."""
    return GuaranteeConst(input, name=name)


IdentityN = Op("IdentityN(input: T, *, T: list[type]) -> output: T", passes_on=True)
IdentityN.shape(lambda inputs: [fact.dims for fact in inputs])
IdentityN.kernel(lambda xp, inputs: inputs)
IdentityN.batched(unchanged)
IdentityN.gradient(lambda op, *grads: grads)


def identity_n(input: Sequence[Any], name: str | None = None) -> list[Tensor]:
    """Tensors with the same values, from one op."""
    return IdentityN(input, name=name)


NoOp = Op("NoOp()", passes_on=True)
NoOp.kernel(lambda xp: None)


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for its control dependencies."""
    return NoOp(name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An op that is done when all of `inputs` are."""
    items = nest.flatten(inputs)
    for item in items:
        if not isinstance(getattr(item, "op", item), Operation):
            raise TypeError(f"Expected tf.group() to get tensors or operations, not {item!r}.")
    with name_scope(name, "group_deps", items) as scope, control_dependencies(items):
        devices = {getattr(item, "op", item).device for item in items}
        with get_default_graph().device(devices.pop() if len(devices) == 1 else ""):
            return no_op(scope)


def with_dependencies(
    dependencies: Sequence[Any], output_tensor: Any, name: str | None = None
) -> Any:
    """`output_tensor`, available only once `dependencies` have run."""
    with name_scope(name, "control_dependency", [*dependencies, output_tensor]) as scope:
        value = convert_to_tensor_or_indexed_slices(output_tensor)
        with colocate_with(value), control_dependencies(dependencies):
            if isinstance(value, IndexedSlices):
                return value.with_values(identity(value.values, scope))
            return identity(value, scope)


def tuple_(
    tensors: Sequence[Any], name: str | None = None, control_inputs: Sequence[Any] | None = None
) -> list[Any]:
    """The same values, none available until all are."""
    with name_scope(name, "tuple", tensors):
        items = [
            item
            if item is None or isinstance(item, Operation)
            else convert_to_tensor_or_indexed_slices(item)
            for item in tensors
        ]
        gates = [item for item in items if item is not None] + list(control_inputs or ())
        if not gates:
            raise ValueError(f"Must have at least one Tensor: {tensors}")
        gate = group(*gates)

        def gated(item: Any) -> Any:
            if isinstance(item, Operation):
                return group(item, gate)
            return None if item is None else with_dependencies([gate], item)

        return [gated(item) for item in items]
