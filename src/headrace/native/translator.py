"""Turns a Python function into generated code, by running it on `Value`s.

What involves no such value is worked out now, by Python: constants, dtypes, tuples, a `for` over
anything but a `range`, an `if` on a flag. The rest is emitted. A name that is assigned more than
once is a variable, and keeps the type of its first value. A `routine` is inlined at each call.
"""

from __future__ import annotations

import ast
import builtins
import collections
import functools
import inspect
import math
import operator
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.native import code, functions, memory
from headrace.native.code import BOOL, DOUBLE, INT, Label, Value, Variable
from headrace.native.memory import Pointer

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow, ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda x, y: x in y, ast.USub: operator.neg, ast.Invert: operator.invert,
    ast.Not: lambda x: ~x.to(BOOL) if isinstance(x, Value) else not x,
}  # fmt: skip
#: What Python's own functions do to values.
_EMITTED: dict[Any, Callable[..., Any]] = {
    int: lambda x: x.to(INT),
    float: lambda x: x.to(DOUBLE),
    bool: lambda x: x.to(BOOL),
    len: lambda pointer: pointer.length,
    min: lambda *xs: functools.reduce(lambda x, y: code.select(y < x, y, x), xs),
    max: lambda *xs: functools.reduce(lambda x, y: code.select(y > x, y, x), xs),
    math.floor: lambda x: functions.floor(x).to(INT),
    math.ceil: lambda x: functions.ceil(x).to(INT),
    math.isnan: functions.isnan,
    math.sqrt: functions.sqrt,
    math.exp: functions.exp,
    math.log: functions.log,
    math.log1p: functions.log1p,
}


