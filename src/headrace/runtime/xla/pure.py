"""`headrace.to_jax`: part of a graph as a pure JAX function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from headrace.base import dtypes, errors, nest
from headrace.graph import Operation, Tensor, defaults, dims
from headrace.runtime.planning import compiled_regions
from headrace.runtime.planning.ir import Block, Call, Constants, Untraceable, walk
from headrace.runtime.planning.knowledge import Knowledge
from headrace.runtime.planning.lower import lower
from headrace.runtime.planning.merges import merge_ops
from headrace.runtime.planning.prune import prune
from headrace.runtime.state.cells import Cell
from headrace.runtime.xla import fences, options
from headrace.runtime.xla.namespace import Check, Status, is_concrete
from headrace.runtime.xla.tracer import Tracer

State = dict[str, Any]

_ADVICE = "Feed what they compute, or fetch what comes before them."


def to_jax(
    fetches: Any, feeds: Any = (), session: Any = None, platform: str | None = None
) -> tuple[Callable[..., tuple[Any, State]], State]:
    """`(function, state)`, where `function(state, *inputs)` gives `(outputs, new_state)`.

    `inputs` are values for `feeds`, a tensor or a list of them. `outputs` has the form of
    `fetches`, with None for an op. `state` maps the names of the variables, and of the random ops,
    to copies of their values in `session`. `platform` ("cpu", "gpu" or "tpu") is the one that the
    code is tuned for, JAX's default unless given; it runs on any.
    """
    session = session or defaults.get_default_session()
    if session is None:
        raise ValueError("to_jax needs the session that holds the variables: pass `session=`.")
    graph = session.graph
    wanted = [graph.as_graph_element(fetch) for fetch in nest.flatten(fetches)]
    fed = [graph.as_graph_element(feed, allow_operation=False) for feed in nest.flatten(feeds)]
    tensors = [item for item in wanted if isinstance(item, Tensor)]
    ops = prune(tensors, [item for item in wanted if isinstance(item, Operation)], set(fed))
    block, constants = lower(ops, tensors, set(fed), session._runtime.store)
    merge_ops(block, constants)
    _refuse_host_ops(block, constants)
    cells = {cell.op.name: cell for node in block.nodes for cell in node.cells}

    def function(state: State, *inputs: Any) -> tuple[Any, State]:
        if len(inputs) != len(fed):
            names = [tensor.name for tensor in fed]
            raise TypeError(f"Expected the state and values for {names}, but got {len(inputs)}.")
        if missing := [name for name in cells if name not in state]:
            raise KeyError(f"The state lacks {missing}.")
        narrowed = {wide: jax.dtypes.canonicalize_dtype(wide) for wide in map(np.dtype, "lLdD")}
        zero = fences.hidden_zero(is_exported=True)
        tracer = Tracer(constants, platform or jax.default_backend(), zero, is_exported=True)

        def step() -> Any:
            tracer.xp.variables = {cell: _unpacked(cell, state[n]) for n, cell in cells.items()}
            tracer.values.update((t, _input(t, x)) for t, x in zip(fed, inputs, strict=True))
            tracer.run(block.nodes)
            updated = {n: _packed(cell, tracer.xp.variables[cell]) for n, cell in cells.items()}
            return [tracer.get(value) for value in block.results], updated, tracer.xp.status

        with options.tensorflow_semantics(tracer.xp.platform):
            try:
                outputs, updated, status = fences.fenced(step, zero, tracer.xp.platform)()
            except Untraceable as obstacle:
                assert obstacle.culprit
                offender = (obstacle.culprit.op, str(obstacle))
                raise compiled_regions.refusal([offender], _ADVICE) from None
            outputs = _checked(outputs, status, tracer.xp.checks)
            outputs, updated = jax.tree.map(
                lambda x: jnp.asarray(x, narrowed.get(x.dtype, x.dtype)), (outputs, updated)
            )
        results = iter(outputs)
        flat = [next(results) if isinstance(item, Tensor) else None for item in wanted]
        return nest.pack_sequence_as(fetches, flat), {**state, **updated}

    return function, {name: _snapshot(cell) for name, cell in cells.items()}


def _refuse_host_ops(block: Block, constants: Constants) -> None:
    knowledge = Knowledge(block.nodes, constants)
    offenders = [
        (node.op, "is not among the feeds" if node.op.definition.is_placeholder else reason)
        for node in walk(block.nodes)
        if isinstance(node, Call) and (reason := knowledge.host_reason(node))
    ]
    if offenders:
        raise compiled_regions.refusal(offenders, _ADVICE)


def _is_wide_stream(cell: Cell) -> bool:
    """A random op's state crosses as 32-bit words, since JAX narrows 64-bit arguments."""
    return cell.private and cell.dtype is dtypes.uint64


def _snapshot(cell: Cell) -> Any:
    with cell.lock:
        value = np.array(cell.read())
    return jnp.asarray(value[..., None].view(np.uint32) if _is_wide_stream(cell) else value)


def _unpacked(cell: Cell, value: Any) -> Any:
    if _is_wide_stream(cell):
        return lax.bitcast_convert_type(value, np.uint64)
    return jnp.asarray(value, cell.dtype.numpy)


def _packed(cell: Cell, value: Any) -> Any:
    return lax.bitcast_convert_type(value, np.uint32) if _is_wide_stream(cell) else value


def _input(tensor: Tensor, value: Any) -> Any:
    value = (jnp if isinstance(value, jax.Array) else np).asarray(value, tensor.dtype.numpy)
    try:
        dims.merge(tensor.dims, value.shape)
    except ValueError:
        raise ValueError(
            f"Cannot feed value of shape {value.shape} for Tensor '{tensor.name}', which has "
            f"shape {tensor.shape}."
        ) from None
    return value


def _checked(outputs: Sequence[Any], status: Status, checks: list[Check]) -> list[Any]:
    """Raise for a failed check. Under a transformation that cannot be done, so floats turn NaN."""
    if any(output is None for output in outputs):
        raise errors.InvalidArgumentError.of("A fetch is in a branch that is not taken.")
    ok = status.ok
    if not checks:
        return list(outputs)
    if is_concrete(ok) or not isinstance(ok, jax.core.Tracer):
        if not ok:
            report = np.asarray(status.report)
            raise checks[report[0] - 1].error(report[1:])
        return list(outputs)
    return [
        jnp.where(ok, output, np.nan) if jnp.issubdtype(output.dtype, jnp.inexact) else output
        for output in outputs
    ]
