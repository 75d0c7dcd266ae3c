"""One function of LLVM IR, written as text, and the values that it computes with.

A value is a number or a vector of them. Its operators emit instructions, and follow NumPy: Python
numbers take the other operand's type, and `//` and `%` round down. Nothing is reordered or fused.
"""

from __future__ import annotations

import contextlib
import contextvars
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

BOOL, BYTE, INT, WORD = (np.dtype(name) for name in ("bool", "uint8", "int64", "uint64"))
FLOAT, DOUBLE = np.dtype("float32"), np.dtype("float64")
_current: contextvars.ContextVar[Function] = contextvars.ContextVar("function")


def is_supported(dtype: np.dtype) -> bool:
    return dtype.kind in "biu" or dtype in (FLOAT, DOUBLE)


class Type(NamedTuple):
    dtype: np.dtype
    #: Zero for a scalar.
    lanes: int = 0

    def __str__(self) -> str:
        if not is_supported(self.dtype):
            raise TypeError(f"Generated code has no {self.dtype} values.")
        floats = {FLOAT: "float", DOUBLE: "double", BOOL: "i1"}
        element = floats.get(self.dtype) or f"i{8 * self.dtype.itemsize}"
        return f"<{self.lanes} x {element}>" if self.lanes else element

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells it."""
        bits = 1 if self.dtype == BOOL else 8 * self.dtype.itemsize
        return (
            f"v{self.lanes}" * bool(self.lanes) + f"{'f' if self.dtype.kind == 'f' else 'i'}{bits}"
        )


class Function:
    """`i64 main(ptr arguments, i64 start, i64 stop)`, which is the form of all generated code."""

    def __init__(self) -> None:
        self._entry: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self._numbers = itertools.count()
        self.start, self.stop = Value("%start", Type(INT)), Value("%stop", Type(INT))

    @classmethod
    def written_by(cls, write: Callable[[Function], Any]) -> str:
        """The module, with `write(function)` as the body. What that gives is returned."""
        function, context = cls(), contextvars.copy_context()
        context.run(_current.set, function)
        result = context.run(lambda: as_value(_or_zero(write(function))).to(INT))
        opening = "define i64 @main(ptr %arguments, i64 %start, i64 %stop) #0 {"
        body = [*function._entry, *function.lines, f"ret {result}", "}"]
        return "\n".join([*function.declarations, opening, *body, _ATTRIBUTES])

    def name(self) -> str:
        return f"%v{next(self._numbers)}"

    def reserve(self, what: str) -> str:
        """Room on the stack, for the whole call."""
        self._entry.append(f"{(name := self.name())} = alloca {what}")
        return name


_ATTRIBUTES = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'


def _or_zero(result: Any) -> Any:
    return 0 if result is None else result


def current() -> Function:
    return _current.get()


def line(text: str) -> None:
    _current.get().lines.append(text)


def named(text: str) -> str:
    function = _current.get()
    function.lines.append(f"{(name := function.name())} = {text}")
    return name


def emit(kind: Type, text: str) -> Value:
    return Value(named(text), kind)


def call(name: str, result: Type | None, *arguments: Any) -> Any:
    """Calls an intrinsic or a C function. Each argument prints as its type and its name."""
    listed = ", ".join(map(str, arguments))
    types = ", ".join(
        str(argument).rpartition(" ")[0] if isinstance(argument, str) else str(argument.type)
        for argument in arguments
    )
    current().declarations[f"declare {result or 'void'} @{name}({types})"] = None
    if result is None:
        return line(f"call void @{name}({listed})")
    return emit(result, f"call {result} @{name}({listed})")


def intrinsic(name: str, *operands: Any) -> Value:
    """One whose operands and result are all of one type."""
    alike = promoted(*operands)
    return call(f"llvm.{name}.{alike[0].type.suffix}", alike[0].type, *alike)


def constant(number: Any, kind: Type) -> Value:
    dtype = kind.dtype
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            text = "0x" + struct.pack(">d", dtype.type(number)).hex()
    else:
        text = str(int(bool(number)) if dtype == BOOL else int(number))
    return Value(f"splat ({Type(dtype)} {text})" if kind.lanes else text, kind)


def as_value(operand: Any) -> Value:
    if isinstance(operand, Value):
        return operand
    return constant(operand, Type(np.asarray(operand).dtype))


def promoted(*operands: Any) -> list[Value]:
    """In one type. An integer does not widen a float."""
    typed = [as_value(x) for x in operands if isinstance(x, Value | np.generic)]
    found = [x.dtype for x in typed]
    floats = [dtype for dtype in found if dtype.kind == "f"]
    if not floats and any(type(x) is float for x in operands):
        floats = [DOUBLE]
    numbers = [dtype for dtype in found if dtype != BOOL]
    if not numbers and any(type(x) is int for x in operands):
        numbers = [INT]
    dtype = max(floats or numbers or [BOOL], key=lambda d: (d.itemsize, d.kind == "u"))
    kind = Type(dtype, max((x.type.lanes for x in typed), default=0))
    return [converted(x, kind) for x in operands]


def converted(operand: Any, kind: Type) -> Value:
    if isinstance(operand, Value):
        return operand.to(kind.dtype).spread(kind.lanes)
    return constant(operand, kind)


def select(condition: Any, chosen: Any, otherwise: Any) -> Value:
    condition = as_value(condition).to(BOOL)
    pair = promoted(chosen, otherwise)
    first, second = (x.spread(x.type.lanes or condition.type.lanes) for x in pair)
    return emit(first.type, f"select {condition}, {first}, {second}")


def _binary(floats: str, signed: str, unsigned: str = "") -> tuple[Any, Any]:
    """An operator, and its reflection."""

    def forward(x: Any, y: Any) -> Value:
        x, y = promoted(x, y)
        name = {"f": floats, "i": signed}.get(x.dtype.kind, unsigned or signed)
        if not name:
            raise TypeError(f"Generated code has no {floats or signed} of {x.dtype} values.")
        kind = Type(BOOL, x.type.lanes) if "cmp" in name else x.type
        return emit(kind, f"{name} {x}, {y.name}")

    return forward, lambda y, x: forward(x, y)


_divide = _binary("fdiv", "")[0]
_truncated, _left_over = _binary("", "sdiv", "udiv")[0], _binary("", "srem", "urem")[0]


class Value:
    __array_ufunc__ = None  # so that NumPy's scalars leave their operators to this

    def __init__(self, name: str, kind: Type) -> None:
        self.name, self.type, self.dtype = name, kind, kind.dtype

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("A value of generated code is not known until that code runs.")

    __add__, __radd__ = _binary("fadd", "add")
    __sub__, __rsub__ = _binary("fsub", "sub")
    __mul__, __rmul__ = _binary("fmul", "mul")
    __and__, __rand__ = _binary("", "and")
    __or__, __ror__ = _binary("", "or")
    __xor__, __rxor__ = _binary("", "xor")
    __lshift__, __rlshift__ = _binary("", "shl")
    __rshift__, __rrshift__ = _binary("", "ashr", "lshr")
    __lt__, __gt__ = _binary("fcmp olt", "icmp slt", "icmp ult")
    __le__, __ge__ = _binary("fcmp ole", "icmp sle", "icmp ule")
    __eq__, __ne__ = _binary("fcmp oeq", "icmp eq")[0], _binary("fcmp une", "icmp ne")[0]

    def __truediv__(self, other: Any) -> Value:
        x, y = promoted(self, other)
        return _divide(x if x.dtype.kind == "f" else x.to(DOUBLE), y)

    def __rtruediv__(self, other: Any) -> Value:
        return promoted(other, self)[0] / self

    def __divmod__(self, other: Any) -> tuple[Value, Value]:
        """It never traps: a division by zero is one by 1."""
        x, y = promoted(self, other)
        if x.dtype.kind == "u":
            y = select(y == 0, 1, y)
            return _truncated(x, y), _left_over(x, y)
        safe = select((y == 0) | (y == -1), 1, y)
        quotient, rest = select(y == -1, -x, _truncated(x, safe)), _left_over(x, safe)
        is_over = (rest != 0) & ((rest ^ y) < 0)
        return select(is_over, quotient - 1, quotient), select(is_over, rest + y, rest)

    def __floordiv__(self, other: Any) -> Value:
        return divmod(self, other)[0]

    def __rfloordiv__(self, other: Any) -> Value:
        return promoted(other, self)[0] // self

    def __mod__(self, other: Any) -> Value:
        return divmod(self, other)[1]

    def __rmod__(self, other: Any) -> Value:
        return promoted(other, self)[0] % self

    def __neg__(self) -> Value:
        return emit(self.type, f"fneg {self}") if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ (True if self.dtype == BOOL else -1)

    def __abs__(self) -> Value:
        return intrinsic("fabs", self) if self.dtype.kind == "f" else select(self < 0, -self, self)

    def to(self, dtype: Any) -> Value:
        """Converted. A float that an integer cannot hold gives the nearest that it can."""
        source, kind = self.dtype, Type(np.dtype(dtype), self.type.lanes)
        dtype = kind.dtype
        if dtype == source:
            return self
        if dtype == BOOL:
            return self != 0
        if source.kind == "f" and dtype.kind != "f":
            name = f"llvm.fpto{'s' if dtype.kind == 'i' else 'u'}i.sat"
            return call(f"{name}.{kind.suffix}.{self.type.suffix}", kind, self)
        grows = dtype.itemsize > source.itemsize or source == BOOL
        if source.kind == "f":
            how = "fpext" if grows else "fptrunc"
        elif dtype.kind == "f":
            how = "sitofp" if source.kind == "i" else "uitofp"
        elif grows:
            how = "sext" if source.kind == "i" else "zext"
        else:
            how = "bitcast" if dtype.itemsize == source.itemsize else "trunc"
        return emit(kind, f"{how} {self} to {kind}")

    def view(self, dtype: Any) -> Value:
        """The same bits, as another type of that size."""
        kind = Type(np.dtype(dtype), self.type.lanes)
        return emit(kind, f"bitcast {self} to {kind}")

    def spread(self, lanes: int) -> Value:
        """A scalar in every lane."""
        if lanes == self.type.lanes:
            return self
        kind = Type(self.dtype, lanes)
        one = emit(kind, f"insertelement {kind} poison, {self}, i32 0")
        return one.shuffled(one, [0] * lanes)

    def shuffled(self, other: Value, lanes: Sequence[int]) -> Value:
        """Those lanes of this vector followed by the other."""
        order = counting(np.dtype("int32"), lanes)
        return emit(Type(self.dtype, len(lanes)), f"shufflevector {self}, {other}, {order}")

    def folded(self, combine: Callable[[Value, Value], Value]) -> Value:
        """The lanes combined, by halves, into a scalar."""
        rest = self
        while (half := rest.type.lanes // 2) > 0:
            rest = combine(*(rest.shuffled(rest, range(at, at + half)) for at in (0, half)))
        return rest.lane(0)

    def lane(self, number: int) -> Value:
        return emit(Type(self.dtype), f"extractelement {self}, i32 {number}")


def quotient(x: Any, y: Any) -> Any:
    """For an `x` that is not negative and a positive `y`, which takes less code than `//`."""
    return _truncated(x, y)


def digits(number: Any, *bases: Any) -> list[Any]:
    """The lowest first, and then what is left. The bases are positive."""
    found = []
    for base in bases:
        found.append(_left_over(number, base))
        number = _truncated(number, base)
    return [*found, number]


def vector(scalars: Sequence[Value]) -> Value:
    result = Value("poison", Type(scalars[0].dtype, len(scalars)))
    for lane, scalar in enumerate(scalars):
        result = emit(result.type, f"insertelement {result}, {scalar}, i32 {lane}")
    return result


def counting(dtype: np.dtype, numbers: Sequence[int]) -> Value:
    """A constant vector."""
    items = ", ".join(f"{Type(dtype)} {number}" for number in numbers)
    return Value(f"<{items}>", Type(dtype, len(numbers)))


class Variable:
    """It keeps the type of its first value."""

    def __init__(self, first: Any) -> None:
        first = as_value(first)
        self.type, self._place = first.type, current().reserve(str(first.type))
        self.set(first)

    def get(self) -> Value:
        return emit(self.type, f"load {self.type}, ptr {self._place}")

    def set(self, value: Any) -> None:
        given, own = as_value(value).dtype, self.type.dtype
        if own.kind != "f" and (given.kind == "f" or (own == BOOL and given != BOOL)):
            raise TypeError(f"A variable that began as {own} cannot take a {given} value.")
        line(f"store {converted(value, self.type)}, ptr {self._place}")


class Label:
    def __init__(self) -> None:
        self.name = current().name()

    def jump(self) -> None:
        line(f"br label {self.name}")

    def begin(self) -> None:
        line(f"{self.name[1:]}:")

    def reach(self) -> None:
        self.jump()
        self.begin()


def branch(condition: Any, taken: Label, otherwise: Label) -> None:
    line(f"br {as_value(condition).to(BOOL)}, label {taken.name}, label {otherwise.name}")


@contextlib.contextmanager
def when(condition: Any) -> Iterator[Callable[[], None]]:
    """What it gives ends the first arm, and begins the other."""
    first, other, end = Label(), Label(), Label()
    branch(condition, first, other)
    first.begin()
    unwritten = [other]

    def otherwise() -> None:
        end.jump()
        unwritten.pop().begin()

    yield otherwise
    if unwritten:
        otherwise()
    end.reach()


def either(condition: Value, first: Callable[[], Any], second: Callable[[], Any]) -> Value:
    """Only the chosen one is computed. Variables for them would hold registers through loops."""
    ends = Label(), Label()
    with when(condition) as otherwise:
        chosen = first()
        ends[0].reach()
        otherwise()
        other = second()
        ends[1].reach()
    arms = [
        emit(x.type, f"phi {x.type} [{x.name}, {own.name}], [undef, {rest.name}]")
        if isinstance(x, Value)
        else x
        for x, own, rest in ((chosen, *ends), (other, *reversed(ends)))
    ]
    return select(condition, *arms)


class Loop:
    """`with Loop(start, stop) as loop:` repeats its body, with `loop.index`."""

    def __init__(self, start: Any, stop: Any, step: Any = 1) -> None:
        self._counter, self._stop, self._step = Variable(converted(start, Type(INT))), stop, step
        self._test, self.following, self.end = Label(), Label(), Label()

    def __enter__(self) -> Loop:
        self._test.reach()
        self.index, body = self._counter.get(), Label()
        counts_down = type(self._step) is int and self._step < 0
        branch(self.index > self._stop if counts_down else self.index < self._stop, body, self.end)
        body.begin()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.following.reach()
        self._counter.set(self.index + self._step)
        self._test.jump()
        self.end.begin()
