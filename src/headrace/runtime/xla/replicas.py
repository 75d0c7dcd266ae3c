"""Traces a replicated computation: across devices if there are enough, and else as a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from headrace.base import errors
from headrace.ops.control.replicas import AXIS
from headrace.runtime.planning.ir import Replicate
from headrace.runtime.xla import fences
from headrace.runtime.xla.namespace import Status

if TYPE_CHECKING:
    from headrace.runtime.xla.tracer import Tracer


def trace_replicas(tracer: Tracer, node: Replicate) -> list[Any]:
    xp = tracer.xp
    stacks = [_stacked([tracer.get(value) for value in values]) for values in node.given]
    before, check_count = (xp.status, xp.variables, xp.nested, tracer.interruptible), len(xp.checks)

    def replica(index: Any, inputs: list[Any]) -> Any:
        xp.replica, xp.replica_count = index, node.count
        xp.variables, xp.nested, tracer.interruptible = dict(xp.variables), True, False
        tracer.values.update(zip(node.current, inputs, strict=True))
        tracer.run(node.body.nodes)
        results = [tracer.get(value) for value in node.body.results]
        written = [xp.variables.get(cell) for cell in node.written]
        return jax.tree.map(jnp.asarray, (results, written, xp.status))

    try:
        results, written, status = _mapped(replica, node.count, tracer)(
            np.arange(node.count, dtype=np.int32), stacks
        )
    finally:
        xp.status, xp.variables, xp.nested, tracer.interruptible = before
        xp.replica, xp.replica_count = None, 1
    has_checks = len(xp.checks) > check_count
    if has_checks:
        xp.status = Status(status.ok.all(), status.report[jnp.argmin(status.ok)])
    for cell, values in zip(node.written, written, strict=True):
        if values is not None:  # one replica's failure fails the step of all
            kept = xp.variables[cell] if has_checks and not cell.private else None
            xp.variables[cell] = (
                values[0] if kept is None else lax.select(xp.status.ok, values[0], kept)
            )
    return [result[index] for result in results for index in range(node.count)]


def _stacked(values: list[Any]) -> Any:
    shapes = [list(value.shape) for value in values]
    if any(shape != shapes[0] for shape in shapes):
        raise errors.InvalidArgumentError.of(
            f"An input must have one shape in all replicas, but it has {shapes}. Pad them alike."
        )
    return jnp.stack(values)


def _mapped(function: Any, count: int, tracer: Tracer) -> Any:
    """`function` over the first axis of its arguments."""
    mesh = tracer.mesh
    if mesh is None or mesh.size != count:
        return jax.vmap(function, axis_name=AXIS)

    def on_one_device(*blocks: Any) -> Any:
        own = jax.tree.map(lambda block: block[0], blocks)
        results = fences.fenced(function, tracer.zero, tracer.xp.platform)(*own)
        return jax.tree.map(lambda result: result[None], results)

    split = jax.P(AXIS)
    return jax.shard_map(on_one_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
