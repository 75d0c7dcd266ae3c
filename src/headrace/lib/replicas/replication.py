"""Running one computation on several devices, each with its own inputs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import nest
from headrace.graph import Operation, get_default_graph, name_scope
from headrace.graph.regions import Replicas
from headrace.lib.replicas import xla
from headrace.lib.replicas.system import refuse
from headrace.ops import array, basics, compiling
from headrace.ops.control import branching, replicas


def replicate(
    computation: Callable[..., Any],
    inputs: Sequence[Sequence[Any]] | None = None,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
    maximum_shapes: Any = None,
) -> list[Any]:
    """For each list of `inputs`, what `xla.compile(computation, that)` gives, run side by side.

    Replicas share the variables, which keep the updates of replica 0.
    """
    refuse(
        infeed_queue=infeed_queue,
        device_assignment=device_assignment,
        maximum_shapes=maximum_shapes,
    )
    inputs = [[]] if inputs is None else inputs
    if not isinstance(inputs, list | tuple) or not all(isinstance(i, list | tuple) for i in inputs):
        raise TypeError("tpu.replicate() inputs must be a list of lists: one for each replica.")
    if replicas.current():
        raise NotImplementedError("TPU computations cannot be nested.")
    with name_scope(name, values=nest.flatten(inputs)) if name else contextlib.nullcontext():
        each = [compiling.converted_inputs(own) for own in inputs]
        if len(each) <= 1:
            return [xla.compile(computation, own) for own in each]
        if any(len(own) != len(each[0]) for own in each):
            raise ValueError(
                f"Replicas must have the same number of inputs, not {[len(own) for own in each]}."
            )
        graph = get_default_graph()
        construct = Replicas(graph.unique_name("replicas"), graph.scopes.region, len(each))
        arguments = nest.map_structure(lambda *values: replicas.enter(construct, values), *each)
        with branching.inside(construct.body):
            outputs = xla.call(computation, arguments)
            done = basics.group(outputs.ops)
        results = [replicas.leave(construct, tensor) for tensor in outputs.tensors]
        return [
            outputs.packed([result[index] for result in results], [done])
            for index in range(construct.count)
        ]


def rewrite(
    computation: Callable[..., Any],
    inputs: Sequence[Any] | None = None,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
) -> Any:
    """`xla.compile`: the computation on one device."""
    each = None if inputs is None else [inputs]
    return replicate(computation, each, infeed_queue, device_assignment, name)[0]


def _one_for_each(given: Any, count: int, what: str) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(items) != count:
        raise ValueError(f"Length of {what} must be {count}, one for each, but it is {len(items)}.")
    return items


def shard(
    computation: Callable[..., Any],
    inputs: Sequence[Any] | None = None,
    num_shards: int = 1,
    input_shard_axes: Sequence[int] | None = None,
    outputs_from_all_shards: bool | Sequence[bool] = True,
    output_shard_axes: Sequence[int] | None = None,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Split each input among `num_shards` replicas, and join their outputs. Scalars are stacked."""
    if num_shards <= 0:
        raise ValueError(f"num_shards must be a positive integer, not {num_shards}.")
    inputs = compiling.converted_inputs(inputs)
    axes = _one_for_each(input_shard_axes or 0, len(inputs), "input_shard_axes")
    parts = [array.split(x, num_shards, axis) for x, axis in zip(inputs, axes, strict=True)]
    each = [[part[index] for part in parts] for index in range(num_shards)]
    results = replicate(computation, each, infeed_queue, device_assignment, name)
    if isinstance(results[0], Operation):
        return [results[0]]
    outputs = list(zip(*map(nest.flatten, results), strict=True))
    axes = _one_for_each(output_shard_axes or 0, len(outputs), "output_shard_axes")
    from_all = _one_for_each(outputs_from_all_shards, len(outputs), "outputs_from_all_shards")

    def joined(shards: Sequence[Any], axis: int, is_from_all: bool) -> Any:
        if not is_from_all:
            return shards[0]
        return (
            array.stack(list(shards)) if shards[0].dims == () else array.concat(list(shards), axis)
        )

    return nest.pack_sequence_as(results[0], list(map(joined, outputs, axes, from_all)))


def batch_parallel(
    computation: Callable[..., Any],
    inputs: Sequence[Any] | None = None,
    num_shards: int = 1,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
) -> list[Any]:
    """`shard`, along the first axis of every input and output."""
    return shard(
        computation,
        inputs,
        num_shards,
        infeed_queue=infeed_queue,
        device_assignment=device_assignment,
        name=name,
    )
