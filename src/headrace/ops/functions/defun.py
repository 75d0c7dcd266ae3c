"""`Defun`. A body is built once, and each call copies it, so it compiles with its caller."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import (
    GraphKeys,
    Operation,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    get_default_graph,
    name_scope,
)
from headrace.graph.convert import convert
from headrace.graph.functions import FunctionGraph
from headrace.ops import basics, gradients

_HINTS = {
    "noinline", "compiled", "separate_compiled_gradients", "capture_by_value",
    "capture_resource_var_by_value", "whitelisted_stateful_ops",
}  # fmt: skip
_OPTIONS = {"func_name", "grad_func", "python_grad_func", "out_names", "shape_func"}


def _refuse_unknown(options: dict[str, Any], known: set[str]) -> None:
    unknown = [
        name for name in options if name not in known and not name.startswith("experimental")
    ]
    if unknown:
        raise ValueError(f"Unknown keyword arguments: {unknown}. These exist: {sorted(known)}.")


class Defun:
    """A decorator that makes a graph function, for the given input types or for any.

    `grad_func`, a Defun of the inputs and the outputs' gradients, or `python_grad_func(op,
    *gradients)` replaces its gradient. `shape_func(op)` gives the shapes of its outputs.
    """

    def __init__(self, *input_types: Any, **kwargs: Any) -> None:
        _refuse_unknown(kwargs, _OPTIONS | _HINTS)
        self._input_types = [dtypes.as_dtype(dtype) for dtype in input_types]
        self._options = {name: value for name, value in kwargs.items() if name in _OPTIONS}

    def __call__(self, func: Callable[..., Any]) -> DefinedFunction | OverloadedFunction:
        if not callable(func):
            raise ValueError(f"func {func!r} must be callable")
        spec = inspect.getfullargspec(func)
        if spec.varkw or spec.defaults:
            raise ValueError(
                "Functions with argument defaults or keywords arguments are not supported: every "
                "argument of a Defun is a tensor."
            )
        names = spec.args[1:] if inspect.ismethod(func) else spec.args
        count = len(self._input_types)
        if not count and (names or spec.varargs):
            return OverloadedFunction(func, self._options)
        if count < len(names) or (count > len(names) and not spec.varargs):
            raise ValueError(
                "The function has fewer arguments than the number of specified input types, or "
                f"more: it takes {len(names)}, and {count} types were given."
            )
        return DefinedFunction(func, self._input_types, **self._options)


class DefinedFunction:
    """A function with fixed input types. Its Python code runs once, when it is first needed."""

    def __init__(
        self,
        func: Callable[..., Any],
        input_types: Sequence[DType],
        func_name: str | None = None,
        grad_func: Any = None,
        python_grad_func: Callable[..., Any] | None = None,
        out_names: Sequence[str] | None = None,
        shape_func: Callable[[Any], Any] | None = None,
    ) -> None:
        self._func, self._grad_func, self._shape_func = func, grad_func, shape_func
        self._out_names = out_names
        self.declared_input_types = list(input_types)
        self.name = func_name or getattr(func, "__name__", "function").strip("<>_") or "function"
        self.python_grad_func = python_grad_func

    @functools.cached_property
    def _body(self) -> FunctionGraph:
        body = FunctionGraph()
        with body.as_default():
            body.arguments += [basics.placeholder(t, name="arg") for t in self.declared_input_types]
            results = self._func(*body.arguments)
            if not isinstance(results, list | tuple):
                results = () if results is None else (results,)
            if any(result is None for result in results):
                raise ValueError(f"Function {self.name} can not return None among its results.")
            for result in results:
                if not isinstance(result, Operation):
                    tensor = convert_to_tensor(result)
                    body.results.append(tensor if tensor.graph is body else body.capture(tensor))
        if self._out_names is not None and len(self._out_names) != len(body.results):
            raise ValueError(
                f"Length of out_names ({len(self._out_names)}) does not match number of outputs "
                f"({len(body.results)}) of {self.name}."
            )
        return body

    @property
    def captured_inputs(self) -> list[Tensor]:
        """The tensors from outside that the body uses."""
        return list(self._body.captures)

    @property
    def grad_func_name(self) -> str | None:
        return self._grad_func.name if self._grad_func else None

    def set_grad_func(self, grad_func: DefinedFunction) -> None:
        self._grad_func = grad_func

    def add_to_graph(self, g: Any) -> None:
        """Build the body now. A graph needs nothing more in order to call it."""
        with g.as_default():
            _ = self._body

    def __call__(self, *args: Any, name: str | None = None, **hints: Any) -> Any:
        """A tensor for one result, a tuple for several, and the op for none."""
        _refuse_unknown(hints, _HINTS)
        op = self.call([*args, *self.captured_inputs], name or self.name)
        outputs = op.outputs[: len(self._body.results)]
        return op if not outputs else outputs[0] if len(outputs) == 1 else tuple(outputs)

    def call(self, inputs: Sequence[Any], name: str) -> Operation:
        """Add a call on the arguments and then the captures. The op's outputs are the results."""
        with name_scope(name, values=inputs) as scope:
            inputs = self._converted(inputs)
            results, effects = self._body.inline(inputs)
            if results and (self._grad_func or self.python_grad_func):
                results = gradients.with_gradient(results, inputs, self._gradient(len(results)))
            with control_dependencies(effects):
                op = basics.identity_n(results, scope)[0].op if results else basics.no_op(scope)
        if self._shape_func:
            shapes = self._shape_func(_CallView(op, inputs, op.outputs))
            for output, shape in zip(op.outputs, shapes, strict=True):
                output.set_shape(shape)
        return op

    def _converted(self, inputs: Sequence[Any]) -> list[Tensor]:
        captures = self.captured_inputs
        types = [*self.declared_input_types, *(tensor.dtype for tensor in captures)]
        if len(inputs) != len(types):
            raise ValueError(
                f"Expected number of arguments: {len(types)}, received: {len(inputs)}. {self.name} "
                f"takes {len(self.declared_input_types)}, and then {len(captures)} captured_inputs."
            )
        tensors = []
        for index, (value, dtype) in enumerate(zip(inputs, types, strict=True)):
            by_reference = dtype.is_ref or dtype is dtypes.resource
            tensor = convert(value, preferred=dtype.base_dtype, as_ref=by_reference)
            if tensor.dtype.base_dtype is not dtype.base_dtype:
                raise TypeError(
                    f"Input {index} of {self.name} has type {tensor.dtype.name}, but the function "
                    f"takes {dtype.name}. Convert it with tf.cast."
                )
            tensors.append(tensor)
        return tensors

    def _gradient(self, count: int) -> Callable[..., Any]:
        def rule(op: Operation, *incoming: Any) -> list[Any]:
            call = _CallView(op, op.inputs[count:], op.outputs[:count])
            if self.python_grad_func:
                given = self.python_grad_func(call, *incoming[:count])
            else:
                given = self._grad_func(*call.inputs, *incoming[:count])
            given = list(given) if isinstance(given, list | tuple) else [given]
            if len(given) not in (len(call.inputs), len(self.declared_input_types)):
                raise ValueError(
                    f"The gradient of {self.name} gives {len(given)} results for "
                    f"{len(call.inputs)} inputs."
                )
            return [None] * count + given + [None] * (len(call.inputs) - len(given))

        return rule


class _CallView:
    """A call as the one op that gradient and shape functions expect."""

    def __init__(self, op: Operation, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self._op, self.inputs, self.outputs = op, list(inputs), list(outputs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._op, name)


class OverloadedFunction:
    """A function that is defined anew for each combination of input types."""

    def __init__(self, func: Callable[..., Any], options: dict[str, Any]) -> None:
        self._func, self._options = func, options
        self._instances: dict[tuple[DType, ...], DefinedFunction] = {}
        self.name = options.get("func_name") or getattr(func, "__name__", "function")

    def instantiate(self, input_types: Sequence[Any]) -> DefinedFunction:
        types = tuple(dtypes.as_dtype(dtype).base_dtype for dtype in input_types)
        if types not in self._instances:
            self._instances[types] = DefinedFunction(self._func, types, **self._options)
        return self._instances[types]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        tensors = [convert_to_tensor(arg) for arg in args]
        return self.instantiate([tensor.dtype for tensor in tensors])(*tensors, **kwargs)


def _captures() -> dict[Tensor, Tensor]:
    graph = get_default_graph()
    return graph.captures if isinstance(graph, FunctionGraph) else {}


def get_extra_inputs() -> list[Tensor]:
    """The tensors that the body being built has captured so far."""
    return list(_captures())


def get_extra_args() -> list[Tensor]:
    """What stands in the body for each of `get_extra_inputs()`."""
    return list(_captures().values())


def get_extra_vars() -> list[Any]:
    """The variables that the body being built has used so far."""
    holders = {tensor.op for tensor in _captures()}
    variables = get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES)
    return [variable for variable in variables if variable.op in holders]
