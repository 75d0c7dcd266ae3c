"""The schema of an op, parsed from a one-line signature.

A signature reads like a Python one. Inputs come before the `*` and attributes after it:

    Sum(input: T, axis: Tidx, *, keep_dims: bool = False, T: numbers, Tidx: indices = int32)
        -> output: T

An input or output has a dtype (`int64`), a type attribute (`T`), a count of one (`N * T`), a
`list[type]` attribute, or is a variable's reference (`Ref[T]`). Type and count attributes need
declaring only to restrict them or give a default. An attribute is an `int`, `float`, `bool`,
`str`, `type`, `shape`, `tensor`, `object` (kept in memory only), a `list[...]` of one, a choice
(`"SAME" | "VALID"`), or a union of dtypes and the sets in `TYPE_SETS`.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from headrace.base import dtypes, limits
from headrace.base.dtypes import DType

REQUIRED: Any = object()

_FLOATS = ("bfloat16", "float16", "float32", "float64")
_SIGNED = ("int8", "int16", "int32", "int64")
_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_COMPLEXES = ("complex64", "complex128")
TYPE_SETS = {
    "floats": _FLOATS,
    "complexes": _COMPLEXES,
    "inexact": _FLOATS + _COMPLEXES,
    "integers": _SIGNED + _UNSIGNED,
    "indices": ("int32", "int64"),
    "reals": _FLOATS + _SIGNED + _UNSIGNED,
    "numbers": _FLOATS + _SIGNED + _UNSIGNED + _COMPLEXES,
}
_KINDS = {"int", "float", "bool", "str", "type", "shape", "tensor", "object"}


@dataclass(frozen=True)
class Attr:
    name: str
    kind: str
    is_list: bool = False
    allowed: tuple[Any, ...] | None = None
    default: Any = REQUIRED


@dataclass(frozen=True)
class Arg:
    """An input or output. Exactly one of `dtype`, `type_attr` and `types_attr` is set."""

    name: str
    dtype: DType | None = None
    type_attr: str | None = None
    types_attr: str | None = None
    count_attr: str | None = None
    is_ref: bool = False

    @cached_property
    def is_list(self) -> bool:
        return bool(self.count_attr or self.types_attr)

    def dtypes(self, attrs: dict[str, Any]) -> list[DType]:
        """The type of each tensor that this argument stands for."""
        if self.types_attr:
            return list(attrs[self.types_attr])
        dtype: Any = attrs[self.type_attr] if self.type_attr else self.dtype
        if self.is_ref:
            dtype = dtype.as_ref
        count = attrs[self.count_attr] if self.count_attr else 1
        if count > limits.TENSORS_IN_LIST:
            raise ValueError(
                f"'{self.name}' would be {count} tensors, past the limit of "
                f"{limits.TENSORS_IN_LIST}. Keep the values in one tensor, and index it."
            )
        return [dtype] * count


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attrs: dict[str, Attr]

    @cached_property
    def input_names(self) -> list[str]:
        return [arg.name for arg in self.inputs]

    @cached_property
    def takes_lists(self) -> bool:
        return any(arg.is_list for arg in self.inputs)


def parse(signature: str) -> Schema:
    head, _, results = signature.partition("->")
    parameters = _parameters(head[head.index("(") :].strip())
    attrs = {
        parameter.arg: _attr(parameter, default)
        for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    }
    inputs = tuple(_arg(parameter, attrs) for parameter in parameters.args)
    outputs = tuple(_arg(parameter, attrs) for parameter in _parameters(f"({results})").args)
    return Schema(inputs, outputs, attrs)


def _parameters(text: str) -> ast.arguments:
    function = ast.parse(f"def _{text}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    return function.args


def _attr(parameter: ast.arg, default: ast.expr | None) -> Attr:
    annotation: Any = parameter.annotation
    is_list = isinstance(annotation, ast.Subscript)
    words = ast.unparse(annotation.slice if is_list else annotation).split(" | ")
    allowed: tuple[Any, ...] | None = None
    if len(words) == 1 and words[0] in _KINDS:
        kind = words[0]
    elif words[0].startswith("'"):
        kind, allowed = "str", tuple(ast.literal_eval(word) for word in words)
    else:
        names = [name for word in words for name in TYPE_SETS.get(word, (word,))]
        kind, allowed = "type", tuple(dtypes.as_dtype(name) for name in names)
    if default is None:
        value = REQUIRED
    elif kind == "type" and not is_list:
        value = dtypes.as_dtype(ast.unparse(default))
    else:
        value = ast.literal_eval(default)
    return Attr(parameter.arg, kind, is_list, allowed, value)


def _arg(parameter: ast.arg, attrs: dict[str, Attr]) -> Arg:
    """Parse one argument, adding the attributes that it implies to `attrs`."""
    annotation: Any = parameter.annotation
    is_ref = isinstance(annotation, ast.Subscript)
    count, _, word = ast.unparse(annotation.slice if is_ref else annotation).rpartition(" * ")
    if count:
        attrs.setdefault(count, Attr(count, "int"))
    name = parameter.arg
    if word not in attrs and isinstance(getattr(dtypes, word, None), DType):
        return Arg(name, dtype=getattr(dtypes, word), count_attr=count or None, is_ref=is_ref)
    if attrs.setdefault(word, Attr(word, "type")).is_list:
        return Arg(name, types_attr=word)
    return Arg(name, type_attr=word, count_attr=count or None, is_ref=is_ref)
