"""`Op`: one kind of operation, with its schema, shape rule, kernel and gradient."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

from headrace.graph import signature
from headrace.graph.signature import Arg, Schema

if TYPE_CHECKING:
    from headrace.graph.operation import Operation

Function = TypeVar("Function", bound=Callable[..., Any])
Names = Sequence[str]
#: True or false for the whole kind of op, or a function that decides for each `Operation`.
Trait = bool | Callable[[Any], bool]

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


@dataclass(eq=False, repr=False)
class Op:
    """A kind of operation. Calling it adds one to the graph and returns its outputs.

    `signature` is described in `headrace.graph.signature`. The other fields are its traits: all
    that the planner, the executors and the rules of other ops may know of it.
    """

    signature: str
    _: KW_ONLY

    #: Inputs that the kernel needs as NumPy values even while it is traced: an axis, a shape.
    static: Names | Callable[[Operation], Names] = ()
    #: Static inputs that tend to differ on every run, such as where a slice begins. When they
    #: depend on data the op runs on the host, and is not compiled for each value.
    offsets: Names = ()
    #: Inputs of which the kernel reads only `.shape` and `.dtype`.
    shape_only: Names = ()
    #: The input whose elements are only moved about, so a partly known shape stays partly known.
    rearranges: str | None = None
    #: Variable inputs, which the kernel receives as a `Ref`.
    reads: Names = ()
    writes: Names = ()
    #: Inputs, besides the static ones, that must be the same for all the records of a batch.
    shared: Names = ()
    #: Those of either kind that its batching rule also takes as a column, where they differ.
    differing: Names = ()

    #: Each output is the input at its position, so no kernel need run.
    passes_on: bool = False
    #: It passes a ref variable on unread, so that each of its users reads it.
    defers_read: bool = False
    #: It gives its first input whenever the result has that input's shape.
    idle_in_same_shape: bool = False
    #: Each element of the result is from those at its place in the inputs, once broadcast.
    elementwise: Trait = False
    #: Where its first input is a matrix or more, each row of the result is from that row alone.
    by_rows: Trait = False
    #: Its shape rule refuses nothing, so a run need not ask it.
    fits_any_shape: bool = False
    #: Its rule for pictures takes files, and gives pictures that are still to be decoded.
    decodes_pictures: bool = False
    #: It takes a few rows of its first input, or only its shape, and so runs where that is.
    takes_little: bool = False
    #: Its output is the value of its variable, whole.
    gives_variable: bool = False
    #: On the host, its kernel may give a value that is still on an accelerator.
    keeps_resident: bool = False
    #: It is there to be fed.
    is_placeholder: bool = False
    #: Its output is the reference or the handle of a variable of its own.
    holds_variable: bool = False
    #: It leaves out inputs from branches that were not taken. Any other op is then dead too.
    skips_dead_inputs: bool = False

    #: Never compiled: files, Python calls, and results whose shape depends on data. Ops on
    #: strings need not say so.
    host: Trait = False
    #: `host` only keeps its inputs' sizes out of a program, so it lapses where those are padded.
    can_be_padded: bool = False
    #: Its NumPy kernel runs generated machine code, so on a CPU there is no gain in compiling it.
    is_native: bool = False
    #: NumPy takes about ten times as long over an element as it does to add.
    is_costly: bool = False
    #: It has an effect, or may give another result each time.
    stateful: bool = False
    #: Although it has state or uses the run, nobody can tell when it was computed.
    any_order: Trait = False
    #: It gives its variable a value, whatever that held.
    overwrites: bool = False
    #: It may write one of its variables more than once.
    writes_again: Trait = False
    #: It may wait for another op, through `Context.wait`, or may end such a wait.
    waits: bool = False
    #: It runs the program's own code, which may wait without saying so.
    calls_python: bool = False
    #: TensorFlow lacks the op, or these of its attributes. An export hides them from it.
    is_own: bool = False
    own_attrs: Names = ()
    #: It can be looked up by its name. False for one that is made for a single op.
    is_registered: bool = True

    def __post_init__(self) -> None:
        self.name = self.signature.partition("(")[0].strip()
        if self.is_registered and OPS.setdefault(self.name, self) is not self:
            raise ValueError(f"The op type {self.name} is defined twice")
        self._loaded_by = _importing_module()
        self.stateful |= self.waits or self.holds_variable or bool(self.reads or self.writes)
        self.shape_rule: Rule | None = None
        self.fold_rule: Rule | None = None
        self.cost_rule: Rule | None = None
        self.state_rule: Rule | None = None
        self.batch_rule: Callable[..., Any] | None = None
        self.picture_rule: Callable[..., Any] | None = None
        self.merge_rule: Callable[..., Any] | None = None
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

    @functools.cached_property
    def schema(self) -> Schema:
        return signature.parse(self.signature)

    def __call__(self, *inputs: Any, name: str | None = None, **attrs: Any) -> Any:
        """One tensor for one output, a list for several, the `Operation` for none."""
        op = _builder()(self, inputs, attrs, name)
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
        """`kernel(xp, *arrays, **attrs)` serves every executor; see `headrace.graph.kernels`."""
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

    def batched(self, rule: Function) -> Function:
        """`rule(site, *inputs)` does the work of many records at once; see `graph.batching`."""
        self.batch_rule = rule
        return rule

    def on_pictures(self, rule: Function) -> Function:
        """`rule(op, *inputs)` does the work of many records whose images are `native.pictures`.

        The other inputs have a first axis for the records, and are unchecked. It gives None or
        False where it does not apply, or the kernel would fail.
        """
        self.picture_rule = rule
        return rule

    def merged(self, rule: Function) -> Function:
        """`rule(op, *inputs)` gives one op for this and some that lead to it, or None.

        Only plans hold that op, so it needs no gradient; see `graph.merging`.
        """
        self.merge_rule = rule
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


@functools.cache
def _builder() -> Callable[..., Operation]:
    from headrace.graph.building import apply  # which imports this module

    return apply


def holds(trait: Trait, op: Operation) -> bool:
    return trait(op) if callable(trait) else trait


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
    schema = op.definition.schema
    owners = schema.input_names
    if schema.takes_lists:
        owners = [arg.name for arg in schema.inputs for _ in arg.dtypes(op.attrs)]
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
