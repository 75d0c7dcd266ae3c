"""Numbers to text and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace import native
from headrace.base import dtypes, errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Namespace, Tensor
from headrace.native import functions, memory, numerals, texts
from headrace.ops.common import either
from headrace.ops.strings.base64 import decode_base64, encode_base64  # noqa: F401 for pickles
from headrace.ops.strings.elements import each, elementwise

AsString = elementwise(
    "AsString(input: T, *, T: int8 | int16 | int32 | int64 | float32 | float64 | complexes | bool,"
    " precision: int = -1, scientific: bool = False, shortest: bool = False, width: int = -1,"
    " fill: str = '') -> output: string"
)


_WIDEST = 64


@native.python_kernel
def _write(x: Any, decimals: Any, scale: Any, width: Any, fill: Any, written: Any) -> Any:
    """As %d or %f. It gives how many it left, as too large or too near a tie for a double."""
    room, left = memory.stack(_WIDEST, np.uint8), 0
    for index in range(len(x)):
        if x.dtype.kind == "f":
            scaled = abs(float(x[index])) * scale
            whole = functions.rint(scaled)
            if not 0.5 - abs(scaled - whole) > scaled * 2.0**-52:
                left += 1
                continue
            number, is_negative = whole.to(np.uint64), x[index].to(np.float64).view(np.int64) < 0
        else:
            number, is_negative = abs(x[index]).to(np.uint64), x[index] < 0
        first = numerals.write_decimal(room, _WIDEST, number, decimals)
        while fill == ord("0") and _WIDEST - first + is_negative < width:
            first -= 1
            room[first] = fill
        if is_negative:
            first -= 1
            room[first] = ord("-")
        while _WIDEST - first < width:
            first -= 1
            room[first] = ord(" ")
        texts.write(written, index, room[first:], _WIDEST - first)
    return left


def as_decimal(integers: Array) -> Array:
    written = np.empty(integers.shape, object)
    _write(integers.ravel(), 0, 1.0, 0, 0, written)
    return written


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
        return texts.boxed(b"false", b"true")[x.astype(np.intp), ...]
    letter = "d" if x.dtype.kind == "i" else "g" if shortest else "e" if scientific else "f"
    padding = f"{fill}{width}" if width >= 0 else ""
    form = f"%{padding}{f'.{precision}' if precision >= 0 else ''}{letter}".encode()
    if x.dtype.kind == "c":
        return each(lambda z: b"(%s,%s)" % (form % z.real, form % z.imag), x)
    decimals = 0 if letter == "d" else 6 if precision < 0 else precision
    written = np.empty(x.shape, object)
    is_usual = letter in "df" and decimals <= numerals.EXACT_POWERS and width <= _WIDEST
    if is_usual and (width < 0 or fill in "0"):
        layout = decimals, float(10**decimals), width, ord(fill or " ")
        if not _write(x.ravel(), *layout, written):
            return written
    is_left = ~written.astype(bool)
    written[is_left] = each(form.__mod__, x[is_left])
    if fill == "0":  # printf pads inf and nan with spaces
        is_odd = ~np.isfinite(x)
        written[is_odd] = each(lambda value: (b"%f" % value).rjust(width), x[is_odd])
    return written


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


@native.python_kernel
def _read(strings: Any, numbers: Any) -> Any:
    """It gives the place of the first that is not a number, or -1."""
    for index in range(len(numbers)):
        data, size = texts.stripped(*texts.read(strings, index))
        if numbers.dtype.kind == "f":
            is_number, numbers[index] = numerals.read_real(data, size, numbers.dtype.itemsize == 4)
        else:
            is_number, numbers[index] = numerals.read_integer(data, size, numbers.dtype)
        if not is_number:
            return index
    return -1


@StringToNumber.numpy
def _to_number(xp: Namespace, x: Array, *, out_type: DType) -> Array:
    numbers = np.empty(x.shape, out_type.numpy)
    if (place := _read(x.ravel(), numbers)) < 0:
        return numbers
    text = x.flat[place]
    raise errors.InvalidArgumentError.of(
        f"StringToNumberOp could not correctly convert string: {text.decode(errors='replace')} "
        f"({text!r} is not a number of type {out_type.name})"
    )


def string_to_number(
    string_tensor: Any = None,
    out_type: Any = dtypes.float32,
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The number that each string spells. White space around it is allowed."""
    strings = either("input", input, "string_tensor", string_tensor)
    return StringToNumber(strings, out_type=out_type, name=name)
