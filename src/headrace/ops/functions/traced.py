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
from headrace.ops import basics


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

    def __init__(self, func: Callable[..., Any], input_signature: Sequence[Any] | None) -> None:
        functools.update_wrapper(self, func, updated=())
        self.python_function, self.input_signature = func, input_signature
        self._name = getattr(func, "__name__", "").strip("<>_") or "function"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = Function(types.MethodType(self.python_function, instance), self.input_signature)
        return vars(instance).setdefault(f"_traced_{id(self)}", bound)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(self.python_function).bind(*args, **kwargs)
        given.apply_defaults()
        arguments = self._conformed(given.args), given.kwargs
        leaves = [
            convert_to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf
            for leaf in nest.flatten(arguments, expand_composites=True)
        ]
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        shapes = [tensor.dims for tensor in tensors]
        if self.input_signature is not None:
            shapes[: len(self._specs)] = [spec.shape.as_tuple() for spec in self._specs]
        paths = tuple(nest.yield_flat_paths(arguments, expand_composites=True))
        key = paths, tuple(map(_identity, leaves)), tuple(shapes)
        traces = get_default_graph().traces.setdefault(self, {})
        if key not in traces:
            traces[key] = self._trace(arguments, leaves, shapes)
        return self._call(traces[key], tensors)

    @property
    def _specs(self) -> list[Any]:
        return nest.flatten(self.input_signature)

    def _conformed(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if self.input_signature is None:
            return args
        specs = tuple(self.input_signature)
        fitted = nest.map_structure_up_to(specs, _fitted, specs, args[: len(specs)])
        return *fitted, *args[len(specs) :]

    def _trace(self, arguments: Any, leaves: list[Any], shapes: list[Any]) -> _Trace:
        body, remaining = _OrderedBody(), iter(shapes)

        def stand_in(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor):
                return leaf
            body.arguments.append(basics.placeholder(leaf.dtype.base_dtype, next(remaining), "arg"))
            return body.arguments[-1]

        with body.as_default():
            args, kwargs = nest.pack_sequence_as(arguments, list(map(stand_in, leaves)), True)
            returned = self.python_function(*args, **kwargs)
            body.results += [
                basics.identity(leaf) for leaf in nest.flatten(returned, True) if _is_value(leaf)
            ]
        return _Trace(body, returned)

    def _call(self, trace: _Trace, tensors: list[Tensor]) -> Any:
        with name_scope(self._name, values=tensors) as scope:
            results, effects = trace.body.inline([*tensors, *trace.body.captures])
            with control_dependencies(effects):
                op = basics.identity_n(results, scope)[0].op if results else basics.no_op(scope)
        if not results:
            return op
        outputs = iter(op.outputs)
        leaves = [
            next(outputs) if _is_value(x) else None for x in nest.flatten(trace.returned, True)
        ]
        return nest.pack_sequence_as(trace.returned, leaves, True)


def _is_value(leaf: Any) -> bool:
    return leaf is not None and not isinstance(leaf, Operation)


def _identity(leaf: Any) -> Any:
    if isinstance(leaf, Tensor):
        return leaf.dtype.base_dtype
    return type(leaf), leaf if isinstance(leaf, Hashable) else id(leaf)


def _fitted(spec: Any, value: Any) -> Tensor:
    tensor = convert_to_tensor(value, spec.dtype)
    if not spec.shape.is_compatible_with(tensor.shape):
        raise ValueError(
            f"Python inputs incompatible with input_signature: {tensor} is not {spec}."
        )
    return tensor


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    experimental_autograph_options: Any = None,
    experimental_relax_shapes: bool = False,
    experimental_compile: bool | None = None,
) -> Any:
    """A decorator for code whose effects all happen, in the order in which they are written.

    Python's `if` and `while` are not rewritten: on a tensor they raise, whatever `autograph` is.
    The last two arguments are hints on speed.
    """
    if experimental_autograph_options is not None:
        raise ValueError("experimental_autograph_options is not supported: there is no AutoGraph.")
    if func is None:
        return functools.partial(Function, input_signature=input_signature)
    return Function(func, input_signature)
