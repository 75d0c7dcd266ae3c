"""Numbers to text and back, and base64."""

from __future__ import annotations

import base64
import binascii
import contextlib
import re
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Namespace, Tensor
from headrace.ops.common import either
from headrace.ops.strings.elements import each, elementwise

AsString = elementwise(
    "AsString(input: T, *, T: int8 | int16 | int32 | int64 | float32 | float64 | complexes | bool,"
    " precision: int = -1, scientific: bool = False, shortest: bool = False, width: int = -1,"
    " fill: str = '') -> output: string"
)


@AsString.numpy
def _as_string(
    xp: Namespace,
    x: Array,
    *,
    precision: int,
    scientific: bool,
    shortest: bool,
    width: int,
    fill: str,
) -> Array:
    if x.dtype.kind not in "fc":
        xp.check(not (scientific or shortest), f"scientific and shortest format not supported for "
                 f"datatype {x.dtype}")  # fmt: skip
        xp.check(precision < 0, f"precision not supported for datatype {x.dtype}")
    xp.check(not (scientific and shortest), "Cannot select both scientific and shortest notation")
    xp.check(len(fill) <= 1, "Fill string must be one or fewer characters")
    xp.check(
        fill in " +-0#", f'Fill argument not supported: "{fill}". Use a printf flag, like "0".'
    )
    if x.dtype.kind == "b":
        return each(lambda flag: b"true" if flag else b"false", x)
    letter = "d" if x.dtype.kind == "i" else "g" if shortest else "e" if scientific else "f"
    padding = f"{fill}{width}" if width >= 0 else ""
    form = f"%{padding}{f'.{precision}' if precision >= 0 else ''}{letter}".encode()
    if x.dtype.kind == "c":
        return each(lambda z: b"(%s,%s)" % (form % z.real, form % z.imag), x)
    if fill == "0" and not np.isfinite(x).all():  # printf pads inf and nan with spaces
        return each(lambda v: form % v if np.isfinite(v) else (b"%f" % v).rjust(width), x)
    return each(form.__mod__, x)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Each number as `printf` writes it: with %d or %f, or with %e or %g if so asked."""
    notation = {"precision": precision, "scientific": scientific, "shortest": shortest}
    return AsString(input, width=width, fill=fill, name=name, **notation)


StringToNumber = elementwise(
    "StringToNumber(string_tensor: string, *, out_type: float32 | float64 | indices = float32)"
    " -> output: out_type"
)


def _number(text: bytes, dtype: DType) -> Any:
    if b"_" not in text:  # which Python alone takes between digits
        with contextlib.suppress(ValueError, OverflowError):
            if dtype.is_integer:
                return dtype.numpy.type(int(text))
            return float.fromhex(text.decode()) if b"0x" in text.lower() else float(text)
    raise errors.InvalidArgumentError.of(
        f"StringToNumberOp could not correctly convert string: {text.decode(errors='replace')} "
        f"({text!r} is not a number of type {dtype.name})"
    )


@StringToNumber.numpy
def _to_number(xp: Namespace, x: Array, *, out_type: DType) -> Array:
    if b"_" not in b"".join(x.ravel().tolist()):
        with contextlib.suppress(ValueError, OverflowError):
            return each(int if out_type.is_integer else float, x, out_type.numpy)
    return each(lambda text: _number(text, out_type), x, out_type.numpy)


def string_to_number(
    string_tensor: Any = None,
    out_type: Any = dtypes.float32,
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The number that each string spells. White space around it is allowed."""
    strings = either("input", input, "string_tensor", string_tensor)
    return StringToNumber(strings, out_type=out_type, name=name)


EncodeBase64 = elementwise("EncodeBase64(input: string, *, pad: bool = False) -> output: string")
EncodeBase64.numpy(
    lambda xp, x, *, pad: each(
        lambda s: base64.urlsafe_b64encode(s).rstrip(b"" if pad else b"="), x
    )
)

DecodeBase64 = elementwise("DecodeBase64(input: string) -> output: string")
DecodeBase64.numpy(lambda xp, x: each(_from_base64, x))

_WEB_SAFE = re.compile(rb"[A-Za-z0-9_-]*")


def _from_base64(text: bytes) -> bytes:
    bare = text.removesuffix(b"=").removesuffix(b"=") if len(text) % 4 == 0 else text
    if not _WEB_SAFE.fullmatch(bare):
        raise errors.InvalidArgumentError.of(
            "Invalid character found in base64. Only the web-safe alphabet is read, with - and _ "
            "for + and /, and with no line breaks: encode with base64.urlsafe_b64encode."
        )
    try:
        return base64.urlsafe_b64decode(bare + b"==")
    except binascii.Error:
        raise errors.InvalidArgumentError.of("Base64 string length cannot be 1 modulo 4.") from None


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base64."""
    return EncodeBase64(input, pad=pad, name=name)


def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """The bytes that each string of web-safe base64 stands for. Padding is optional."""
    return DecodeBase64(input, name=name)
