"""Evaluating one op: the checks before its kernel, the call, and the errors after it.

The executors, constant folding and batched input functions all run their kernels here.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from headrace.base import arithmetic, dtypes, errors
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims
from headrace.graph import dims, registry
from headrace.graph.kernels import NUMPY, Namespace
from headrace.graph.tensor import Tensor

if TYPE_CHECKING:
    from headrace.graph.operation import Operation

#: How NumPy says that it cannot do what a kernel asks.
FAILURES = (ArithmeticError, IndexError, MemoryError, ValueError)
SMALL = 16  # elements: a shape, or a few sizes
_KEPT_CHECKS = 256


class Known(NamedTuple):
    """An input as a shape rule sees it at run time."""

    dims: Dims
    dtype: DType
    value: Any = None


#: What a shape rule receives for an input: `.dims`, `.dtype`, `value_of()` and `as_dims()`.
Fact = Tensor | Known


def infer_shapes(op: Operation, inputs: Sequence[Fact]) -> list[Dims]:
    """Run the op's shape rule. ValueError if the inputs do not fit."""
    rule, schema = op.definition.shape_rule, op.definition.schema
    if rule is None:
        return [None] * len(op.outputs)
    try:
        grouped = registry.group(schema.inputs, inputs, op.attrs) if schema.takes_lists else inputs
        result = rule(grouped, op.attrs)
    except ValueError as error:
        shapes = ", ".join(dims.show(fact.dims) for fact in inputs)
        raise ValueError(
            f"{error} for '{op.name}' (op: '{op.type}') with input shapes: {shapes}."
        ) from None
    return registry.ungroup(schema.outputs, result) if op.outputs else []


