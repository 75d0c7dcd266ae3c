"""What Keras keeps for each graph: the learning phase, a session, and its variables."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.base import dtypes, nest
from headrace.graph import Graph, get_default_graph, init_scope, is_tensor, name_scope
from headrace.graph.defaults import get_default_session, reset_default_graph
from headrace.lib.variables import Variable, is_variable_initialized
from headrace.ops.basics import placeholder_with_default

__all__ = [
    "batch_get_value", "batch_set_value", "clear_session", "eval", "function", "get_session",
    "get_value", "learning_phase", "learning_phase_scope", "set_learning_phase", "set_session",
    "set_value", "variable",
]  # fmt: skip

_KEY = ("__keras",)


@dataclass
class State:
    #: A number if the program has fixed the phase, and None until it is asked for.
    phase: Any = None
    session: Any = None
    #: Variables that `get_session` has yet to see.
    fresh: list[Any] = field(default_factory=list)


def of(graph: Graph | None = None) -> State:
    with init_scope():
        held = (graph or get_default_graph()).get_collection_ref(_KEY)
    if not held:
        held.append(State())
    return held[0]


def learning_phase() -> Any:
    """Whether layers are training: what was set, or else a placeholder that defaults to False."""
    state = of()
    if state.phase is None:
        with init_scope(), name_scope(""):
            state.phase = placeholder_with_default(False, (), "keras_learning_phase")
    return state.phase


def set_learning_phase(value: int) -> None:
    """Fix the phase, for the layers that are called from now on."""
    if is_tensor(value) or value not in (0, 1):
        raise ValueError(f"Expected learning phase to be 0 or 1, not {value}.")
    of().phase = value


@contextlib.contextmanager
def learning_phase_scope(value: int) -> Iterator[None]:
    """Layers built inside take this phase: 1 for training, 0 for inference."""
    state = of()
    before = state.phase
    set_learning_phase(value)
    try:
        yield
    finally:
        state.phase = before


def set_session(session: Any) -> None:
    """Makes this the session that Keras reads and writes variables in."""
    of(session.graph).session = session


def get_session(op_input_list: Any = ()) -> Any:
    """The default session, or else Keras's own, with Keras's variables initialized in it."""
    from headrace.runtime.session.session import Session

    graph = next((x.graph for x in op_input_list if hasattr(x, "graph")), get_default_graph())
    state, session = of(graph), get_default_session()
    if session is None:
        session = state.session = state.session or Session(graph=graph)
    fresh, state.fresh = state.fresh, []
    if fresh:
        with graph.as_default():
            is_ready = session.run([is_variable_initialized(each) for each in fresh])
        session.run([v.initializer for v, ready in zip(fresh, is_ready, strict=True) if not ready])
    return session


def clear_session() -> None:
    """Start again with an empty graph."""
    reset_default_graph()


def variable(value: Any, dtype: Any = None, name: str | None = None, constraint: Any = None) -> Any:
    """A variable, by default of type `floatx()`."""
    dtype = dtypes.as_dtype(dtype or dtypes.float32)
    made = Variable(value, dtype=dtype, name=name, constraint=constraint, use_resource=True)
    of(made.graph).fresh.append(made)
    return made


def batch_get_value(tensors: Any) -> list[Any]:
    """The values of several variables, from Keras's session."""
    return get_session(tensors).run(list(tensors)) if tensors else []


def get_value(x: Any) -> Any:
    """The value of a variable, from Keras's session."""
    return batch_get_value([x])[0] if is_tensor(x) else x


eval = get_value


def batch_set_value(tuples: Any) -> None:
    """Assigns each `(variable, value)` in Keras's session."""
    for x, value in tuples:
        x.load(np.asarray(value), get_session([x]))


def set_value(x: Any, value: Any) -> None:
    """Assigns a variable in Keras's session."""
    batch_set_value([(x, value)])


def function(inputs: Any, outputs: Any, updates: Any = None, name: str | None = None) -> Any:
    """A function from values of `inputs` to those of `outputs`. It then runs the `updates`."""
    graph = get_default_graph()
    with name_scope(name, "function"), graph.control_dependencies(nest.flatten(outputs)):
        effects = [u[0].assign(u[1]) if isinstance(u, tuple) else u for u in updates or ()]

    def run(values: Any) -> Any:
        fed = nest.flatten(inputs)
        feeds = zip(fed, nest.flatten_up_to(inputs, values, check_types=False), strict=True)
        return get_session(fed).run((outputs, effects), {x: v for x, v in feeds if is_tensor(x)})[0]

    return run
