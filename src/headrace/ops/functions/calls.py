"""The ops that take a `Defun`: a call, a branch, loops and a gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes, errors
from headrace.base.compat import as_text
from headrace.base.shapes import TensorShape
from headrace.graph import (
    Namespace,
    Op,
    Operation,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    name_scope,
)
from headrace.graph.scopes import device
from headrace.ops import array, basics, control, debugging, gradients, math
from headrace.ops.functions.defun import DefinedFunction, OverloadedFunction

Function = DefinedFunction | OverloadedFunction

_EXECUTORS = ("", "DEFAULT", "SINGLE_THREADED_EXECUTOR")

MissingExecutor = Op("MissingExecutor(*, executor_type: str)", stateful=True, is_own=True)


def check_executor(executor_type: str) -> None:
    if executor_type not in _EXECUTORS:
        raise errors.NotFoundError.of(
            f"No executor factory registered for the given executor type: {executor_type}. Leave "
            f"executor_type unset, or use one of: {', '.join(_EXECUTORS[1:])}."
        )


@MissingExecutor.numpy
def _missing_executor(xp: Namespace, *, executor_type: str) -> None:
    check_executor(executor_type)


def _defined(function: Function, arguments: Sequence[Any]) -> DefinedFunction:
    if isinstance(function, OverloadedFunction):
        return function.instantiate([convert_to_tensor(argument).dtype for argument in arguments])
    if not isinstance(function, DefinedFunction):
        raise TypeError(f"Expected a function decorated with function.Defun, not {function!r}.")
    return function


def _results(function: Function, arguments: Sequence[Any]) -> list[Tensor]:
    defined = _defined(function, arguments)
    return defined.call([*arguments, *defined.captured_inputs], defined.name).outputs


def partitioned_call(
    args: Sequence[Any],
    f: Function,
    tout: Sequence[Any] | None = None,
    executing_eagerly: bool | None = None,
    config: Any = None,
    executor_type: str | None = None,
) -> list[Tensor] | Operation:
    """Call `f` on `args`, which end with `f.captured_inputs`. Each op runs where it asks to.

    Gives a list, or the op if there are no results. `config` only tunes TensorFlow's optimiser.
    """
    if executing_eagerly:
        raise ValueError("executing_eagerly=True is not supported: Headrace runs graphs.")
    executor = as_text(executor_type or "")
    checks = [] if executor in _EXECUTORS else [MissingExecutor(executor_type=executor)]
    with control_dependencies(checks):
        op = _defined(f, args).call(args, "PartitionedCall")
    types = [output.dtype for output in op.outputs]
    if tout is not None and [dtypes.as_dtype(dtype) for dtype in tout] != types:
        raise TypeError(f"tout is {list(tout)}, but {f.name} gives {types}.")
    return op.outputs or op


def remote_call(
    target: str, args: Sequence[Any], Tout: Sequence[Any], f: Function, name: str | None = None
) -> list[Tensor] | Operation:
    """Call `f` on the device that `target` names."""
    if not isinstance(target, str):
        raise TypeError("target must be the name of a device, known as the graph is built.")
    with name_scope(name, "RemoteCall", args), device(target):
        return partitioned_call([*args, *_defined(f, args).captured_inputs], f, Tout)


def truth(value: Any) -> Tensor:
    """A scalar is true unless it is zero or empty; anything else, if it has elements."""
    tensor = convert_to_tensor(value)
    if tensor.dtype.base_dtype is dtypes.bool and tensor.dims == ():
        return tensor
    flat = array.reshape(tensor, [-1])
    nonzero = math.reduce_any(math.not_equal(flat, array.zeros([], tensor.dtype)))
    return array.where(math.equal(array.rank(tensor), 0), nonzero, array.size(flat) > 0)


def If(
    cond: Any,
    inputs: Sequence[Any],
    then_branch: Function,
    else_branch: Function,
    name: str | None = None,
) -> list[Tensor]:
    """`then_branch(*inputs)` if `cond` is true, else `else_branch(*inputs)`."""
    return control.cond(
        truth(cond),
        lambda: _results(then_branch, inputs),
        lambda: _results(else_branch, inputs),
        strict=True,
        name=name or "If",
    )


def loose_loop(test: Any, step: Any, values: Sequence[Any]) -> list[Tensor]:
    """A loop whose variables may change shape, as a function's results may."""
    tensors = [convert_to_tensor(value) for value in values]
    unknown = [TensorShape(None)] * len(tensors)
    return control.while_loop(test, step, tensors, unknown, return_same_structure=True)


def While(
    input_: Sequence[Any],
    cond: Function,
    body: Function,
    name: str | None = None,
    hostmem: Any = None,
) -> list[Tensor]:
    """Replace the values with `body(*values)` while `cond(*values)` is true."""

    def test(*values: Tensor) -> Tensor:
        results = _results(cond, values)
        if len(results) != 1:
            raise ValueError(f"Expected a single scalar from cond but got {len(results)} tensors.")
        return truth(results[0])

    with name_scope(name, "While", input_):
        return loose_loop(test, lambda *values: _results(body, values), input_)


def For(
    start: Any,
    limit: Any,
    delta: Any,
    inputs: Sequence[Any],
    body: Function,
    name: str | None = None,
    hostmem: Any = None,
    rewrite_with_while: bool | None = None,
) -> list[Tensor]:
    """Replace the values with `body(i, *values)` for each i of `range(start, limit, delta)`."""
    with name_scope(name, "For", [start, limit, delta, *inputs]):
        start, limit, delta = (convert_to_tensor(v, dtypes.int32) for v in (start, limit, delta))
        message = ["Invalid start/limit/delta:", start, limit, delta]
        advances = (math.not_equal(delta, 0) & ((limit - start) * math.sign(delta) >= 0)) | (
            math.equal(start, limit)
        )
        with control_dependencies([debugging.Assert(advances, message)]):
            count = -(
                (start - basics.identity(limit)) // array.where(math.equal(delta, 0), 1, delta)
            )

        def step(index: Tensor, *values: Tensor) -> list[Tensor]:
            defined = _defined(body, [index, *values])
            op = defined.call([start + index * delta, *values, *defined.captured_inputs], "body")
            with control_dependencies([op]):
                return [index + 1, *op.outputs]

        final = loose_loop(lambda index, *values: index < count, step, [0, *inputs])
        return final[1:]


def Gradient(inputs: Sequence[Any], f: DefinedFunction, name: str | None = None) -> list[Tensor]:
    """The gradients of `f`'s inputs. `inputs` holds those, and then its outputs' gradients."""
    count = len(f.declared_input_types)
    with name_scope(name, "SymbolicGradient", inputs):
        arguments = [basics.identity(value) for value in inputs[:count]]
        return gradients.gradients(
            _results(f, arguments), arguments, list(inputs[count:]), unconnected_gradients="zero"
        )
