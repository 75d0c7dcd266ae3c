"""A model's step, as a compiled loop on each shard."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import logging, nest
from headrace.graph import (
    GraphKeys,
    Tensor,
    constant_value,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
)
from headrace.lib.contrib.tpu.estimator.feeding import Feeder
from headrace.lib.replicas.replication import replicate
from headrace.ops import array, basics, control
from headrace.ops.control import loops
from headrace.ops.control.history import HistoryConcat
from headrace.ops.summaries import ScalarSummary

#: Is given features and labels. Gives the tensors that it wants back, nested, and ops to run.
Step = Callable[[Any, Any], tuple[Any, list[Any]]]


def sharded_loop(step: Step, feeder: Feeder, shards: int) -> Any:
    """What `step` wants back, for each step that is fed, and joined across the shards.

    The first axis is the step. The shards' values lie along the second, as their batches did.
    """
    graph = get_default_graph()
    first_summary = len(graph.get_collection(GraphKeys.SUMMARIES))
    wanted: list[Any] = []
    tags: list[Any] = []

    def on_one_shard(*stacks: Tensor) -> list[Tensor]:
        built: dict[str, Any] = {}

        def body(index: Tensor) -> Tensor:
            built["loop"] = graph.scopes.region.construct  # type: ignore[union-attr]
            with graph.name_scope(None):  # so that variables are named as they are on the host
                results, ops = step(*feeder.packed([array.gather(s, index) for s in stacks]))
            scalars = _take_scalar_summaries(first_summary)
            tags.extend(tag for tag, _ in scalars)
            wanted.append(results := (results, [value for _, value in scalars]))
            with control_dependencies(ops):
                built["rows"] = [_as_row(tensor) for tensor in nest.flatten(results)]
                return index + 1

        length = array.shape(stacks[0])[0]
        done = control.while_loop(lambda index: index < length, body, [0])
        with control_dependencies([done]):
            return [_collected(built["loop"], row) for row in built["rows"]]

    inputs = zip(*(array.unstack(stack, shards) for stack in feeder.stacks), strict=True)
    outputs = replicate(on_one_shard, [list(own) for own in inputs])
    joined = [array.concat(list(parts), 1) for parts in zip(*outputs, strict=True)]
    results, values = nest.pack_sequence_as(wanted[0], joined)
    for tag, stack in zip(tags, values, strict=True):  # of the last step, on the first shard
        value = array.reshape(array.reshape(stack[-1], [shards, -1])[0], tag.shape)
        graph.add_to_collection(GraphKeys.SUMMARIES, ScalarSummary(tag, value))
    return results


def _as_row(value: Any) -> Tensor:
    """`value` with an axis for the step, and one for the shards if it has none."""
    tensor = basics.identity(convert_to_tensor(value))
    return array.reshape(tensor, [1, 1]) if tensor.dims == () else array.expand_dims(tensor, 0)


def _collected(loop: Any, row: Tensor) -> Tensor:
    empty = array.zeros([0, *(size or 0 for size in (row.dims or (0,))[1:])], row.dtype)
    empty = basics.placeholder_with_default(empty, row.dims and (None, *row.dims[1:]))
    return HistoryConcat(loops.history(loop, row), empty)


def _take_scalar_summaries(first: int) -> list[tuple[Any, Tensor]]:
    """Take the loop's summaries out of their collection, and give the scalars' tags and values."""
    graph = get_default_graph()
    collection, scalars = graph.get_collection_ref(GraphKeys.SUMMARIES), []
    for op in (summary.op for summary in collection[first:]):
        is_scalar = op.definition is ScalarSummary and op.region is graph.scopes.region
        if is_scalar and (tags := constant_value(op.inputs[0])) is not None:
            scalars.append((tags, op.inputs[1]))
        else:
            logging.warning("A compiled loop cannot write %s; use a host_call for it.", op.name)
    del collection[first:]
    return scalars
