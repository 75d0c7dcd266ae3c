"""Training loops whose bodies return their updates as ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.base.shapes import TensorShape
from headrace.graph import Tensor, control_dependencies, convert_to_tensor
from headrace.lib.replicas.system import refuse
from headrace.ops import basics, compiling, control


def _loop(
    test: Callable[..., Any], body: Callable[..., Any], inputs: Any, name: str | None
) -> tuple[Tensor, list[Tensor]]:
    """Loop while `test(passes, *values)` holds. Gives the number of passes, and the values."""
    if not isinstance(inputs, list | tuple | None):
        inputs = [inputs]
    values = [convert_to_tensor(value) for value in inputs or ()]
    types = [value.dtype.base_dtype for value in values]

    def step(passes: Tensor, *values: Tensor) -> list[Tensor]:
        outputs = compiling.Outputs(body(*values))
        if [tensor.dtype for tensor in outputs.tensors] != types:
            raise TypeError(
                "Mismatch between input types and output types for training loop body: "
                f"{types} vs {[tensor.dtype for tensor in outputs.tensors]}"
            )
        for tensor, value in zip(outputs.tensors, values, strict=True):
            tensor.set_shape(value.shape)
        with control_dependencies([*outputs.ops, *outputs.tensors]):
            return [passes + 1, *map(basics.identity, outputs.tensors)]

    shapes = [TensorShape([]), *(value.shape for value in values)]
    passes, *final = control.while_loop(
        test, step, [0, *values], shapes, name=name, return_same_structure=True
    )
    return passes, final


def while_loop(
    condition: Callable[..., Any],
    body: Callable[..., Any],
    inputs: Sequence[Any] | None = None,
    infeed_queue: Any = None,
    name: str | None = None,
) -> Any:
    """`tf.while_loop`, except that `body` may return ops after its tensors, to run on each pass."""
    refuse(infeed_queue=infeed_queue)
    passes, final = _loop(lambda passes, *values: condition(*values), body, inputs, name)
    return final if len(final) > 1 else (final or [passes])[0]


def repeat(
    n: Any,
    body: Callable[..., Any],
    inputs: Sequence[Any] | None = None,
    infeed_queue: Any = None,
    name: str | None = None,
) -> Any:
    """The list of values after `n` passes of `body`, or an op if there are no values."""
    refuse(infeed_queue=infeed_queue)
    passes, final = _loop(lambda passes, *values: passes < n, body, inputs, name)
    return final or passes.op
