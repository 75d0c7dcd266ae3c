"""`Op`: one kind of operation, with its schema, shape rule, kernel and gradient."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

from headrace.base import arithmetic
from headrace.graph import signature
from headrace.graph.signature import Arg, Schema

if TYPE_CHECKING:
    from headrace.graph.operation import Operation

Function = TypeVar("Function", bound=Callable[..., Any])
Names = Sequence[str]

OPS: dict[str, Op] = {}
#: Gradient functions by name. `None` says that the op has no gradient, on purpose.
GRADIENTS: dict[str, Callable[..., Any] | None] = {}


class Rule:
    """A function of an op's inputs that is handed only the attributes that it names."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @functools.cached_property
    def keywords(self) -> tuple[str, ...]:
        parameters = inspect.signature(self.function).parameters.values()
        return tuple(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)

    def select(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {name: attrs[name] for name in self.keywords if name in attrs}

    def __call__(self, arguments: Sequence[Any], attrs: dict[str, Any]) -> Any:
        if not self.keywords:
            return self.function(*arguments)
        return self.function(*arguments, **self.select(attrs))


class Op:
    """A kind of operation. Calling it adds one to the graph and returns its outputs.

    `signature` is described in `headrace.graph.signature`. The options name inputs, or describe
    the op, for the planner:

    static: inputs that the kernel needs as NumPy values even while it is traced: an axis, a
        shape. A function of the `Operation` may give them instead.
    offsets: static inputs that tend to differ on every run, such as where a slice begins. When
        they depend on data the op runs on the host, and is not compiled for each value.
    shape_only: inputs of which the kernel reads only `.shape` and `.dtype`.
    rearranges: the input whose elements are only moved about, so that a partly known shape
        vector stays partly known.
    reads, writes: variable inputs, which the kernel receives as a `Ref`.
    writes_again: may write one of them more than once. A function of the `Operation` may decide.
    host: never compiled. True for files, Python calls, and results whose shape depends on data.
        Ops on strings need not say so. A function of the `Operation` may decide instead.
    stateful: has an effect, or may give another result each time.
    waits: may wait for another op, through `Context.wait`, or may end such a wait.
    calls_python: runs the program's own code, which may wait without saying so.
    is_registered: can be looked up by its name. False for one that is made for a single op.
    """

    def __init__(
        self,
        signature: str,
        *,
        static: Names | Callable[[Operation], Names] = (),
        offsets: Names = (),
        shape_only: Names = (),
        rearranges: str | None = None,
        reads: Names = (),
        writes: Names = (),
        writes_again: bool | Callable[[Operation], bool] = False,
        host: bool | Callable[[Operation], bool] = False,
        stateful: bool = False,
        waits: bool = False,
        calls_python: bool = False,
        is_registered: bool = True,
    ) -> None:
        self.name = signature.partition("(")[0].strip()
        if is_registered and OPS.setdefault(self.name, self) is not self:
            raise ValueError(f"The op type {self.name} is defined twice")
        self._loaded_by = _importing_module()
        self.signature = signature
        self.static, self.offsets, self.shape_only = static, offsets, shape_only
        self.rearranges, self.reads, self.writes = rearranges, reads, writes
        self.writes_again = writes_again
        self.host, self.waits, self.calls_python = host, waits, calls_python
        self.stateful = stateful or waits or bool(reads or writes)
        self.shape_rule: Rule | None = None
        self.fold_rule: Rule | None = None
        self.cost_rule: Rule | None = None
        self.state_rule: Rule | None = None
        self.portable_rule: Callable[..., Any] | None = None
        self.numpy_kernel: Rule | None = None
        self.xla_kernel: Rule | None = None

    def __repr__(self) -> str:
        return f"<Op {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _imported, (self._loaded_by, self.name)

    @property
    def is_built_in(self) -> bool:
        """Whether its name alone says what it does, in any process of this release."""
        return OPS.get(self.name) is self and self._loaded_by.startswith("headrace.")

    def as_in_a_step(self, function: Function) -> Function:
        """`function` calls the NumPy kernel outside an executor. It then computes as in one."""
        return (arithmetic.flushing if self.xla_kernel else arithmetic.quietly)(function)

    @functools.cached_property
    def schema(self) -> Schema:
        return signature.parse(self.signature)

    def __call__(self, *inputs: Any, name: str | None = None, **attrs: Any) -> Any:
        """One tensor for one output, a list for several, the `Operation` for none."""
        from headrace.graph.building import apply

        op = apply(self, inputs, attrs, name)
        outputs = group(self.schema.outputs, op.outputs, op.attrs)
        return op if not outputs else outputs[0] if len(outputs) == 1 else outputs

    def shape(self, rule: Function) -> Function:
        """`rule(*facts, **attrs)` gives the `Dims` of the output, or a list for several outputs.

        It raises ValueError for inputs that do not fit. It runs when the op is built and again
        on the real shapes before the kernel does, so a kernel need not repeat its checks.
        """
        self.shape_rule = Rule(rule)
        return rule

    def kernel(self, kernel: Function) -> Function:
        """`kernel(xp, *arrays, **attrs)` serves both executors; see `headrace.graph.kernels`."""
        self.numpy_kernel = self.xla_kernel = Rule(kernel)
        return kernel

    def numpy(self, kernel: Function) -> Function:
        """A kernel for NumPy alone. An op that has no other runs on the host."""
        self.numpy_kernel = Rule(kernel)
        return kernel

    def xla(self, kernel: Function) -> Function:
        """A kernel for tracing alone."""
        self.xla_kernel = Rule(kernel)
        return kernel

    def gradient(self, rule: Function) -> Function:
        """`rule(op, *output_gradients)` builds a gradient, or None, for each input."""
        GRADIENTS[self.name] = rule
        return rule

    def no_gradient(self) -> Op:
        """Gradients stop here. Ops with only integer or bool results need not say so."""
        GRADIENTS[self.name] = None
        return self

    def fold(self, rule: Function) -> Function:
        """`rule(*facts, **attrs)` gives what static shapes alone tell of the result, or None.

        Elements that they do not tell are `facts.UNKNOWN`.
        """
        self.fold_rule = Rule(rule)
        return rule

    def cost(self, rule: Function) -> Function:
        """`rule(*arrays, **attrs)` gives about how many seconds NumPy takes.

        Only for ops that do far more than a pass over their data. It decides when to compile.
        """
        self.cost_rule = Rule(rule)
        return rule

    def portable(self, rule: Function) -> Function:
        """`rule(op, *inputs)` builds the result from ops that TensorFlow runs, for an export.

        It gives None where TensorFlow can run the op itself.
        """
        self.portable_rule = rule
        return rule

    def state(self, rule: Function) -> Function:
        """`rule(**attrs)` gives the array that each such op starts a session with.

        The kernel receives it as a `Ref`, by the keyword `state`.
        """
        self.state_rule = Rule(rule)
        self.stateful = True
        return rule


def lookup(name: str) -> Op:
    return OPS[name]


def _importing_module() -> str:
    """The module whose import is defining an op. Another process imports it to find the op."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals["__name__"] if frame else __name__


def _imported(module: str, name: str) -> Op:
    if name not in OPS:
        importlib.import_module(module)
    return OPS[name]


def group(args: Sequence[Arg], flat: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
    """One item for each argument: a list for those that stand for several tensors."""
    grouped: list[Any] = []
    position = 0
    for arg in args:
        if arg.is_list:
            count = len(arg.dtypes(attrs))
            grouped.append(list(flat[position : position + count]))
            position += count
        else:
            grouped.append(flat[position])
            position += 1
    return grouped


def ungroup(args: Sequence[Arg], result: Any) -> list[Any]:
    """What a kernel or rule returned, as one item for each output tensor."""
    if len(args) == 1:
        return list(result) if args[0].is_list else [result]
    flat: list[Any] = []
    for arg, item in zip(args, result or (), strict=True):
        flat.extend(item if arg.is_list else [item])
    return flat


def positions(op: Operation, names: Names) -> list[int]:
    """Where the named inputs stand in `op.inputs`."""
    if not names:
        return []
    args = op.definition.schema.inputs
    owners = [arg.name for arg in args for _ in arg.dtypes(op.attrs)]
    return [index for index, owner in enumerate(owners) if owner in names]


def static_positions(op: Operation) -> list[int]:
    static = op.definition.static
    return positions(op, static(op) if callable(static) else static)


class RegisterGradient:
    """A decorator that registers a gradient function for an op type, or under a new name."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._op_type = op_type

    def __call__(self, f: Function) -> Function:
        _register_once(self._op_type, f)
        return f


def no_gradient(op_type: str) -> None:
    """Say that ops of this type are not differentiable."""
    if not isinstance(op_type, str):
        raise TypeError("op_type must be a string")
    _register_once(op_type, None)


def _register_once(name: str, function: Callable[..., Any] | None) -> None:
    if name in GRADIENTS:
        raise KeyError(
            f"Registering two gradient with name '{name}'! Choose another name, and use it "
            "through Graph.gradient_override_map."
        )
    GRADIENTS[name] = function


def get_gradient_function(op: Operation) -> Callable[..., Any] | None:
    """The op's gradient function, or None where gradients stop. LookupError if it lacks one."""
    if not op.inputs:
        return None
    if op.gradient_function is not None:
        return op.gradient_function
    name = op.attrs.get("_gradient_op_type", op.type)
    if name not in GRADIENTS:
        raise LookupError(f"No gradient defined for operation '{op.name}' (op type: {name})")
    return GRADIENTS[name]
