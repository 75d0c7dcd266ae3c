"""`tf.function` for graphs: Python code that is traced once for each signature."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import nest
from headrace.graph import (
    Operation,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
    name_scope,
)
from headrace.graph.functions import FunctionGraph
from headrace.graph.regions import outward
from headrace.graph.specs import TensorSpec, TypeSpec, as_value, has_spec, spec_of, with_parts
from headrace.ops import basics

_NEEDS_AUTOGRAPH = "Using a `tf.Tensor` as a Python `bool`", "Tensor objects are only iterable"


class _OrderedBody(FunctionGraph):
    """A body in which whatever touches state runs in the order that it was written."""

    def __init__(self) -> None:
        super().__init__()
        self._latest: list[Operation] = []

    def add_op(self, *args: Any, **kwargs: Any) -> Operation:
        op = super().add_op(*args, **kwargs)
        if self._touches_state(op):
            earlier = [other for other in self._latest if not _are_alternatives(op, other)]
            op.control_inputs += [other for other in earlier if other not in op.control_inputs]
            self._latest = [other for other in self._latest if other.region is not op.region] + [op]
        return op

    def _touches_state(self, op: Operation) -> bool:
        if op.type == "Placeholder" or (op.type == "Identity" and op.inputs[0].dtype.is_ref):
            return False
        snapshots = self._reads.values()
        return op.definition.stateful or any(t.dtype.is_ref or t in snapshots for t in op.inputs)


def _are_alternatives(op: Operation, other: Operation) -> bool:
    """Whether they are in two parts of one cond or loop."""
    around = {region.construct: region for region in outward(op.region)}
    return any(around.get(r.construct, r) is not r for r in outward(other.region))


class _Trace(NamedTuple):
    body: FunctionGraph
    #: What the Python code returned.
    returned: Any


class Function:
    """Calling it adds the function's ops to the default graph."""

    def __init__(self, func: Callable[..., Any], input_signature: Any, autograph: bool) -> None:
        functools.update_wrapper(self, func, updated=())
        self.python_function, self.input_signature = func, input_signature
        self._autograph = autograph
        self._name = getattr(func, "__name__", "").strip("<>_") or "function"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        method = types.MethodType(self.python_function, instance)
        bound = Function(method, self.input_signature, self._autograph)
        return vars(instance).setdefault(f"_traced_{id(self)}", bound)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(self.python_function).bind(*args, **kwargs)
        given.apply_defaults()
        arguments = self._conformed(given.args), given.kwargs
        leaves = [
            convert_to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf
            for leaf in nest.flatten(arguments)
        ]
        values = list(filter(_is_passed, leaves))
        specs = nest.flatten(self.input_signature or [])
        shapes = [part.shape.as_tuple() for spec in specs for part in spec._part_specs()]
        specs += [spec_of(value)._invariant(None) for value in values[len(specs) :]]
        tensors = _parts(values)
        shapes += [tensor.dims for tensor in tensors[len(shapes) :]]
        paths = tuple(nest.yield_flat_paths(arguments))
        key = paths, tuple(map(_identity, leaves)), tuple(specs), tuple(shapes)
        traces = get_default_graph().traces.setdefault(self, {})
        if key not in traces:
            traces[key] = self._trace(arguments, leaves, specs, shapes)
        return self._call(traces[key], tensors)

    def _conformed(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if self.input_signature is None:
            return args
        specs = tuple(self.input_signature)
        fitted = nest.map_structure_up_to(specs, _fitted, specs, args[: len(specs)])
        return *fitted, *args[len(specs) :]

    def _trace(
        self, arguments: Any, leaves: list[Any], specs: list[TypeSpec], shapes: list[Any]
    ) -> _Trace:
        body = _OrderedBody()
        with body.as_default():
            for tensor, shape in zip(_parts(leaves), shapes, strict=True):
                body.arguments.append(basics.placeholder(tensor.dtype.base_dtype, shape, "arg"))
            leaves = _replaced(leaves, specs, body.arguments)
            args, kwargs = nest.pack_sequence_as(arguments, leaves)
            try:
                returned = nest.map_structure(_result, self.python_function(*args, **kwargs))
            except TypeError as error:
                if self._autograph and str(error).startswith(_NEEDS_AUTOGRAPH):
                    error.add_note("autograph=True is not supported: use tf.cond or tf.while_loop.")
                raise
            body.results += map(basics.identity, _parts(nest.flatten(returned)))
        return _Trace(body, returned)

    def _call(self, trace: _Trace, tensors: list[Tensor]) -> Any:
        with name_scope(self._name, values=tensors) as scope:
            results, effects = trace.body.inline([*tensors, *trace.body.captures])
            with control_dependencies(effects):
                op = basics.identity_n(results, scope)[0].op if results else basics.no_op(scope)
        if not results:
            return op
        leaves = nest.flatten(trace.returned)
        specs = [spec_of(leaf) for leaf in leaves if leaf is not None]
        return nest.pack_sequence_as(trace.returned, _replaced(leaves, specs, op.outputs))


def _is_passed(leaf: Any) -> bool:
    """Whether it goes in as tensors. Anything else is part of the trace."""
    return isinstance(leaf, Tensor) or has_spec(leaf)


def _parts(leaves: list[Any]) -> list[Tensor]:
    return [part for leaf in filter(_is_passed, leaves) for part in spec_of(leaf)._parts(leaf)]


def _replaced(leaves: list[Any], specs: list[TypeSpec], parts: Sequence[Tensor]) -> list[Any]:
    values = iter(with_parts(specs, list(filter(_is_passed, leaves)), parts))
    return [next(values) if _is_passed(leaf) else leaf for leaf in leaves]


def _result(leaf: Any) -> Any:
    return None if leaf is None or isinstance(leaf, Operation) else as_value(leaf)


def _identity(leaf: Any) -> Any:
    if _is_passed(leaf):
        return None
    return type(leaf), leaf if isinstance(leaf, Hashable) else id(leaf)


def _fitted(spec: TypeSpec, value: Any) -> Any:
    value = as_value(value, spec.dtype if isinstance(spec, TensorSpec) else None)
    if not spec.is_compatible_with(value):
        raise ValueError(f"Python inputs incompatible with input_signature: {value} is not {spec}.")
    return value


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
    experimental_compile: bool | None = None,
) -> Any:
    """A decorator for code whose effects all happen, in the order in which they are written.

    Python's `if` and `while` are not rewritten: on a tensor they raise, and name `autograph`.
    The last two arguments are hints on speed.
    """
    if experimental_autograph_options is not None:
        raise ValueError("experimental_autograph_options is not supported: there is no AutoGraph.")
    if func is None:
        return functools.partial(Function, input_signature=input_signature, autograph=autograph)
    return Function(func, input_signature, autograph)
