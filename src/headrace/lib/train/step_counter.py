"""The global step: the variable that counts a graph's training steps."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes, logging
from headrace.graph import Graph, GraphKeys, Tensor, get_default_graph
from headrace.lib import variables
from headrace.ops import state


def global_step(sess: Any, global_step_tensor: Any) -> int:
    """The step's current value."""
    return int(sess.run(global_step_tensor))


def assert_global_step(global_step_tensor: Any) -> None:
    """TypeError unless this is an integer scalar variable or tensor."""
    step = global_step_tensor
    if not isinstance(step, variables.Variable | Tensor):
        raise TypeError(f'Existing "global_step" must be a Variable or Tensor: {step}.')
    if not step.dtype.base_dtype.is_integer:
        raise TypeError(
            f'Existing "global_step" does not have integer type: {step.dtype.name}. Give that '
            "variable an integer dtype, or another name."
        )
    if step.shape.ndims != 0 and step.shape.is_fully_defined():
        raise TypeError(f'Existing "global_step" is not scalar: {step.shape}')


def get_global_step(graph: Graph | None = None) -> Any:
    """The member of the GLOBAL_STEP collection, or else the tensor `global_step:0`, or None."""
    graph = graph or get_default_graph()
    steps = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if len(steps) > 1:
        logging.error("Multiple tensors in global_step collection.")
        return None
    try:
        step = steps[0] if steps else graph.get_tensor_by_name("global_step:0")
    except KeyError:
        return None
    assert_global_step(step)
    return step


def create_global_step(graph: Graph | None = None) -> Any:
    """Make the global step, an int64 variable that starts at zero."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists. Use tf.train.get_or_create_global_step.')
    with graph.as_default(), graph.name_scope(None):
        return variables.get_variable(
            GraphKeys.GLOBAL_STEP,
            shape=[],
            dtype=dtypes.int64,
            initializer=variables.initializers.Zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
            aggregation=variables.VariableAggregation.ONLY_FIRST_REPLICA,
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """The global step, made now if the graph has none."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def increment_global_step(increment: Any, graph: Graph | None = None) -> Any:
    """The global step once `increment` has been added to it."""
    step = get_global_step(graph)
    if step is None:
        raise ValueError("There is no global step. Call tf.train.get_or_create_global_step first.")
    return state.assign_add(step, increment)
