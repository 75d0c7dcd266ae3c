"""The ops at the boundary of a replicated computation, and the sum across its replicas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims, get_default_graph
from headrace.graph.regions import Replicas, outward, reach
from headrace.ops.common import same_shape

#: JAX's name for the axis along which replicas differ.
AXIS = "replica"

TPUReplicatedInput = Op("TPUReplicatedInput(inputs: N * T) -> output: T")
TPUReplicatedOutput = Op(
    "TPUReplicatedOutput(input: T, *, num_replicas: int) -> outputs: num_replicas * T"
)
TPUReplicatedOutput.shape(lambda input, *, num_replicas: [input.dims] * num_replicas)


@TPUReplicatedInput.shape
def _common_shape(inputs: Sequence[Fact]) -> Dims:
    shape = None
    for fact in inputs:
        shape = dims.merge(shape, fact.dims)
    return shape


def current() -> Replicas | None:
    """The replicated computation that is being built, if any."""
    around = (region.construct for region in outward(get_default_graph().scopes.region))
    return next((construct for construct in around if isinstance(construct, Replicas)), None)


def enter(replicas: Replicas, values: Sequence[Tensor]) -> Tensor:
    """A tensor that is `values[i]` in replica i."""
    graph = get_default_graph()
    types = {value.dtype.base_dtype for value in values}
    if len(types) > 1:
        raise TypeError(f"An input must have one type in all replicas, but it has {types}.")
    inputs = [t if t.graph is graph else graph.capture(t) for t in values]
    inputs = [reach(tensor, replicas.parent, replicas.name) for tensor in inputs]
    attrs = {"N": len(values), "T": types.pop()}
    with graph.scopes.setting(region=replicas.body):
        op = graph.add_op(TPUReplicatedInput, graph.unique_name("input"), inputs, attrs, replicas)
    return op.outputs[0]


def leave(replicas: Replicas, tensor: Tensor) -> list[Tensor]:
    """What `tensor` is in each replica."""
    graph = get_default_graph()
    attrs = {"num_replicas": replicas.count, "T": tensor.dtype.base_dtype}
    name = graph.unique_name("output")
    return graph.add_op(TPUReplicatedOutput, name, [tensor], attrs, replicas).outputs


# It counts as stateful so that it is not worked out for one replica alone while tracing.
CrossReplicaSum = Op(
    "CrossReplicaSum(input: T, group_assignment: int32) -> output: T",
    static=["group_assignment"],
    stateful=True,
)
CrossReplicaSum.shape(same_shape)
CrossReplicaSum.gradient(lambda op, grad: [CrossReplicaSum(grad, op.inputs[1]), None])


@CrossReplicaSum.kernel
def _sum_in_groups(xp: Namespace, value: Array, groups: Array) -> Array:
    if groups.ndim != 2 or sorted(groups.flat) != list(range(xp.replica_count)):
        raise errors.InvalidArgumentError.of(
            f"group_assignment must be a matrix that names each of the {xp.replica_count} replicas "
            f"once, with a row for each group, but it is {groups.tolist()}."
        )
    if groups.shape[1] == 1:
        return value
    if len(groups) == 1:
        return xp.lax.psum(xp.asarray(value), AXIS)
    members = groups[np.argsort(groups.ravel()) // groups.shape[1]]
    return xp.lax.all_gather(xp.asarray(value), AXIS)[xp.asarray(members)[xp.replica]].sum(0)


def cross_replica_sum(x: Any, group_assignment: Any = None, name: str | None = None) -> Tensor:
    """The sum of `x` over all replicas, or over each row of replicas in `group_assignment`."""
    if group_assignment is None:
        replicas = current()
        group_assignment = np.arange(replicas.count if replicas else 1, dtype=dtypes.int32.numpy)
        group_assignment = group_assignment[None]
    return CrossReplicaSum(x, group_assignment, name=name)