class Evaluator:
    """A kernel, bound to one op. Operands are flat: an array, or a `Ref`, for each input.

    There is a result for each output that is not a reference, of the op's types unless others are
    given.
    """

    def __init__(
        self,
        op: Operation,
        xp: Namespace = NUMPY,
        state: Any = None,
        types: Sequence[DType] | None = None,
    ) -> None:
        definition, schema = op.definition, op.definition.schema
        kernel = definition.xla_kernel if xp.traced else definition.numpy_kernel
        if kernel is None:
            raise errors.UnimplementedError.of(f"Headrace cannot run {op.type} ops.").attach(op)
        self.op = op
        #: It takes grouped operands, and attributes in place of the op's own.
        self.kernel = functools.partial(
            kernel.function, xp, **kernel.select({**op.attrs, "op": op, "state": state})
        )
        self._wants_context = "context" in kernel.keywords
        self._has_lists = schema.takes_lists
        self._is_single = len(schema.outputs) == 1 and not schema.outputs[0].is_list
        self._values = [i for i, tensor in enumerate(op.outputs) if not tensor.dtype.is_ref]
        types = types or [op.outputs[index].dtype for index in self._values]
        self.types = [None if dtype is dtypes.variant else dtype.numpy for dtype in types]
        #: The inputs whose values the shape rule can rely on seeing.
        self._seen_by_value: Sequence[int] = range(len(op.inputs))
        if definition.xla_kernel and not registry.holds(definition.host, op):
            self._seen_by_value = registry.static_positions(op)
        self.needs_check = not (definition.shape_rule is None or _fits_any_shape(op))
        self._checked: dict[Any, list[Dims]] = {}
        #: If set, it gives the one result, untyped, from operands that are known to fit.
        self.shortcut: Callable[..., Any] | None = None
        is_simple = self._is_single and not (self._has_lists or self._wants_context)
        if is_simple and not definition.stateful and self.types[0] is not None:
            self.shortcut = getattr(kernel.function, "on_numpy", self.kernel)

    def as_in_a_step(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` runs this op outside an executor. It then computes as in one."""
        compiles = self.op.definition.xla_kernel
        return (arithmetic.flushing if compiles else arithmetic.quietly)(function)

    def evaluate(self, operands: Sequence[Any], context: Any = None) -> list[Any]:
        """The results, as NumPy arrays, for operands that are known to fit."""
        try:
            if self.shortcut:
                result = self.shortcut(*operands)
                return [None if result is None else np.asarray(result, self.types[0])]
            results = self.call(operands, context)
            return results and [
                result if dtype is None or result is None else np.asarray(result, dtype)
                for result, dtype in zip(results, self.types, strict=True)
            ]
        except errors.OpError as error:
            error.attach(self.op)
            raise
        except FAILURES as error:
            if not isinstance(error, MemoryError):
                self._infer(operands)  # whose message is the better one
            if isinstance(error, MemoryError) or "too big" in str(error):
                raise out_of_memory(error).attach(self.op) from None
            raise errors.InvalidArgumentError.of(str(error)).attach(self.op) from None

    def call(self, operands: Sequence[Any], context: Any = None) -> list[Any]:
        """The results as the kernel gives them."""
        operands = self.grouped(operands) if self._has_lists else operands
        if self._wants_context:
            return self.flat(self.kernel(*operands, context=context))
        return self.flat(self.kernel(*operands))

    def grouped(self, operands: Sequence[Any]) -> Sequence[Any]:
        if self._has_lists:
            return registry.group(self.op.definition.schema.inputs, operands, self.op.attrs)
        return operands

    def flat(self, result: Any) -> list[Any]:
        if not self._values:
            return []
        if self._is_single:
            return [result]
        results = registry.ungroup(self.op.definition.schema.outputs, result)
        return [results[index] for index in self._values]

    def check(self, operands: Sequence[Any]) -> list[Dims]:
        """The outputs' shapes, by the shape rule, which kernels count on. Errors name the op."""
        seen = [getattr(operand, "shape", None) for operand in operands]
        for position in self._seen_by_value:
            operand = operands[position]
            if type(operand) is not np.ndarray or operand.dtype.kind == "O":
                continue
            if operand.size <= SMALL:
                seen.append(operand.tobytes())
            elif operand.dtype.kind == "i":
                return self._infer(operands)
        if (shapes := self._checked.get(key := tuple(seen))) is None:
            if len(self._checked) >= _KEPT_CHECKS:
                self._checked.clear()
            shapes = self._checked[key] = self._infer(operands)
        return shapes

    def _infer(self, operands: Sequence[Any]) -> list[Dims]:
        op, known = self.op, []
        for operand, tensor in zip(operands, op.inputs, strict=True):
            if type(operand) is np.ndarray and tensor.dtype is not dtypes.variant:
                known.append(Known(operand.shape, tensor.dtype.base_dtype, operand))
            elif operand is None or tensor.dtype is dtypes.variant:
                known.append(Known((), tensor.dtype))
            elif isinstance(operand.dtype, DType):  # a variable
                is_declared = tensor.dtype.is_ref and operand.shape is None
                known.append(Known(tensor.dims if is_declared else operand.shape, operand.dtype))
            else:
                known.append(Known(operand.shape, tensor.dtype.base_dtype))
        try:
            return infer_shapes(op, known)
        except ValueError as error:
            raise errors.InvalidArgumentError.of(str(error)).attach(op) from None


def _fits_any_shape(op: Operation) -> bool:
    if registry.holds(op.definition.elementwise, op):
        return all(tensor.op.type == "Const" and tensor.dims == () for tensor in op.inputs[1:])
    return op.definition.fits_any_shape


def out_of_memory(error: BaseException) -> errors.OpError:
    from headrace.base import hardware  # psutil is slow to load

    detail = str(error).removeprefix("RESOURCE_EXHAUSTED: ").rstrip(".")
    detail = re.sub(r"(\d{4,}) bytes", lambda match: hardware.size(int(match[1])), detail)
    return errors.ResourceExhaustedError.of(
        f"OOM when allocating tensor: {detail}. Now {hardware.free_memory()}. Use a smaller batch "
        "or model; `headrace devices` shows who else holds memory."
    )