class routine:
    """A function that generated code may call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @functools.cached_property
    def _parsed(self) -> tuple[ast.FunctionDef, set[str], inspect.Signature]:
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body
        assert isinstance(tree, ast.FunctionDef)
        signature = inspect.signature(self.function)
        counts = collections.Counter(list(signature.parameters))
        _count_assignments(tree, counts)
        return tree, {name for name, count in counts.items() if count > 1}, signature

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        tree, changing, signature = self._parsed
        given = signature.bind(*arguments, **options)
        given.apply_defaults()
        return _Call(self.function, changing).run(tree, given.arguments)


def unrolled(count: int) -> tuple[int, ...]:
    """For a loop that is written out, as one over a `range` is not."""
    return tuple(range(count))


def _count_assignments(tree: ast.AST, counts: collections.Counter[str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AugAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                names = target.elts if isinstance(target, ast.Tuple) else [target]
                counts.update(name.id for name in names if isinstance(name, ast.Name))


class _Place:
    """A variable that holds a pointer."""

    def __init__(self, first: Pointer) -> None:
        self._dtype, self._address = first.dtype, Variable(first.address)

    def get(self) -> Pointer:
        return memory.at(self._address.get(), self._dtype)

    def set(self, pointer: Pointer) -> None:
        self._address.set(pointer.address)


def _holder(value: Any) -> Variable | _Place:
    return _Place(value) if isinstance(value, Pointer) else Variable(value)


class _Call:
    def __init__(self, function: Callable[..., Any], changing: set[str]) -> None:
        self._function, self._changing = function, changing
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        outer = dict(zip(function.__code__.co_freevars, cells, strict=True))
        self._own: dict[str, Any] = {}
        self._names = collections.ChainMap(self._own, outer, function.__globals__, vars(builtins))
        #: Where `continue` and `break` go.
        self._loops: list[tuple[Label, Label]] = []
        self._results: list[Variable | _Place] = []
        self._gives_tuple, self._end = False, Label()

    def run(self, tree: ast.FunctionDef, arguments: dict[str, Any]) -> Any:
        for name, value in arguments.items():
            self._bind(name, value)
        self._block(tree.body)
        self._end.reach()
        results = tuple(result.get() for result in self._results)
        return results if self._gives_tuple else results[0] if results else None

    def _bind(self, name: str, value: Any) -> None:
        if name not in self._changing or not isinstance(
            value, Value | Pointer | int | float | np.generic
        ):
            self._own[name] = value
        elif isinstance(held := self._own.get(name), Variable | _Place):
            held.set(value)  # type: ignore[arg-type]
        else:
            self._own[name] = _holder(value)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for part, item in zip(target.elts, value, strict=True):
                self._assign(part, item)
        elif isinstance(target, ast.Subscript):
            self._value(target.value)[self._value(target.slice)] = value
        else:
            assert isinstance(target, ast.Name)
            self._bind(target.id, value)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._statement(statement)
            except Exception as error:
                source = self._function.__code__
                where = f"{source.co_filename}:{source.co_firstlineno + statement.lineno - 1}"
                error.add_note(f"in {source.co_name}, at {where}")
                raise

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AugAssign(target, op, value):
                self._assign(target, _OPERATORS[type(op)](self._value(target), self._value(value)))
            case ast.Expr(value):
                self._value(value)
            case ast.If(test, body, orelse):
                self._choose(
                    self._value(test), lambda: self._block(body), lambda: self._block(orelse)
                )
            case ast.For(target, ast.Call(ast.Name("range"), bounds), body, []):
                given = [self._value(bound) for bound in bounds]
                with code.Loop(*[0] * (len(given) == 1), *given) as loop:
                    self._assign(target, loop.index)
                    self._repeated(body, loop.following, loop.end)
            case ast.For(target, items, body, []):
                end = Label()
                for item in self._value(items):
                    self._assign(target, item)
                    self._repeated(body, following := Label(), end)
                    following.reach()
                end.reach()
            case ast.While(test, body, []):
                again, inside, end = Label(), Label(), Label()
                again.reach()
                code.branch(self._value(test), inside, end)
                inside.begin()
                self._repeated(body, again, end)
                again.jump()
                end.begin()
            case ast.Continue() | ast.Break():
                _leave(self._loops[-1][isinstance(statement, ast.Break)])
            case ast.Return(value):
                if value is not None:
                    self._give(self._value(value))
                _leave(self._end)
            case _:
                raise SyntaxError(f"Generated code has no {type(statement).__name__} statement.")

    def _repeated(self, body: list[ast.stmt], following: Label, end: Label) -> None:
        self._loops.append((following, end))
        self._block(body)
        self._loops.pop()

    def _give(self, result: Any) -> None:
        self._gives_tuple = isinstance(result, tuple)
        values = result if self._gives_tuple else [result]
        if not self._results:
            self._results = [_holder(value) for value in values]
        for holder, value in zip(self._results, values, strict=True):
            holder.set(value)

    def _choose(self, test: Any, first: Callable[[], Any], second: Callable[[], Any]) -> None:
        if not isinstance(test, Value):
            (first if test else second)()
            return
        with code.when(test) as otherwise:
            first()
            otherwise()
            second()

    def _value(self, expression: ast.expr | None) -> Any:
        match expression:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Name(name):
                found = self._names[name]
                return found.get() if isinstance(found, Variable | _Place) else found
            case ast.Attribute(value, name):
                return getattr(self._value(value), name)
            case ast.Subscript(value, index):
                return self._value(value)[self._value(index)]
            case ast.Slice(lower, upper, step):
                return slice(*map(self._value, (lower, upper, step)))
            case ast.Tuple(items) | ast.List(items):
                return tuple(self._values(items))
            case ast.ListComp(item, [source]) | ast.GeneratorExp(item, [source]) if not source.ifs:
                made = []
                for each in self._value(source.iter):
                    self._assign(source.target, each)
                    made.append(self._value(item))
                return tuple(made)
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._value(left), self._value(right))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self._value(operand))
            case ast.Compare(left, ops, rights):
                sides = self._values([left, *rights])
                tests = (_OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops))
                return functools.reduce(operator.and_, tests)
            case ast.BoolOp(op, operands):
                return self._logical(isinstance(op, ast.And), operands)
            case ast.IfExp(test, first, second):
                return self._conditional(self._value(test), first, second)
            case ast.Call(function, arguments, keywords):
                options = {keyword.arg or "": self._value(keyword.value) for keyword in keywords}
                return _called(self._value(function), self._values(arguments), options)
        raise SyntaxError(f"Generated code has no {type(expression).__name__} expression.")

    def _values(self, expressions: list[ast.expr]) -> list[Any]:
        return [
            value
            for each in expressions
            for value in (
                self._value(each.value) if isinstance(each, ast.Starred) else [self._value(each)]
            )
        ]

    def _logical(self, is_and: bool, operands: list[ast.expr]) -> Any:
        first = self._value(operands[0])
        if len(operands) == 1:
            return first
        if not isinstance(first, Value):
            return self._logical(is_and, operands[1:]) if bool(first) == is_and else first
        result = Variable(first := first.to(BOOL))
        with code.when(first if is_and else ~first):
            result.set(code.as_value(self._logical(is_and, operands[1:])).to(BOOL))
        return result.get()

    def _conditional(self, test: Any, first: ast.expr, second: ast.expr) -> Any:
        if not isinstance(test, Value):
            return self._value(first if test else second)
        return code.either(test, lambda: self._value(first), lambda: self._value(second))


def _leave(label: Label) -> None:
    label.jump()
    Label().begin()  # for whatever follows, which never runs


def _called(function: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
    if any(isinstance(argument, Value | Pointer) for argument in arguments):
        if isinstance(function, type) and issubclass(function, np.generic):
            return arguments[0].to(function)
        function = _EMITTED.get(function, function)
    return function(*arguments, **options)
